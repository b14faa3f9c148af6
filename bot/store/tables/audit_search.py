"""Counting and finding audit records. One index holds all that they are chosen by, so only results are read."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, bindparam, func, or_, select, tuple_

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.handoffs.handoff import Handoff
from bot.store.tables.audit import parsed
from bot.store.tables.columns import audit, handoffs, items

RecordType = tuple[str, str]  # a record's phase and kind
_c = audit.c

# What ties a handoff to an approver.
_APPROVALS = (("label", "authorized"), ("lifecycle", "confirm"), ("attempt", "brief"))


@dataclass(frozen=True)
class Scope:
    """The records that a search is about: a span of time, and perhaps only some items or one approver."""

    since: float
    until: float
    prefixes: Sequence[str] = ()  # of items: "owner/repo#" or "owner/"
    items: Sequence[str] = ()
    approver: str | None = None
    former_prefixes: Sequence[tuple[str, int]] = ()  # each counts only up to the record with that number

    def holds(self, item: str) -> bool:
        """Tell whether an item is within the scope."""
        return not (self.prefixes or self.items) or item in self.items or item.startswith(tuple(self.prefixes))


@dataclass(frozen=True)
class Search:
    """Queries over the audit records within one scope."""

    connection: Connection
    scope: Scope

    def counts(self, types: Collection[RecordType]) -> Counter[RecordType]:
        """Count the records of each of these types."""
        return next(self.counts_between(types, [(self.scope.since, self.scope.until)]))

    def counts_between(
        self, types: Collection[RecordType], spans: Sequence[tuple[float, float]]
    ) -> Iterator[Counter[RecordType]]:
        """Yield the counts of these types for each span of time, which takes the place of the scope's own."""
        within = _c.at >= bindparam("since"), _c.at < bindparam("until")
        query = select(_c.phase, _c.kind, func.count()).where(_match_types(types), *within, *self._narrow_to_scope())
        query = query.group_by(_c.phase, _c.kind)
        for since, until in spans:
            rows = self.connection.execute(query, {"since": since, "until": until})
            yield Counter({(phase, kind): count for phase, kind, count in rows})

    def kinds_in(self, phase: str) -> dict[str, int]:
        """Count the records of one phase, by their kind."""
        query = select(_c.kind, func.count()).where(_c.phase == phase, *self._conditions()).group_by(_c.kind)
        return {kind: count for kind, count in self.connection.execute(query)}  # noqa: C416

    def by_actor(self, types: Collection[RecordType]) -> dict[str | None, Counter[RecordType]]:
        """Count the records of these types for each person behind them."""
        columns = _c.phase, _c.kind, _c.actor
        query = select(*columns, func.count()).where(_match_types(types), *self._conditions()).group_by(*columns)
        found: dict[str | None, Counter[RecordType]] = {}
        for phase, kind, actor, count in self.connection.execute(query):
            found.setdefault(actor, Counter())[phase, kind] = count
        return found

    def newest(
        self, types: Collection[RecordType], limit: int, before: int | None
    ) -> tuple[list[dict[str, Any]], int | None]:
        """Return the newest records by the time of their act, and the `before` that gives the next ones, if any."""
        order = _c.at + 0, _c.seq + 0  # or the database would walk the whole log backwards
        query = select(_c.seq).where(_match_types(types), *self._conditions())
        if before:
            at = self.connection.scalar(select(_c.at).where(_c.seq == before))
            query = query if at is None else query.where(tuple_(*order) < (at, before))
        found = self.connection.scalars(query.order_by(*(part.desc() for part in order)).limit(limit + 1)).all()
        lines = dict(self.connection.execute(select(_c.seq, _c.line).where(_c.seq.in_(found[:limit]))).all())
        return [parsed(lines[seq]) for seq in found[:limit]], found[limit - 1] if len(found) > limit else None

    def titles(self, records: Sequence[Mapping[str, Any]]) -> list[str]:
        """Return for each record the title of its handoff's brief, or where there is none, that of its item."""
        ids, refs = ({record.get(name) for record in records} for name in ("handoff_id", "item"))
        docs = self.connection.scalars(select(handoffs.c.doc).where(handoffs.c.id.in_(ids)))
        titles = {handoff.id: handoff.brief.headline for handoff in map(Handoff.model_validate_json, docs)}
        docs = self.connection.scalars(select(items.c.doc).where(items.c.ref.in_(refs)))
        titles |= {item.ref: item.title for item in map(ItemRecord.model_validate_json, docs)}
        return [titles.get(each.get("handoff_id", "")) or titles.get(each.get("item", ""), "") for each in records]

    def states(self, handoff_ids: Collection[str]) -> dict[str, str]:
        """Return where each handoff stands now. The log still knows those that are old enough to have been deleted."""
        rows = self.connection.execute(select(handoffs.c.id, handoffs.c.state).where(handoffs.c.id.in_(handoff_ids)))
        states = {row.id: row.state for row in rows}
        if gone := set(handoff_ids) - states.keys():
            last = select(func.max(_c.seq)).where(_c.handoff_id.in_(gone), _c.phase + "" == "lifecycle")
            lines = self.connection.scalars(select(_c.line).where(_c.seq.in_(last.group_by(_c.handoff_id))))
            states |= {record["handoff_id"]: record["state"] for record in map(parsed, lines) if "state" in record}
        return states

    def _conditions(self) -> list[ColumnElement[bool]]:
        return [_c.at >= self.scope.since, _c.at < self.scope.until, *self._narrow_to_scope()]

    def _narrow_to_scope(self) -> Iterator[ColumnElement[bool]]:
        """Yield the conditions for the scope's items and approver.

        What concerns the whole service, such as downtime, concerns every repository and approver.
        """
        scope, item = self.scope, _c.item + ""  # not by its own index
        if scope.prefixes or scope.items:
            starts = (item.startswith(prefix, autoescape=True) for prefix in scope.prefixes)
            former = (
                item.startswith(each, autoescape=True) & (_c.seq + 0 <= seq) for each, seq in scope.former_prefixes
            )
            yield or_(item.is_(None), item.in_(scope.items), *starts, *former)
        if scope.approver:
            approved = select(_c.handoff_id).where(_match_types(_APPROVALS), _c.actor == scope.approver).correlate(None)
            theirs = and_(_c.phase != "label", (_c.handoff_id + "").in_(approved))
            yield or_(item.is_(None), _c.actor == scope.approver, theirs)


def _match_types(types: Collection[RecordType]) -> ColumnElement[bool]:
    """Return the condition that a record is of one of these types.

    The first two terms are for the index. The third drops the pairs that they let through unasked.
    """
    phases, kinds = (sorted(set(part)) for part in zip(*types, strict=True))
    return and_(_c.phase.in_(phases), _c.kind.in_(kinds), (_c.phase + " " + _c.kind).in_(list(map(" ".join, types))))
