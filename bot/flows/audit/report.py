"""`report`: what needs the owner, then what was out of the ordinary, then totals and who approved what."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import owner_alerts
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations.auditing import AuditQuery, Report
from bot.domain.periods import DAY
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.audit import exceptions
from bot.flows.audit.filters import heading, limit_of, search_for
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.audit_search import Scope, Search, Sort


def _sorts(phase: str, *kinds: str) -> tuple[Sort, ...]:
    return tuple((phase, kind) for kind in kinds)


TOTALS = {
    "approved": _sorts("label", "authorized"),
    "refused": _sorts("label", "refused"),
    "withdrawn": _sorts("label", "withdrawn"),
    "attempts": _sorts("attempt", "brief", "follow_up", "resend"),
    "delivered": _sorts("outcome", "delivered"),
    "unknown": _sorts("outcome", "unknown_delivery", "agent_prompt_stalled"),
    "not_typed": _sorts("outcome", "agent_blocked", "agent_not_found"),
    "verified": _sorts("lifecycle", "verify", "verify_override"),
    "failed": _sorts("lifecycle", "fail", "lose", "reject", "expire"),
    "cancelled": _sorts("lifecycle", "cancel", "supersede"),
}
SERIES = ("approved", "refused", "delivered", "unknown", "verified", "failed")
_PER_APPROVER = {name: TOTALS[name] for name in ("approved", "refused", "delivered", "unknown")}
_SENT = (*TOTALS["delivered"], *TOTALS["unknown"])


def answer(service: Service, caller: Caller, given: Report) -> dict[str, Any]:
    with service.store.read() as tx:
        return report(tx, given)


def report(tx: Transaction, given: Report) -> dict[str, Any]:
    """The lists `exceptions` and `sent` are newest first. `next` has the `before` for the rest of each."""
    search, limit = search_for(tx, given, usual=30 * DAY), limit_of(given)
    found: dict[str, Any] = heading(search) | ({} if given.only else _summary(tx, search)) | {"next": {}}
    if given.only != "sent":
        records, found["next"]["exceptions"] = search.newest(exceptions.SORTS, limit, given.before)
        found["exceptions"] = list(map(exceptions.describe, records))
    if given.only != "exceptions":
        records, found["next"]["sent"] = search.newest(_SENT, limit, given.before)
        states = search.states({record["handoff_id"] for record in records if "handoff_id" in record})
        found["sent"] = [_sent(record, states) for record in records]
    return found


def daily(
    tx: Transaction, days: int = 30, *, repo: str | None = None, approver: str | None = None
) -> list[dict[str, Any]]:
    """For a chart: each UTC day up to today, oldest first, with `day` and a count for each name in `SERIES`."""
    search = search_for(tx, AuditQuery(repo=repo, approver=approver))
    starts = [(tx.now // DAY - back) * DAY for back in reversed(range(days))]
    groups = {name: TOTALS[name] for name in SERIES}
    counts = search.counts_between(_all_of(groups), [(start, start + DAY) for start in starts])
    return [{"day": iso(start)[:10]} | _summed(groups, count) for start, count in zip(starts, counts, strict=True)]


def needs_owner(tx: Transaction, scope: Scope | None = None, most: int | None = None) -> list[dict[str, Any]]:
    """What waits for the owner now, however long ago it began. Faults of the service come first."""
    scope = scope or Scope(0, tx.now)
    needs = (
        {"item": item, "handoff_id": None, "title": "", "approver": None, "at": None}
        | {"kind": reason.kind, "message": reason.message, "next_step": reason.next_step}
        | more
        for item, reason, more in chain(_service_faults(tx), _waits(tx))
        if item is None or (scope.holds(item) and scope.approver in (None, (more.get("approver") or "").lower()))
    )
    return list(islice(needs, most))


_Need = tuple[str | None, Reason, dict[str, Any]]


def _service_faults(tx: Transaction) -> Iterator[_Need]:
    if fault := tx.meta.audit_fault.get():
        message = f"Nothing is sent, as the audit log is damaged: {fault}"
        yield None, Reason(Kind.AUDIT_CORRUPT, message, "Run `coordinator audit verify`, then `audit recover`."), {}
    if problem := tx.meta.policy_problem.get():
        yield None, Reason(Kind.INVALID_POLICY, problem, "Correct the file. The last good policy is in force."), {}


def _waits(tx: Transaction) -> Iterator[_Need]:
    for handoff in tx.handoffs.needing_owner():
        siblings = [handoff] if handoff.live else tx.handoffs.of_task(handoff.task)
        yield from (
            _need(handoff, call.reason) for call in owner_alerts.open_alerts(siblings) if call.handoff.id == handoff.id
        )
    for handoff in tx.handoffs.with_reason(Kind.NOT_CONFIRMED):
        if handoff.shown and handoff.reason and not owner_alerts.needs_owner(handoff):
            yield _need(handoff, handoff.reason)
    for write in tx.writes.held():
        next_step = f"Read it with `coordinator status {write.key}`, then `confirm` or `cancel` it."
        reason = Reason(Kind.NOT_CONFIRMED, f"`{write.by}` asks for a write: {write.kind}.", next_step)
        yield write.item, reason, {"at": iso(write.order), "title": write.title}
    for record in tx.items.refused():
        if record.reason and record.is_open and record.labelled:
            yield record.ref, record.reason, {"title": record.title, "approver": record.approver}


def _need(handoff: Handoff, reason: Reason) -> _Need:
    more = {
        "handoff_id": handoff.id,
        "title": handoff.brief.title or handoff.brief.scope[:200],
        "approver": handoff.approval and handoff.approval.labeled_by.login,
        "at": iso(handoff.wait.since),
    }
    return handoff.task, reason, more


def _summary(tx: Transaction, search: Search) -> dict[str, Any]:
    counts = search.counts({*_all_of(TOTALS), *exceptions.SORTS})
    actors = search.by_actor(_all_of(_PER_APPROVER))
    people = [{"login": login} | _summed(_PER_APPROVER, count) for login, count in actors.items()]
    return {
        "needs_owner": needs_owner(tx, search.scope),
        "exception_totals": _summed(exceptions.GROUPS, counts),
        "totals": _summed(TOTALS, counts),
        "refusals": search.kinds_in("refused"),
        "approvers": sorted(people, key=lambda row: (-row["approved"], -row["refused"], row["login"] or "")),
    }


def _sent(record: Mapping[str, Any], states: Mapping[str, str]) -> dict[str, Any]:
    authority = record.get("authorized_by") or {}
    return {
        **{name: record.get(name) for name in ("at", "item", "handoff_id", "agent", "allowed_actions", "outcome")},
        **{name: authority.get(name) for name in ("label", "labeled_at", "covered_by", "confirmed_by")},
        "approver": authority.get("labeled_by"),
        "follow_up": record.get("message_id") != record.get("handoff_id"),
        "state": states.get(record.get("handoff_id", "")),
        "seq": record.get("seq"),
        "audit_id": record.get("audit_id"),
    }


def _all_of(groups: Mapping[str, Sequence[Sort]]) -> list[Sort]:
    return [sort for sorts in groups.values() for sort in sorts]


def _summed(groups: Mapping[str, Sequence[Sort]], counts: Counter[Sort]) -> dict[str, Any]:
    return {name: sum(counts[sort] for sort in sorts) for name, sorts in groups.items()}
