"""Counting and finding audit records. One index holds all that they are chosen by, so only results are read."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, bindparam, func, or_, select

from bot.store.tables.audit import parsed
from bot.store.tables.columns import audit, handoffs

Sort = tuple[str, str]  # a record's phase and kind
_c = audit.c

# What ties a handoff to an approver.
_APPROVALS = (("label", "authorized"), ("lifecycle", "confirm"), ("attempt", "brief"))


@dataclass(frozen=True)
class Scope:
    since: float
    until: float
    prefixes: Sequence[str] = ()  # of items: "owner/repo#" or "owner/"
    items: Sequence[str] = ()
    approver: str | None = None

    def holds(self, item: str) -> bool:
        return not (self.prefixes or self.items) or item in self.items or item.startswith(tuple(self.prefixes))


@dataclass(frozen=True)
class Search:
    connection: Connection
    scope: Scope

    def counts(self, sorts: Collection[Sort]) -> Counter[Sort]:
        return next(self.counts_between(sorts, [(self.scope.since, self.scope.until)]))

    def counts_between(self, sorts: Collection[Sort], spans: Sequence[tuple[float, float]]) -> Iterator[Counter[Sort]]:
        within = _c.at >= bindparam("since"), _c.at < bindparam("until")
        query = select(_c.phase, _c.kind, func.count()).where(_of(sorts), *within, *self._narrowed())
        query = query.group_by(_c.phase, _c.kind)
        for since, until in spans:
            rows = self.connection.execute(query, {"since": since, "until": until})
            yield Counter({(phase, kind): count for phase, kind, count in rows})

    def kinds_in(self, phase: str) -> dict[str, int]:
        query = select(_c.kind, func.count()).where(_c.phase == phase, *self._conditions()).group_by(_c.kind)
        return {kind: count for kind, count in self.connection.execute(query)}  # noqa: C416

    def by_actor(self, sorts: Collection[Sort]) -> dict[str | None, Counter[Sort]]:
        columns = _c.phase, _c.kind, _c.actor
        query = select(*columns, func.count()).where(_of(sorts), *self._conditions()).group_by(*columns)
        found: dict[str | None, Counter[Sort]] = {}
        for phase, kind, actor, count in self.connection.execute(query):
            found.setdefault(actor, Counter())[phase, kind] = count
        return found

    def newest(
        self, sorts: Collection[Sort], limit: int, before: int | None
    ) -> tuple[list[dict[str, Any]], int | None]:
        """Records, and the `before` that gives the next ones if there are more."""
        seq = _c.seq + 0  # or the database would walk the whole log backwards
        query = select(_c.seq).where(_of(sorts), *self._conditions(), *([seq < before] if before else []))
        found = self.connection.scalars(query.order_by(seq.desc()).limit(limit + 1)).all()
        lines = self.connection.scalars(select(_c.line).where(_c.seq.in_(found[:limit])).order_by(_c.seq.desc()))
        return list(map(parsed, lines)), found[limit - 1] if len(found) > limit else None

    def states(self, handoff_ids: Collection[str]) -> dict[str, str]:
        """Where each handoff stands now. The log still knows those that are old enough to have been deleted."""
        rows = self.connection.execute(select(handoffs.c.id, handoffs.c.state).where(handoffs.c.id.in_(handoff_ids)))
        states = {row.id: row.state for row in rows}
        if gone := set(handoff_ids) - states.keys():
            last = select(func.max(_c.seq)).where(_c.handoff_id.in_(gone), _c.phase + "" == "lifecycle")
            lines = self.connection.scalars(select(_c.line).where(_c.seq.in_(last.group_by(_c.handoff_id))))
            states |= {record["handoff_id"]: record["state"] for record in map(parsed, lines) if "state" in record}
        return states

    def _conditions(self) -> list[ColumnElement[bool]]:
        return [_c.at >= self.scope.since, _c.at < self.scope.until, *self._narrowed()]

    def _narrowed(self) -> Iterator[ColumnElement[bool]]:
        """What concerns the whole service, such as downtime, concerns every repository and approver."""
        scope, item = self.scope, _c.item + ""  # not by its own index
        if scope.prefixes or scope.items:
            starts = (item.startswith(prefix, autoescape=True) for prefix in scope.prefixes)
            yield or_(item.is_(None), item.in_(scope.items), *starts)
        if scope.approver:
            approved = select(_c.handoff_id).where(_of(_APPROVALS), _c.actor == scope.approver).correlate(None)
            theirs = and_(_c.phase != "label", (_c.handoff_id + "").in_(approved))
            yield or_(item.is_(None), _c.actor == scope.approver, theirs)


def _of(sorts: Collection[Sort]) -> ColumnElement[bool]:
    """The first two terms are for the index. The third drops the pairs that they let through unasked."""
    phases, kinds = (sorted(set(part)) for part in zip(*sorts, strict=True))
    return and_(_c.phase.in_(phases), _c.kind.in_(kinds), (_c.phase + " " + _c.kind).in_(list(map(" ".join, sorts))))
