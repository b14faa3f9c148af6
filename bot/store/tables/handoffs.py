"""Handoffs, with their attempts and the pull requests that they wait on."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import Column, ColumnElement, func, or_, select

from bot.domain.agents import Session
from bot.domain.errors import AnyKind, Kind, Refusal
from bot.domain.handoffs import deadlines, waiting
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.handoffs.messages import Attempt
from bot.domain.refs import repo_of
from bot.domain.roles import agent_identity
from bot.store.tables.columns import attempts, handoffs, links, notes, queue
from bot.store.tables.erased_items import ItemRows
from bot.store.tables.requests import Requests
from bot.store.tables.rows import holding

_c = handoffs.c


@dataclass(frozen=True)
class Filter:
    """Which handoffs a query is about. A field that is not set admits all."""

    party: str | None = None  # an agent, which sees only what it sent, verifies or was sent
    agent: str | None = None  # or a pool. Also what waits in its queue
    repo: str | None = None
    state: str | None = None
    live: bool = False
    words: Sequence[str] = ()
    before: str | None = None  # a handoff's id: only those that come after it, newest first
    active: tuple[float, float] | None = None  # only those that were under way at some time in this span
    with_packet: bool = False
    stacked: bool = False

    def conditions(self) -> list[ColumnElement[bool]]:
        """Return the filter as conditions on the table of handoffs."""
        equal = {_c.repo: self.repo, _c.state: self.state, _c.live: self.live}
        conditions = [column == value for column, value in equal.items() if value]
        if self.agent:
            queued = select(queue.c.handoff_id).where(queue.c.agent == self.agent)
            in_pool = _c.agent.startswith(f"{self.agent}/", autoescape=True)
            conditions.append(or_(_c.agent == self.agent, in_pool, _c.id.in_(queued)))
        if self.before:
            at = select(_c.created_at).where(_c.id == self.before).correlate(None).scalar_subquery()
            conditions.append(or_(_c.created_at < at, (_c.created_at == at) & (_c.id > self.before)))
        if self.active:
            conditions += [or_(_c.live, _c.updated_at >= self.active[0]), _c.created_at < self.active[1]]
        if self.with_packet:
            conditions.append(_c.doc.contains('"packet":{'))
        if self.stacked:
            conditions.append(_c.doc.contains('"stack":{'))
        if self.party:
            identity = agent_identity(self.party)
            conditions.append(or_(_c.agent == self.party, _c.sender == identity, _c.verifier == identity))
        for word in self.words:
            summaries = select(notes.c.handoff_id).where(notes.c.repo.is_(None), holding(notes.c.words, word))
            conditions.append(or_(holding(_c.words, word), _c.id.in_(summaries)))
        return conditions


class Handoffs(ItemRows):
    """The stored handoffs. A list of them is oldest first, unless its method says otherwise."""

    changed = False

    def find(self, handoff_id: str) -> Handoff | None:
        """Find a handoff by its exact id."""
        return next(iter(self._load_by_column(_c.id, handoff_id)), None)

    def get(self, handoff_id: str) -> Handoff:
        """Return the handoff with an id as a user typed it, and refuse an unknown id."""
        wanted = handoff_id.strip().lower()
        if wanted.isalnum() and (handoff := self.find(wanted)):
            return handoff
        raise Refusal(
            Kind.NOT_FOUND, "There is no handoff with that id.", "Copy the id from the status comment or `list`."
        )

    def starting_with(self, prefix: str) -> list[Handoff]:
        """List the handoffs whose id starts with these hexadecimal digits."""
        return self._load_where(_c.id >= prefix, _c.id < prefix + "g")

    def by_attempt(self, audit_id: str) -> Handoff | None:
        """Find the handoff that has the attempt with this audit id."""
        owner = select(attempts.c.handoff_id).where(attempts.c.audit_id == audit_id).scalar_subquery()
        return next(iter(self._load_where(_c.id == owner)), None)

    def of_task(self, ref: str) -> list[Handoff]:
        """List the handoffs whose task is this item."""
        return self._load_by_column(_c.task, ref)

    def authorized_by(self, ref: str) -> list[Handoff]:
        """List the handoffs whose approval is a label on this item."""
        return self._load_by_column(_c.authority, ref)

    def live_of_agent(self, agent: str) -> list[Handoff]:
        """List an agent's handoffs that are under way."""
        return self._load_where(_c.agent == agent, _c.live)

    def in_pool(self, pool: str) -> list[Handoff]:
        """List the handoffs that have an active window in this pool."""
        return self._load_by_column(_c.pool, pool)

    def with_active_window(self) -> list[Handoff]:
        """List the handoffs that have an active window in any pool."""
        return self._load_where(_c.pool > "")

    def with_reason(self, *kinds: AnyKind) -> list[Handoff]:
        """List those under way whose next message is refused, or which otherwise wait, for one of these kinds."""
        return self._load_where(_c.reason_kind.in_(kinds), _c.live)

    def due(self) -> list[Handoff]:
        """List the handoffs for which some time has run out."""
        return self._load_where(_c.due_at <= self.now)

    def timed(self) -> list[Handoff]:
        """List those for which some time is running."""
        return self._load_where(or_(_c.due_at.is_not(None), _c.pool.is_not(None)))

    def with_links(self) -> list[Handoff]:
        """List the handoffs under way that have a pull request, or are stacked."""
        return self._load_where(_c.id.in_(select(links.c.handoff_id)))

    def newest(self, among: Filter, limit: int | None) -> list[Handoff]:
        """List the handoffs that the filter admits, newest first."""
        query = select(_c.doc).where(*among.conditions()).order_by(_c.created_at.desc(), _c.id).limit(limit)
        return [Handoff.model_validate_json(doc) for doc in self.connection.scalars(query)]

    def _load_where(self, *conditions: ColumnElement[bool]) -> list[Handoff]:
        return _load_oldest_first(self.connection.scalars(select(_c.doc).where(*conditions)))

    def _load_by_column(self, column: Column[str], value: str) -> list[Handoff]:
        return _load_oldest_first(self._values(_c.doc, column, value))

    def holding(self, session: Session) -> list[str]:
        """List the ids of those that hold the agent in this session's pane."""
        return list(self._values(_c.id, _c.held_pane, session.pane_key))

    def held_task(self, agent: str) -> str | None:
        """Return the task of a handoff that holds this agent, if one does."""
        query = select(_c.task).where(_c.held_pane > "", _c.agent + "" == agent).limit(1)  # by the pane's index
        return next(map(str, self.connection.scalars(query).all()), None)

    def watched(self, machine: str) -> dict[str, int]:
        """Return the revision of each handoff whose agent on this machine is to be watched."""
        return dict(self.connection.execute(select(_c.id, _c.revision).where(_c.watched_on == machine)).all())

    def live_items(self) -> set[str]:
        """Return the tasks of the handoffs under way, and the items that have their labels."""
        rows = self.connection.execute(select(_c.task, _c.authority).where(_c.live))
        return {ref for row in rows for ref in row if ref}

    def repos_at_work(self) -> set[str]:
        """Return the repositories where a pull request could be evidence, if only late evidence."""
        live = self.connection.scalars(select(_c.repo).where(_c.live).distinct())
        return {*live, *self.connection.scalars(select(_c.repo).where(_c.needs_owner).distinct())}

    def live_tasks(self) -> set[str]:
        """Give the items that have a handoff under way."""
        return set(self.connection.scalars(select(_c.task).where(_c.live)))

    def tasks_waiting(self) -> set[str]:
        """Give the items with a brief or a follow-up that has not been sent, or that waits on something."""
        waits = or_(_c.state.in_(UNSENT), _c.reason_kind.is_not(None))
        return set(self.connection.scalars(select(_c.task).where(_c.live, waits)))

    def linked_tasks(self, names: Collection[str]) -> set[str]:
        """Return the tasks of the handoffs under way that have one of these pull requests, head commits or bases."""
        linked = select(links.c.handoff_id).where(links.c.name.in_(names))
        return set(self.connection.scalars(select(_c.task).where(_c.id.in_(linked))))

    def counts(self) -> dict[str, int]:
        """Count the handoffs in each state."""
        return dict(self.connection.execute(select(_c.state, func.count()).group_by(_c.state)).all())

    def save(self, handoff: Handoff) -> None:
        """Store a handoff as its next revision, with the columns and rows by which it is found."""
        self.erased.refuse_words(handoff.task)
        handoff.revision += 1
        session = handoff.session
        reason = waiting.refusal(handoff) or handoff.reason
        for request in handoff.requests:
            request.item = handoff.task
        self._put(
            handoffs,
            id=handoff.id,
            revision=handoff.revision,
            task=handoff.task,
            repo=repo_of(handoff.task),
            authority=handoff.approval and handoff.approval.item,
            state=handoff.state,
            live=handoff.live,
            needs_owner=handoff.needs_owner,
            sender=handoff.sender,
            verifier=handoff.verifier,
            agent=handoff.agent,
            pool=handoff.window.pool if handoff.window and handoff.window.is_active else None,
            held_pane=session.pane_key if session and handoff.holds_agent else None,
            watched_on=session.machine.partition("/")[0] if session and handoff.is_watched else None,
            reason_kind=reason and reason.kind,
            due_at=deadlines.due_at(handoff),
            created_at=handoff.created_at,
            updated_at=self.now,
            words=handoff.words.casefold(),
            doc=handoff.model_dump_json(exclude_defaults=True),
        )
        if handoff.requests:
            Requests(self.connection, self.now, self.erased).index(handoff)
        if handoff.written:
            self._update_links(handoff)
        self.changed = True

    def _update_links(self, handoff: Handoff) -> None:
        self.connection.execute(links.delete().where(links.c.handoff_id == handoff.id))
        names = {name for pull in handoff.work.pulls for name in (pull.ref, pull.head)}
        names |= handoff.stack.handoff_ids if handoff.stack else set()
        if handoff.live and names:
            self.connection.execute(links.insert(), [{"handoff_id": handoff.id, "name": name} for name in names])

    def add_attempt(self, handoff: Handoff, attempt: Attempt) -> None:
        """Add an attempt to a handoff, with the row that keeps the same try from being committed twice.

        The caller saves the handoff.
        """
        ordinal = sum(earlier.message_id == attempt.message_id for earlier in handoff.messages.attempts)
        row = {"audit_id": attempt.audit_id, "handoff_id": handoff.id, "message_id": attempt.message_id}
        self.connection.execute(attempts.insert(), row | {"ordinal": ordinal})
        handoff.messages.attempts.append(attempt)


def _load_oldest_first(docs: Iterable[str]) -> list[Handoff]:
    """Load handoffs, oldest first.

    They are sorted here, so that the database picks its index by the condition alone.
    """
    return sorted(map(Handoff.model_validate_json, docs), key=lambda handoff: (handoff.created_at, handoff.id))
