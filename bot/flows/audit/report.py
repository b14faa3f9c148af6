"""`report`: what needs the owner, then what was out of the ordinary, then totals and who approved what."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bot.domain.operations import results
from bot.domain.operations.auditing import AuditQuery, Report
from bot.domain.periods import DAY
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.audit import exceptions, figures
from bot.flows.audit.filters import limit_of, search_for
from bot.flows.audit.needs import needs_owner
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.audit import FOLLOW_UP
from bot.store.tables.audit_search import RecordType, Scope, Search


def _types(phase: str, *kinds: str) -> tuple[RecordType, ...]:
    return tuple((phase, kind) for kind in kinds)


def _outcomes(*kinds: str) -> tuple[RecordType, ...]:
    """Return the record types of these delivery outcomes, for briefs and for follow-ups."""
    return _types("outcome", *kinds, *(FOLLOW_UP + kind for kind in kinds))


TOTALS = {
    "approved": _types("label", "authorized"),
    "refused": _types("label", "refused"),
    "withdrawn": _types("label", "withdrawn"),
    "attempts": _types("attempt", "brief", "follow_up", "resend"),
    "delivered": _types("outcome", "delivered"),
    "follow_ups": _types("outcome", f"{FOLLOW_UP}delivered"),
    "unknown": _outcomes("unknown_delivery", "agent_prompt_stalled"),
    "not_typed": _outcomes("agent_blocked", "agent_not_found"),
    "verified": _types("lifecycle", "verify", "verify_override"),
    "failed": _types("lifecycle", "fail", "lose"),
    "rejected": _types("lifecycle", "reject"),
    "expired": _types("lifecycle", "expire"),
    "cancelled": _types("lifecycle", "cancel"),
    "superseded": _types("lifecycle", "supersede"),
}
SERIES = ("approved", "refused", "delivered", "unknown", "verified", "failed", "rejected", "expired")
_PER_APPROVER = {name: TOTALS[name] for name in ("approved", "refused", "delivered", "unknown")}
_SENT = (*TOTALS["delivered"], *TOTALS["follow_ups"], *TOTALS["unknown"])


def answer(service: Service, caller: Caller, given: Report) -> results.Report:
    """Build the report. `exceptions` and `sent` are newest first, and `next` has the `before` for the rest of each."""
    with service.store.read() as tx:
        search, limit = search_for(tx, given, usual=30 * DAY), limit_of(given)
        found: results.Report = {"since": iso(search.scope.since), "until": iso(search.scope.until)}
        if given.by_item or given.by_repo:
            found |= {"items": figures.by_item(tx, search.scope)} if given.by_item else {}
            found |= {"repos": figures.by_repo(tx, search.scope)} if given.by_repo else {}
            return {**found, "next": {}}
        found |= {} if given.only else _summary(tx, search)
        found["next"] = {}
        if given.only != "sent":
            records, found["next"]["exceptions"] = search.newest(exceptions.TYPES, limit, given.before)
            found["exceptions"] = list(map(exceptions.describe, records, search.titles(records)))
        if given.only != "exceptions":
            records, found["next"]["sent"] = search.newest(_SENT, limit, given.before)
            states = search.states({record["handoff_id"] for record in records if "handoff_id" in record})
            found["sent"] = [
                _sent(record, title, states) for record, title in zip(records, search.titles(records), strict=True)
            ]
    return found


def daily(tx: Transaction, days: int = 30) -> dict[str, dict[str, int]]:
    """Count the totals in `SERIES` for each UTC day up to today, oldest first."""
    starts = [(tx.now // DAY - back) * DAY for back in reversed(range(days))]
    groups = {name: TOTALS[name] for name in SERIES}
    counts = search_for(tx, AuditQuery()).counts_between(_all_of(groups), [(start, start + DAY) for start in starts])
    return {iso(start)[:10]: _summed(groups, count) for start, count in zip(starts, counts, strict=True)}


def _concerns(scope: Scope, need: results.Need) -> bool:
    approver = (need["approver"] or "").lower()
    return need["item"] is None or (scope.holds(need["item"]) and scope.approver in (None, approver))


def _summary(tx: Transaction, search: Search) -> results.Report:
    counts = search.counts({*_all_of(TOTALS), *exceptions.TYPES})
    actors = search.by_actor(_all_of(_PER_APPROVER))
    people: list[results.Record] = [{"login": who, **_summed(_PER_APPROVER, count)} for who, count in actors.items()]
    return {
        "needs_owner": [need for need in needs_owner(tx) if _concerns(search.scope, need)],
        "exception_totals": _summed(exceptions.GROUPS, counts),
        "totals": _summed(TOTALS, counts),
        "refusals": search.kinds_in("refused"),
        "approvers": sorted(people, key=lambda row: (-row["approved"], -row["refused"], row["login"] or "")),
    }


def _sent(record: results.Record, title: str, states: Mapping[str, str]) -> results.Record:
    authority = record.get("authorized_by") or {}
    return {
        **{name: record.get(name) for name in ("at", "item", "handoff_id", "agent", "allowed_actions", "outcome")},
        **{name: authority.get(name) for name in ("label", "labeled_at", "covered_by", "confirmed_by")},
        "title": title,
        "approver": authority.get("labeled_by"),
        "follow_up": record.get("message_id") != record.get("handoff_id"),
        "state": states.get(record.get("handoff_id", "")),
        "seq": record.get("seq"),
        "audit_id": record.get("audit_id"),
    }


def _all_of(groups: Mapping[str, Sequence[RecordType]]) -> list[RecordType]:
    return [type_ for types in groups.values() for type_ in types]


def _summed(groups: Mapping[str, Sequence[RecordType]], counts: Counter[RecordType]) -> dict[str, int]:
    return {name: sum(counts[type_] for type_ in types) for name, types in groups.items()}
