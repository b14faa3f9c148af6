"""`audit labels`: every event on an authorizing or hold label, and what came of it."""

from typing import Any, get_args

from bot.domain.operations import results
from bot.domain.operations.auditing import AuditLabels, Verdict
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.audit.filters import limit_of, list_repo_names, search_for
from bot.flows.service import Service
from bot.store.database import Transaction

COLUMNS = ("time", "item", "label", "action", "actor", "verdict", "reason", "handoff_id", "event_id", "seq", "audit_id")


def answer(service: Service, caller: Caller, given: AuditLabels) -> results.LabelEvents:
    """List the label events that match a query.

    `events` are newest first, each with `COLUMNS` and its handoff's `state`. `total` counts all that match.
    """
    types = [("label", verdict) for verdict in get_args(Verdict) if given.verdict in (None, verdict)]
    with service.store.read() as tx:
        search = search_for(tx, given, item=given.item)
        records, more = search.newest(types, limit_of(given), given.before)
        titled = zip(records, search.titles(records), strict=True)
        events = [{name: record.get(name) for name in COLUMNS} | {"title": title} for record, title in titled]
        for event in events:
            if event["verdict"] == "authorized" and not event["handoff_id"]:
                event["handoff_id"] = _find_later_handoff(tx, event["item"], event["event_id"])
        states = search.states({handoff_id for event in events if (handoff_id := event["handoff_id"])})
        total = search.counts(types).total()
    rows: list[results.Record] = [event | {"state": states.get(event["handoff_id"] or "")} for event in events]
    return {
        "since": iso(search.scope.since),
        "until": iso(search.scope.until),
        "total": total,
        "events": rows,
        "next": more,
    }


def _find_later_handoff(tx: Transaction, item: Any, event_id: Any) -> str | None:
    """Find the handoff that a label event led to after it was recorded.

    A label on a tracker, or one whose agent was not running yet, had no handoff when it was recorded.
    """
    names = tx.items.get(ref := tx.items.present_ref(item)).names
    resting = (each for each in tx.handoffs.authorized_by(ref) if each.approval and each.approval.event_id == event_id)
    return next((handoff.id for handoff in resting), None) or tx.audit.first_sent_on(names, event_id)


def list_other_names(service: Service, repo: str) -> list[str]:
    """List the other names under which the filter for a repository finds events."""
    with service.store.read() as tx:
        asked, *others = list_repo_names(tx, repo)
    return [name for name in others if not (asked.endswith("/") and name.startswith(asked))]
