"""All open owner requests. Every view takes them from here, and an entry goes when there is nothing left to do."""

from collections.abc import Iterator
from typing import NamedTuple

from bot.domain.audit.chain import damaged_log
from bot.domain.authorization.gate import PAUSED
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT
from bot.domain.operations import results
from bot.domain.owner_requests import OwnerRequest, RequestKind, request_id
from bot.domain.values import iso
from bot.flows.audit.held_up import Backlog, HeldUp
from bot.flows.handoffs import open_requests
from bot.flows.posting import pool_alerts
from bot.store.database import Transaction
from bot.store.tables.meta import Outage

OUTAGE_SECONDS = 600  # that a machine or GitHub may be out of reach before that needs the owner


class Listed(NamedTuple):
    """An open request, with what it is about and what waits behind it."""

    request: OwnerRequest
    handoff: Handoff | None
    title: str
    held_up: HeldUp = HeldUp()


def needs_owner(tx: Transaction) -> Iterator[results.Need]:
    """Give every open request as the API shows it."""
    return (as_need(tx, listed) for listed in all_requests(tx))


def all_requests(tx: Transaction) -> Iterator[Listed]:
    """Give every open request: the service's faults, then those that hold up the most work, and then the oldest."""
    yield from _list_service_faults(tx)
    if about_work := list(_list_requests_about_work(tx)):
        backlog = Backlog(tx)
        weighed = (listed._replace(held_up=backlog.behind(listed.handoff)) for listed in about_work)
        oldest_first = sorted(weighed, key=lambda listed: listed.request.at or tx.now)
        yield from sorted(oldest_first, key=lambda listed: listed.held_up.weight, reverse=True)


def _list_requests_about_work(tx: Transaction) -> Iterator[Listed]:
    for request in tx.requests.open_unless_given_up():
        if not request.handoff_id:
            yield Listed(request, None, _title_of_request(tx, request))
        elif open_requests.is_current(tx, request, handoff := tx.handoffs.get(request.handoff_id)):
            yield Listed(open_requests.with_text(tx, request, handoff), handoff, handoff.brief.headline)
    for handoff_id, login in tx.meta.departed.get().items():
        if (running := tx.handoffs.find(handoff_id)) and running.state in WITH_AGENT:
            message = f"It is under way on the word of `{login}`, who is no longer an approver."
            reason = Reason(Kind.AUTHORIZATION_MISSING, message, f"To stop it, use `/handoff cancel {handoff_id}`.")
            request = _make_stall(reason, running.patience.since, running.task)
            yield Listed(request.model_copy(update={"id": handoff_id}), running, running.brief.headline)
    for record in tx.items.refused():  # a stranger's label needs nothing
        is_approvers = any(check.name == "approver" and check.ok for check in record.checks)
        if record.reason and record.is_open and record.labelled and is_approvers and not record.unasked:
            yield Listed(_make_stall(record.reason, item=record.ref), None, record.title)


def as_need(tx: Transaction, listed: Listed) -> results.Need:
    """Show a request in the fields of the API."""
    request, handoff, title, _ = listed
    approval = handoff.approval if handoff else None
    of_item = tx.items.get(request.item).approver if request.item and not handoff else None
    return {
        "id": request.id,
        "request": request.kind,
        "kind": request.reason.kind,
        "message": request.reason.message,
        "next_step": request.reason.next_step,
        "item": request.item,
        "handoff_id": handoff.id if handoff else None,
        "title": title,
        "approver": approval.labeled_by.login if approval else of_item,
        "at": iso(request.at) if request.at else None,
        "text": f"{request.hook.tool}: {request.text}" if request.hook else request.text,
    }


def outages(tx: Transaction) -> dict[str, Outage]:
    """Give what cannot be reached now, by its name."""
    github = tx.meta.github_outage.get()
    return ({"GitHub": github} if github else {}) | tx.meta.machine_outages.get()


def _list_service_faults(tx: Transaction) -> Iterator[Listed]:
    if fault := tx.meta.audit_fault.get():
        yield Listed(_make_stall(damaged_log(fault)), None, "")
    if problem := tx.meta.policy_problem.get():
        next_step = "Correct the file. The last good policy is in force."
        yield Listed(_make_stall(Reason(Kind.INVALID_POLICY, problem, next_step)), None, "")
    for name, outage in outages(tx).items():
        if outage.is_refusal or tx.now - outage.since >= OUTAGE_SECONDS:
            yield Listed(_make_stall(outage.reason, outage.since), None, f"{name} cannot be reached")
    for pool, trouble in tx.meta.pool_troubles.get().items():
        yield Listed(pool_alerts.request_for(pool, trouble), None, f"The pool {pool} is paused")
    if (paused_at := tx.meta.paused_at.get()) and tx.handoffs.with_reason(PAUSED.kind):
        yield Listed(_make_stall(PAUSED, paused_at), None, "Work waits for the pause to end")


def _make_stall(reason: Reason, at: float = 0, item: str | None = None) -> OwnerRequest:
    """Make a request that follows from a fact of the service, and lasts as long as that fact."""
    return OwnerRequest(id=request_id(reason.kind, item, at), kind=RequestKind.STALL, reason=reason, at=at, item=item)


def _title_of_request(tx: Transaction, request: OwnerRequest) -> str:
    of_new_issue = request.act.fields.get("title") if request.act and request.kind is RequestKind.WRITE else None
    return of_new_issue or (tx.items.get(request.item).title if request.item else "")
