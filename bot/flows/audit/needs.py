"""What needs the owner. Every view takes it from here, and an entry goes when there is nothing left to do."""

from collections.abc import Iterator

from bot.domain.audit.chain import damaged_log
from bot.domain.authorization import agent_checks
from bot.domain.authorization.agent_checks import PoolPlace
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import owner_alerts
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.operations import results
from bot.domain.values import iso
from bot.flows.passkeys import holding
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter
from bot.store.tables.meta import Outage

OUTAGE_SECONDS = 600  # that a machine or GitHub may be out of reach before that needs the owner


def needs_owner(tx: Transaction) -> Iterator[results.Need]:
    """Faults of the service come first."""
    yield from _of_the_service(tx)
    for handoff in tx.handoffs.needing_owner():
        if handoff.reason and _is_current(tx, handoff):
            yield _of_handoff(tx, handoff, handoff.reason)
    for handoff in tx.handoffs.with_reason(Kind.NOT_CONFIRMED):
        if handoff.shown and handoff.reason and not owner_alerts.needs_owner(handoff):
            yield _of_handoff(tx, handoff, handoff.reason)
    for handoff in tx.handoffs.newest(Filter(state=State.COMPLETED, live=True), None):
        if owner_alerts.awaits_verification(handoff) and not owner_alerts.needs_owner(handoff):
            next_step = f"Check it, then use `/handoff verify {handoff.id} all` or `/handoff revise {handoff.id} TEXT`."
            yield _of_handoff(tx, handoff, Reason(Kind.UNVERIFIED, "It is completed, and not verified.", next_step))
    for handoff_id, login in tx.meta.departed.get().items():
        if (running := tx.handoffs.find(handoff_id)) and running.state in WITH_AGENT:
            message = f"It is under way on the word of `{login}`, who is no longer an approver."
            reason = Reason(Kind.AUTHORIZATION_MISSING, message, f"To stop it, use `/handoff cancel {handoff_id}`.")
            yield _of_handoff(tx, running, reason)
    yield from _of_writes(tx)
    for act in holding.held(tx):
        reason = Reason(
            Kind.NOT_CONFIRMED, f"A `{act.command}` by `{act.by}` waits for a passkey.", "Sign it, or discard it."
        )
        title = tx.items.get(act.item).title if act.item else ""
        yield _need(act.item, reason) | {"at": iso(act.at), "title": title, "text": act.text, "id": act.id}
    for record in tx.items.refused():  # a stranger's label needs nothing
        is_approvers = any(check.name == "approver" and check.ok for check in record.checks)
        if record.reason and record.is_open and record.labelled and is_approvers and not record.unasked:
            yield _need(record.ref, record.reason) | {"title": record.title, "approver": record.approver}


def outages(tx: Transaction) -> dict[str, Outage]:
    """What cannot be reached now, by its name."""
    github = tx.meta.github_outage.get()
    return ({"GitHub": github} if github else {}) | tx.meta.machine_outages.get()


def _of_the_service(tx: Transaction) -> Iterator[results.Need]:
    if fault := tx.meta.audit_fault.get():
        yield _need(None, damaged_log(fault))
    if problem := tx.meta.policy_problem.get():
        yield _need(None, Reason(Kind.INVALID_POLICY, problem, "Correct the file. The last good policy is in force."))
    for name, outage in outages(tx).items():
        if outage.is_refusal or tx.now - outage.since >= OUTAGE_SECONDS:
            yield _need(None, outage.reason) | {"title": f"{name} cannot be reached", "at": iso(outage.since)}
    for pool, trouble in tx.meta.pool_troubles.get().items():
        if reason := agent_checks.room(PoolPlace(pool, trouble=trouble.reason), starts=True):
            yield _need(None, reason) | {"title": f"The pool {pool} is paused", "at": iso(trouble.since)}


def _of_writes(tx: Transaction) -> Iterator[results.Need]:
    for write in tx.writes.held():
        next_step = f"Read it with `coordinator status {write.key}`, then `confirm` or `cancel` it."
        reason = Reason(Kind.NOT_CONFIRMED, f"`{write.by}` asks for a write: {write.kind}.", next_step)
        title, text = write.title or tx.items.get(write.item).title, write.text or ", ".join(write.labels)
        yield _need(write.item, reason) | {"at": iso(write.order), "title": title, "text": text, "id": write.key}


def _is_current(tx: Transaction, handoff: Handoff) -> bool:
    """One that has ended needs nothing once another has followed it, or its item is closed or unlabelled."""
    if handoff.live:
        return True
    record = tx.items.get(handoff.task)
    alerts = owner_alerts.open_alerts(tx.handoffs.of_task(handoff.task), item_is_open=record.is_open)
    return (record.labelled or not handoff.is_label_made) and any(each.handoff.id == handoff.id for each in alerts)


def _need(item: str | None, reason: Reason) -> results.Need:
    why: results.Reason = {"kind": reason.kind, "message": reason.message, "next_step": reason.next_step}
    return {"item": item, "handoff_id": None, "title": "", "approver": None, "at": None, "text": "", "id": None, **why}


def _of_handoff(tx: Transaction, handoff: Handoff, reason: Reason) -> results.Need:
    request = handoff.messages.open_requests[0] if reason.kind is Kind.PERMISSION_REQUEST else None
    return {
        **_need(handoff.task, reason),
        "handoff_id": handoff.id,
        "title": handoff.brief.headline,
        "approver": handoff.approval.labeled_by.login if handoff.approval else None,
        "at": iso(handoff.wait.since),
        "text": f"{request.tool}: {request.text}" if request else _text(tx, handoff, reason.kind),
        "id": request.id if request else None,
    }


def _text(tx: Transaction, handoff: Handoff, kind: Kind) -> str:
    if kind is Kind.QUESTION:
        return handoff.messages.questions[-1]
    if kind is Kind.NO_REPORT and handoff.last_attempt:
        return handoff.last_attempt.last_words
    if handoff.state is State.COMPLETED and handoff.work.evidence:
        return handoff.work.evidence.summary
    return note.text if not handoff.live and (note := tx.notes.last_summary(handoff.id)) else ""
