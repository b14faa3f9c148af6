"""`audit labels`: every event on an authorizing or hold label, and what came of it."""

from typing import Any

from bot.domain.operations.auditing import AuditLabels
from bot.domain.roles import Caller
from bot.flows.audit.filters import heading, limit_of, search_for
from bot.flows.service import Service
from bot.store.database import Transaction

VERDICTS = ("authorized", "refused", "lapsed", "withdrawn", "held", "released")
COLUMNS = ("time", "item", "label", "action", "actor", "verdict", "reason", "handoff_id", "event_id", "seq", "audit_id")


def answer(service: Service, caller: Caller, given: AuditLabels) -> dict[str, Any]:
    with service.store.read() as tx:
        return labels(tx, given)


def labels(tx: Transaction, given: AuditLabels) -> dict[str, Any]:
    """`events` are newest first, each with `COLUMNS` and its handoff's `state`. `total` counts all that match."""
    search = search_for(tx, given, item=given.item)
    sorts = [("label", verdict) for verdict in VERDICTS if given.verdict in (None, verdict)]
    records, more = search.newest(sorts, limit_of(given), given.before)
    events = [{name: record.get(name) for name in COLUMNS} for record in records]
    for event in events:
        if event["verdict"] == "authorized" and not event["handoff_id"]:
            event["handoff_id"] = _made_later(tx, event["item"], event["event_id"])
    states = search.states({handoff_id for event in events if (handoff_id := event["handoff_id"])})
    return heading(search) | {
        "total": search.counts(sorts).total(),
        "events": [event | {"state": states.get(event["handoff_id"] or "")} for event in events],
        "next": more,
    }


def _made_later(tx: Transaction, item: Any, event_id: Any) -> str | None:
    """A label on a tracker, or one whose agent was not running yet, had no handoff when it was recorded."""
    resting = (each for each in tx.handoffs.authorized_by(item) if each.approval and each.approval.event_id == event_id)
    return next((handoff.id for handoff in resting), None)
