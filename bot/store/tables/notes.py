"""Notes, and the packets that have been offered."""

import json
from collections.abc import Collection, Sequence, Set
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, or_, select

from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.work import Note
from bot.domain.refs import repo_of
from bot.domain.roles import agent_identity
from bot.store.tables.columns import attempts, handoffs, notes, packets, queue
from bot.store.tables.rows import Rows, holding


class Captured(NamedTuple):
    """A note, with the repository and the handoff that it belongs to."""

    repo: str
    handoff_id: str | None
    note: Note


class Notes(Rows):
    """The stored notes.

    A captured note belongs to a repository. The summary of a step has none, and is read only with its handoff.
    """

    def add(self, repo: str | None, handoff_id: str | None, note: Note) -> None:
        """Store a note. With no repository, it is the summary of a handoff's step."""
        row: dict[str, Any] = {"repo": repo, "handoff_id": handoff_id, "at": note.at, "words": note.text.casefold()}
        self.connection.execute(notes.insert(), row | {"doc": note.model_dump_json()})

    def move(self, old: str, new: str) -> None:
        """Move a repository's notes to its new name."""
        self.connection.execute(notes.update().where(notes.c.repo == old).values(repo=new))

    def repos_open_to(self, agent: str) -> set[str]:
        """Return the repositories whose notes an agent may read.

        They are those where approved work waits for the agent or was sent to it, or where another has made it the
        verifier.
        """
        c, identity = handoffs.c, agent_identity(agent)
        is_its = or_(c.agent == agent, (c.verifier == identity) & (c.sender != identity))
        sent = select(c.repo).where(is_its, c.id.in_(select(attempts.c.handoff_id)))
        queued = select(c.repo).where(c.id.in_(select(queue.c.handoff_id).where(queue.c.agent == agent)))
        return set(self.connection.scalars(sent.union(queued)))

    def of_handoff(self, handoff_id: str) -> list[Note]:
        """List a handoff's last 250 notes and summaries, oldest first."""
        return [captured.note for captured in reversed(self._load_newest([notes.c.handoff_id == handoff_id], 250))]

    def last_summary(self, handoff_id: str) -> Note | None:
        """Return the newest summary of a handoff's steps, if it has one."""
        found = self._load_newest([notes.c.handoff_id == handoff_id, notes.c.repo.is_(None)], 1)
        return found[0].note if found else None

    def newest(self, repos: Collection[str] | None, limit: int, words: Sequence[str] = ()) -> list[Captured]:
        """List the newest captured notes that hold all of the words, in these repositories or, for None, in any."""
        within = notes.c.repo.is_not(None) if repos is None else notes.c.repo.in_(repos)
        return self._load_newest([within, *(holding(notes.c.words, word) for word in words)], limit)

    def _load_newest(self, conditions: Sequence[ColumnElement[bool]], limit: int) -> list[Captured]:
        query = select(notes.c.repo, notes.c.handoff_id, notes.c.doc).where(*conditions)
        rows = self.connection.execute(query.order_by(notes.c.at.desc(), notes.c.id.desc()).limit(limit))
        return [Captured(repo, handoff_id, Note.model_validate_json(doc)) for repo, handoff_id, doc in rows]


class Packets(Rows):
    """The packets that have been offered. They are kept as YAML, so that the store need not load the packet model."""

    def of_repo(self, repo: str) -> dict[str, str]:
        """Return a repository's packets as YAML, by their ids."""
        query = select(packets.c.artifact_id, packets.c.doc).where(packets.c.repo == repo)
        return dict(self.connection.execute(query).all())

    def repos(self) -> list[str]:
        """List the repositories that have packets."""
        return list(self.connection.scalars(select(packets.c.repo).distinct().order_by(packets.c.repo)))

    def carriers(self, repo: str) -> dict[str, set[str]]:
        """Return, by the id of each of a repository's packets, the handoffs that have offered it."""
        rows = self.connection.execute(select(packets.c.artifact_id, packets.c.carriers).where(packets.c.repo == repo))
        return {artifact_id: set(json.loads(carriers)) for artifact_id, carriers in rows}

    def move(self, old: str, new: str) -> None:
        """Move a repository's packets to its new name."""
        carriers = self.carriers(old)
        for artifact_id, text in self.of_repo(old).items():
            self._save(new, artifact_id, text, carriers[artifact_id])
        self.connection.execute(packets.delete().where(packets.c.repo == old))

    def keep(self, handoff: Handoff) -> None:
        """Store a handoff's packet, and those upstream of it, under its task's repository."""
        repo = repo_of(handoff.task)
        carriers = self.carriers(repo) if handoff.source.packets else {}
        for artifact_id, text in handoff.source.packets.items():
            self._save(repo, artifact_id, text, {handoff.id, *carriers.get(artifact_id, ())})

    def drop_carriers(self, repo: str, handoff_ids: Set[str]) -> set[str]:
        """Forget that these handoffs have carried any packet, and return the ids of those that they had."""
        left = {name: ids - handoff_ids for name, ids in self.carriers(repo).items() if ids & handoff_ids}
        for artifact_id, ids in left.items():
            query = packets.update().where(packets.c.repo == repo, packets.c.artifact_id == artifact_id)
            self.connection.execute(query, {"carriers": json.dumps(sorted(ids))})
        return set(left)

    def delete(self, repo: str, artifact_ids: Collection[str]) -> None:
        """Delete these packets of a repository."""
        self.connection.execute(packets.delete().where(packets.c.repo == repo, packets.c.artifact_id.in_(artifact_ids)))

    def _save(self, repo: str, artifact_id: str, text: str, carriers: Collection[str]) -> None:
        row = {"updated_at": self.now, "doc": text, "carriers": json.dumps(sorted(carriers))}
        self._put(packets, repo=repo, artifact_id=artifact_id, **row)
