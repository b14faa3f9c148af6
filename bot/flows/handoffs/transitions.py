"""Moving a handoff on: its state, its clock, its audit record, and all that waits for it."""

from collections.abc import Iterable
from typing import Any

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import owner_alerts
from bot.domain.handoffs.handoff import Clock, Handoff
from bot.domain.handoffs.lifecycle import ENDED, UNFINISHED, State, StepName
from bot.domain.handoffs.messages import FollowUp
from bot.domain.policy.model import Rule
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

POST_DELAY = 0.2  # seconds, so that changes in quick succession make one write


def rule_of(service: Service, handoff: Handoff) -> Rule | None:
    return service.policy.rule(handoff.approval.label, repo_of(handoff.task)) if handoff.approval else None


def awaits_merge_check(service: Service, handoff: Handoff) -> bool:
    rule, work = rule_of(service, handoff), handoff.work
    is_merged = handoff.state is State.COMPLETED and any(pull.merged_by for pull in work.pulls)
    return bool(is_merged and rule and rule.verify == "merge" and not work.missing and not work.violations)


def create(service: Service, tx: Transaction, handoff: Handoff, step: str = "draft") -> None:
    """One that its approval covers already is queued at once."""
    if handoff.approval and handoff.approval.covered_by:
        handoff.take(step := "queue")
    _restart_clock(service, tx, handoff)
    record(tx, handoff, step, handoff.sender, origin=handoff.draft.origin, previous=handoff.source.previous)
    save(service, tx, handoff)


def take(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    step: StepName,
    by: str = SERVICE,
    reason: Reason | None = None,
    **details: Any,
) -> None:
    """One step of the life cycle's table."""
    before = handoff.state
    handoff.take(step)
    if handoff.state is not before or reason:
        handoff.wait.change(reason, tx.now)
    if handoff.state is not before or step == "heartbeat":
        _restart_clock(service, tx, handoff)
    if handoff.state not in UNFINISHED:
        handoff.messages.drop_follow_ups()
    details["reason"] = reason and reason.as_error()
    record(tx, handoff, step, by, **{name: value for name, value in details.items() if value})
    save(service, tx, handoff)
    if handoff.state is not before:
        _tell_relatives(service, tx, handoff)
    if handoff.state is not before and handoff.follow_up:  # the step has cleared the reason for which that waits
        tx.jobs.add(Job("item", handoff.task))


def reopen(service: Service, tx: Transaction, handoff: Handoff, messages: Iterable[FollowUp]) -> None:
    """Completed work is not finished while one of these is the owner's, and its agent has not had it."""
    if unheard := [message for message in messages if message.is_owners and not handoff.written_of(message.id)]:
        for message in unheard:
            message.pending = True
        take(service, tx, handoff, "revise", unheard[0].by, follow_up=unheard[0].id)


def withdraw(service: Service, tx: Transaction, handoff: Handoff, reason: Reason) -> None:
    """Its authority is gone. If it has ended already, late evidence can no longer complete it."""
    if handoff.state in ENDED:
        handoff.wait.dismissed = True
        take(service, tx, handoff, "dismiss", summary=reason.message)
    else:
        take(service, tx, handoff, "cancel", reason=reason)


def record(tx: Transaction, handoff: Handoff, step: str, by: str, **details: Any) -> None:
    fields = {"handoff_id": handoff.id, "item": handoff.task, "state": handoff.state, "agent": handoff.agent}
    tx.audit.append("lifecycle", step=step, actor=by, **fields, **details)


def note_wait(tx: Transaction, handoff: Handoff, reason: Reason | None) -> None:
    """Say what a handoff that is under way waits on."""
    if handoff.wait.change(reason, tx.now):
        record(tx, handoff, "wait" if reason else "wait_over", SERVICE, reason=reason and reason.as_error())


def note_refusal(tx: Transaction, handoff: Handoff, reason: Reason, by: str = SERVICE) -> None:
    if handoff.wait.change(reason, tx.now):
        audit_refusal(tx, handoff.task, reason, by, handoff.id)


def audit_refusal(tx: Transaction, item: str, reason: Reason, by: str = SERVICE, handoff_id: str | None = None) -> None:
    tx.audit.append("refused", item=item, handoff_id=handoff_id, actor=by, kind=reason.kind, message=reason.message)


def give_back(service: Service, tx: Transaction, seconds: float) -> None:
    """No time runs during a pause, or while the service is down or asleep."""
    for handoff in tx.handoffs.timed():
        if handoff.clock.deadline:
            handoff.clock.expires_at = handoff.clock.deadline + seconds
        handoff.wait.since = min(handoff.wait.since + seconds, tx.now)
        save(service, tx, handoff)


def _restart_clock(service: Service, tx: Transaction, handoff: Handoff) -> None:
    allowed = service.policy.lease_seconds if handoff.state is State.ACCEPTED else service.policy.accept_seconds
    runs = handoff.state in UNFINISHED and not (handoff.is_loop and handoff.state is State.ACCEPTED)
    handoff.clock = Clock(expires_at=tx.now + allowed if runs else None)


def save(service: Service, tx: Transaction, handoff: Handoff) -> None:
    if owner_alerts.clock_stops(handoff):
        handoff.clock.pause(tx.now)
    else:
        handoff.clock.resume(tx.now)
    if not handoff.wants_sending:
        handoff.target.waiting_for = []
    handoff.times.enter(owner_alerts.phase(handoff), tx.now)
    tx.handoffs.save(handoff)
    affected = {handoff.task} if handoff.shown else set()
    agents = {*handoff.target.waiting_for, *tx.queues.agents_of(handoff.id)}
    fronts = {agent: tx.queues.front(agent) for agent in agents}
    for agent in tx.queues.place(handoff):
        if (front := tx.queues.front(agent)) != fronts[agent]:
            affected |= {entry.task for entry in (*front, *fronts[agent])}
            # One that is overtaken now waits for another reason.
            tx.jobs.add(*(Job("item", entry.task) for entry in fronts[agent] if entry.handoff_id != handoff.id))
    tx.jobs.add(*(Job("post", ref, delay=POST_DELAY) for ref in affected))


def _tell_relatives(service: Service, tx: Transaction, handoff: Handoff) -> None:
    if handoff.state in ENDED:
        for part in handoff.parts_among(tx.handoffs.of_task(handoff.task)):
            if part.state in UNFINISHED:
                served = handoff.state is State.VERIFIED and part.written
                over = Reason(
                    Kind.PARENT_ENDED, f"Handoff {handoff.id} is {handoff.state}.", "Nothing more is needed here."
                )
                take(service, tx, part, "evidence" if served else "cancel", reason=None if served else over)
    if handoff.state not in UNFINISHED:
        waiting = tx.handoffs.with_reason(Kind.DEPENDENCY_PENDING)
        names = {handoff.task, handoff.id, handoff.source.previous}
        is_news = (each for each in waiting if handoff.state is State.VERIFIED or names & {*each.wait.blocked_by})
        tx.jobs.add(*(Job("item", other.task) for other in is_news))
    if handoff.state not in UNFINISHED:
        tx.jobs.add(Job("item", handoff.task))
    if not handoff.live and (handoff.window or handoff.mid_turn or handoff.source.previous):
        tx.jobs.add(Job("agent", handoff.task))
