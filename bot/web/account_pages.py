"""What the pages show of the audit log: the account of one item, and the label events."""

from urllib.parse import quote

from bot.domain.operations import auditing, looking, results
from bot.domain.roles import Caller
from bot.flows.audit import account as item_account
from bot.flows.audit import labels as label_audit
from bot.flows.queries import views
from bot.flows.service import Service
from bot.web.page_values import Values, parse_query

MOST_EVENTS = 200  # of one timeline
COVERS = {"label": "The label alone", "confirmation": "A confirmation", "autonomy": "Autonomy", "passkey": "A passkey"}


def account(service: Service, caller: Caller, status: results.Result) -> Values:
    """Give the values of `account.html`, which the page of a handoff or an item includes.

    The status of an item puts the reason of a refused label in the place of its handoff's. The page keeps the two
    apart, so `it` becomes the handoff's own status.
    """
    if not (ref := status.get("task_ref")):
        return {}
    main_id = str(status["handoff_id"]) if status.get("handoff_id") else None
    if main_id and "handoffs" in status:
        status = views.status(service, caller, looking.Status(ref=main_id))
    found = item_account.read_account(service, str(ref), main_id)
    return {"it": status, "account": found, "meanings": results.CHECKS, "covers": COVERS, "most_events": MOST_EVENTS}


def find_address_of_gone(service: Service, name: str) -> str | None:
    """Find where the account of a handoff is, if the handoff itself was erased or deleted."""
    handoff_id = name.strip().lower()
    ref = item_account.find_item_of_gone(service, handoff_id)
    return ref and f"/handoffs/{quote(ref)}#handoff-{handoff_id}"


def labels(service: Service, caller: Caller, given: dict[str, str]) -> Values:
    """Give the values of the page of label events, which by default covers 30 days."""
    asked = parse_query(auditing.AuditLabels, {"since": "30d"} | given)
    found = label_audit.answer(service, caller, asked)
    return {**found, "other_names": label_audit.list_other_names(service, asked.repo) if asked.repo else []}
