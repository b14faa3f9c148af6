"""Notes, and the packets that have been offered."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, or_, select

from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.work import Note
from bot.domain.refs import repo_of
from bot.domain.roles import agent_identity
from bot.store.tables.columns import attempts, handoffs, notes, packets, queue
from bot.store.tables.rows import Rows, holding


class Captured(NamedTuple):
    repo: str
    handoff_id: str | None
    note: Note


class Notes(Rows):
    """A captured note belongs to a repository. The summary of a step has none, and is read only with its handoff."""

    def add(self, repo: str | None, handoff_id: str | None, note: Note) -> None:
        row: dict[str, Any] = {"repo": repo, "handoff_id": handoff_id, "at": note.at, "words": note.text.casefold()}
        self.connection.execute(notes.insert(), row | {"doc": note.model_dump_json()})

    def move(self, old: str, new: str) -> None:
        self.connection.execute(notes.update().where(notes.c.repo == old).values(repo=new))

    def repos_open_to(self, agent: str) -> set[str]:
        """Where approved work waits for the agent or was sent to it, or where another has made it the verifier."""
        c, identity = handoffs.c, agent_identity(agent)
        is_its = or_(c.agent == agent, (c.verifier == identity) & (c.sender != identity))
        sent = select(c.repo).where(is_its, c.id.in_(select(attempts.c.handoff_id)))
        queued = select(c.repo).where(c.id.in_(select(queue.c.handoff_id).where(queue.c.agent == agent)))
        return set(self.connection.scalars(sent.union(queued)))

    def of_handoff(self, handoff_id: str) -> list[Note]:
        return [captured.note for captured in reversed(self._newest([notes.c.handoff_id == handoff_id], 250))]

    def last_summary(self, handoff_id: str) -> Note | None:
        found = self._newest([notes.c.handoff_id == handoff_id, notes.c.repo.is_(None)], 1)
        return found[0].note if found else None

    def newest(self, repos: Collection[str] | None, limit: int, words: Sequence[str] = ()) -> list[Captured]:
        within = notes.c.repo.is_not(None) if repos is None else notes.c.repo.in_(repos)
        return self._newest([within, *(holding(notes.c.words, word) for word in words)], limit)

    def _newest(self, conditions: Sequence[ColumnElement[bool]], limit: int) -> list[Captured]:
        query = select(notes.c.repo, notes.c.handoff_id, notes.c.doc).where(*conditions)
        rows = self.connection.execute(query.order_by(notes.c.at.desc(), notes.c.id.desc()).limit(limit))
        return [Captured(repo, handoff_id, Note.model_validate_json(doc)) for repo, handoff_id, doc in rows]


class Packets(Rows):
    """As YAML, so that the store need not load the packet model."""

    def of_repo(self, repo: str) -> dict[str, str]:
        query = select(packets.c.artifact_id, packets.c.doc).where(packets.c.repo == repo)
        return dict(self.connection.execute(query).all())

    def repos(self) -> list[str]:
        return list(self.connection.scalars(select(packets.c.repo).distinct().order_by(packets.c.repo)))

    def move(self, old: str, new: str) -> None:
        for artifact_id, text in self.of_repo(old).items():
            self._put(packets, repo=new, artifact_id=artifact_id, updated_at=self.now, doc=text)
        self.connection.execute(packets.delete().where(packets.c.repo == old))

    def keep(self, handoff: Handoff) -> None:
        for artifact_id, text in handoff.source.packets.items():
            self._put(packets, repo=repo_of(handoff.task), artifact_id=artifact_id, updated_at=self.now, doc=text)
