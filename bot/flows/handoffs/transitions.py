"""Moving a handoff on: its state, its clock, its audit record, and all that waits for it."""

from typing import Any

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import lifecycle, owner_alerts
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, UNFINISHED, State
from bot.domain.policy.model import Rule
from bot.domain.posts.comments import SHOWN_PLACES
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.flows.handoffs import dependencies
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

POST_DELAY = 0.2  # seconds, so that changes in quick succession make one write


def rule_of(service: Service, handoff: Handoff) -> Rule | None:
    return service.policy.rule(handoff.approval.label, repo_of(handoff.task)) if handoff.approval else None


def create(service: Service, tx: Transaction, handoff: Handoff, step: str = "draft") -> None:
    _restart_clock(service, tx, handoff)
    record(tx, handoff, step, handoff.sender, origin=handoff.draft.origin, previous=handoff.previous)
    save(service, tx, handoff)


def take(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    step: str,
    by: str = SERVICE,
    reason: Reason | None = None,
    **details: Any,
) -> None:
    """One step of the life cycle's table."""
    before, handoff.state = handoff.state, lifecycle.after(handoff.state, step)
    if handoff.state is not before or reason:
        set_reason(tx, handoff, reason)
    if handoff.state is not before or step == "heartbeat":
        _restart_clock(service, tx, handoff)
    if handoff.state not in UNFINISHED:
        handoff.follow_ups = [message.model_copy(update={"pending": False}) for message in handoff.follow_ups]
    details["reason"] = reason and reason.as_error()
    record(tx, handoff, step, by, **{name: value for name, value in details.items() if value})
    save(service, tx, handoff)
    if handoff.state is not before:
        _tell_relatives(service, tx, handoff)


def record(tx: Transaction, handoff: Handoff, step: str, by: str, **details: Any) -> None:
    fields = {"handoff_id": handoff.id, "item": handoff.task, "state": handoff.state, "agent": handoff.agent}
    tx.audit.append("lifecycle", step=step, actor=by, **fields, **details)


def set_reason(tx: Transaction, handoff: Handoff, reason: Reason | None) -> bool:
    """Gives whether it is of another kind than before."""
    new_kind = (reason and reason.kind) != (handoff.reason and handoff.reason.kind)
    if new_kind:
        handoff.reason_since, handoff.overdue = tx.now, False
    handoff.reason = reason
    return new_kind


def note_wait(tx: Transaction, handoff: Handoff, reason: Reason | None) -> None:
    """Say what a handoff that is under way waits on."""
    if set_reason(tx, handoff, reason) and reason:
        record(tx, handoff, "wait", SERVICE, reason=reason.as_error())


def note_refusal(tx: Transaction, handoff: Handoff, reason: Reason, by: str = SERVICE) -> None:
    if set_reason(tx, handoff, reason):
        audit_refusal(tx, handoff.task, reason, by, handoff.id)


def audit_refusal(tx: Transaction, item: str, reason: Reason, by: str = SERVICE, handoff_id: str | None = None) -> None:
    tx.audit.append("refused", item=item, handoff_id=handoff_id, actor=by, kind=reason.kind, message=reason.message)


def _restart_clock(service: Service, tx: Transaction, handoff: Handoff) -> None:
    allowed = service.policy.lease_seconds if handoff.state is State.ACCEPTED else service.policy.accept_seconds
    runs = handoff.state in UNFINISHED and not (handoff.is_loop and handoff.state is State.ACCEPTED)
    handoff.expires_at, handoff.paused_at = tx.now + allowed if runs else None, None


def save(service: Service, tx: Transaction, handoff: Handoff) -> None:
    if handoff.expires_at and owner_alerts.clock_stops(handoff):
        handoff.paused_at = handoff.paused_at or tx.now
    elif handoff.expires_at and handoff.paused_at:
        handoff.expires_at, handoff.paused_at = handoff.expires_at + tx.now - handoff.paused_at, None
    if not handoff.wants_sending:
        handoff.waiting_for = []
    tx.handoffs.save(handoff)
    affected = {handoff.task} if handoff.shown else set()
    for agent in tx.queues.place(handoff):
        front = tx.queues.front(agent, SHOWN_PLACES + 1)
        if agent not in handoff.waiting_for or (handoff.id, handoff.task) in front:
            affected |= {entry.task for entry in front}
    tx.jobs.add(*(Job("announce", ref, delay=POST_DELAY) for ref in affected))


def _tell_relatives(service: Service, tx: Transaction, handoff: Handoff) -> None:
    if handoff.state in ENDED:
        for part in tx.handoffs.of_task(handoff.task):
            if part.is_part and part.brief.parent == handoff.id and part.state in UNFINISHED:
                served = handoff.state is State.VERIFIED and part.written
                over = Reason(
                    Kind.PARENT_ENDED, f"Handoff {handoff.id} is {handoff.state}.", "Nothing more is needed here."
                )
                take(service, tx, part, "evidence" if served else "cancel", reason=None if served else over)
    if handoff.state is State.VERIFIED:
        waiting = tx.handoffs.with_reason(Kind.DEPENDENCY_PENDING)
        tx.jobs.add(*(Job("item", other.task) for other in waiting if not dependencies.pending(tx, other)))
    if handoff.state not in UNFINISHED:
        tx.jobs.add(Job("item", handoff.task))
