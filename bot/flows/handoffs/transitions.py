"""Moving a handoff on: its state, its audit record, all that follows from its facts, and all that waits for it."""

from typing import Any

from bot.domain.errors import EndKind, Reason, WaitKind
from bot.domain.handoffs import calls, deadlines, moves, stack_choice, waiting
from bot.domain.handoffs.clocks import Countdown
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, UNFINISHED, State, StepName
from bot.domain.handoffs.messages import FollowUp
from bot.domain.handoffs.observations import GateRefusal, Terms
from bot.domain.policy.model import Rule
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.domain.values import canonical, sha256
from bot.flows.handoffs import loose_ends
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

POST_DELAY = 0.2  # seconds, so that changes in quick succession make one write


def rule_of(service: Service, handoff: Handoff) -> Rule | None:
    """Give the rule of the label that a handoff rests on, if the policy still has it."""
    return service.policy.rule(handoff.approval.label, repo_of(handoff.task)) if handoff.approval else None


def awaits_merge_check(service: Service, handoff: Handoff) -> bool:
    """Tell whether its pull request is merged, and the rule lets that verify it."""
    rule = rule_of(service, handoff)
    work = handoff.work
    is_merged = handoff.state is State.COMPLETED and any(pull.merged_by for pull in work.pulls)
    return bool(is_merged and rule and rule.verify == "merge" and not work.missing and not work.violations)


def create(service: Service, tx: Transaction, handoff: Handoff, step: str = "draft") -> None:
    """Store a new handoff. One that its approval covers already is queued at once."""
    if handoff.approval and handoff.approval.covered_by:
        step = "queue"
        handoff.take("queue")
    restart_countdown(service, tx, handoff)
    is_services_own = handoff.is_part or handoff.is_retry
    by = handoff.source.retried_by or (SERVICE if is_services_own else handoff.sender)
    record(tx, handoff, step, by, origin=handoff.draft.origin, previous=handoff.source.previous)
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
    """Take one step of the life cycle's table, and record it. `reason` says why, and stays if the step ends it."""
    before = handoff.state
    _apply_step(service, tx, handoff, step, by, reason, **details)
    _save_and_follow_up(service, tx, handoff, before)


def take_report(service: Service, tx: Transaction, handoff: Handoff, step: StepName, by: str, **details: Any) -> None:
    """Take an agent's report of its work. That is not finished while the agent has yet to hear an owner's message."""
    before = handoff.state
    _apply_step(service, tx, handoff, step, by, None, **details)
    reopen_for_unheard(service, tx, handoff)
    _save_and_follow_up(service, tx, handoff, before)


def reopen_for_unheard(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Send completed work back if an owner's message to its agent has not been typed. The caller saves it."""
    unheard = [message for message in handoff.messages.untyped() if message.is_owners]
    if unheard and handoff.state is State.COMPLETED:
        unheard[0].reopens = True
        _apply_step(service, tx, handoff, "revise", unheard[0].by, None, follow_up=unheard[0].id)
        tx.jobs.add(Job("item", handoff.task))


def _apply_step(
    service: Service, tx: Transaction, handoff: Handoff, step: StepName, by: str, reason: Reason | None, **details: Any
) -> None:
    before = handoff.state
    handoff.take(step)
    if handoff.state is not before:
        handoff.ending = reason if handoff.state in ENDED else None
        handoff.work.outlook = handoff.audited_wait = None
    if handoff.state is State.QUEUED and before is State.DRAFTED:
        handoff.at_gate.refusal = None
    if handoff.state is not before or step == "heartbeat":
        restart_countdown(service, tx, handoff)
    details["reason"] = reason and reason.as_error()
    record(tx, handoff, step, by, **{name: value for name, value in details.items() if value})


def _save_and_follow_up(service: Service, tx: Transaction, handoff: Handoff, before: State) -> None:
    save(service, tx, handoff)
    if handoff.state is not before:
        _tell_relatives(service, tx, handoff)
    if handoff.state is not before and handoff.follow_up:
        tx.jobs.add(Job("item", handoff.task))


def withdraw(service: Service, tx: Transaction, handoff: Handoff, reason: Reason) -> None:
    """End a handoff whose authority is gone. If it has ended already, late evidence can no longer complete it."""
    if handoff.state in ENDED:
        handoff.dismissed = True
        take(service, tx, handoff, "dismiss", summary=reason.message)
    else:
        take(service, tx, handoff, "cancel", reason=reason)


def drop_follow_up(service: Service, tx: Transaction, handoff: Handoff, message: FollowUp, why: Reason) -> None:
    """Give up a message before it is typed. Work that it sent back is completed again."""
    loose_ends.drop_follow_up(tx, handoff, message, why)
    if message.reopens and handoff.follow_up:
        handoff.follow_up.reopens = True
    if message.reopens and not handoff.follow_up and handoff.state is State.ACCEPTED:
        take(service, tx, handoff, "evidence", summary=why.message)
    else:
        save(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))


def record(tx: Transaction, handoff: Handoff, step: str, by: str, **details: Any) -> None:
    """Write an audit record of something that happens to a handoff."""
    fields = {"handoff_id": handoff.id, "item": handoff.task, "state": handoff.state, "agent": handoff.agent}
    tx.audit.append("lifecycle", step=step, actor=by, **fields, **details)


def note_refusal(handoff: Handoff, reason: Reason, *, ends_by_itself: bool = False) -> bool:
    """Keep why its next message did not go. Gives whether that is of another kind than before."""
    earlier = waiting.refusal(handoff)
    if message_id := handoff.next_message_id:
        handoff.at_gate.refusal = GateRefusal(message_id=message_id, reason=reason, ends_by_itself=ends_by_itself)
    return earlier is None or earlier.kind != reason.kind


def audit_refusal(tx: Transaction, item: str, reason: Reason, by: str = SERVICE, handoff_id: str | None = None) -> None:
    """Write an audit record of something that was not done, and why."""
    tx.audit.append("refused", item=item, handoff_id=handoff_id, actor=by, kind=reason.kind, message=reason.message)


def restart_countdown(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Give it the whole of the time that the policy allows for its state."""
    allowed = service.policy.lease_seconds if handoff.state is State.ACCEPTED else service.policy.accept_seconds
    runs = handoff.state in UNFINISHED and not (handoff.is_loop and handoff.state is State.ACCEPTED)
    handoff.countdown = Countdown(expires_at=tx.now + allowed if runs else None)


def save(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Store a handoff under the rule that it has now."""
    handoff.terms = Terms.of(rule_of(service, handoff))
    save_with_consequences(tx, handoff)


def save_with_consequences(tx: Transaction, handoff: Handoff) -> None:
    """Store a handoff with all that follows from its facts: its requests, its clocks and its places in queues."""
    loose_ends.close(tx, handoff)
    deadlines.update_clocks(handoff, tx.now)
    calls.update_request(handoff, tx.now)
    _audit_wait(tx, handoff)
    if not handoff.wants_sending:
        handoff.target.waiting_for = []
    handoff.times.enter(calls.phase(handoff), tx.now)
    _tell_dependants(tx, handoff)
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


def _audit_wait(tx: Transaction, handoff: Handoff) -> None:
    """Record the start and the end of each obstacle that no refusal and no outcome has put on record."""
    obstacle = waiting.obstacle(handoff)
    if obstacle in (waiting.refusal(handoff), waiting.doubt(handoff)):
        obstacle = None
    if (kind := obstacle.kind if obstacle else None) != handoff.audited_wait:
        handoff.audited_wait = kind
        record(tx, handoff, "wait" if obstacle else "wait_over", SERVICE, reason=obstacle and obstacle.as_error())


def _tell_dependants(tx: Transaction, handoff: Handoff) -> None:
    """Have the work that is stacked on it, or waits to be, looked at again if anything that matters there is new."""
    if not handoff.work.pulls and not handoff.source.previous:
        return
    green = stack_choice.green_pull(handoff) is not None
    pulls = [(pull.ref, pull.head, pull.is_open, pull.merged_at) for pull in handoff.work.pulls]
    lives_on = handoff.live or moves.needs_no_owner(handoff)
    digest = sha256(canonical([lives_on, green, pulls, handoff.merge_after]))[:16]
    if digest == handoff.work.as_dependants_know_it:
        return
    handoff.work.as_dependants_know_it = digest
    names = {handoff.task, *(each.id for each in tx.handoffs.of_task(handoff.task)), handoff.id}
    tasks = tx.handoffs.linked_tasks(names)
    if green or stack_choice.has_landed(handoff):
        waiting_ones = tx.handoffs.with_reason(WaitKind.DEPENDENCY_PENDING)
        tasks |= {each.task for each in waiting_ones if each.terms.stack and names & {*each.at_gate.blocked_by}}
    tx.jobs.add(*(Job("item", task) for task in sorted(tasks)))


def _tell_relatives(service: Service, tx: Transaction, handoff: Handoff) -> None:
    if handoff.state in ENDED:
        for part in handoff.parts_among(tx.handoffs.of_task(handoff.task)):
            if part.state in UNFINISHED:
                served = handoff.state is State.VERIFIED and part.written
                message = f"Handoff {handoff.id} is {handoff.state}."
                over = Reason(EndKind.PARENT_ENDED, message, "Nothing more is needed here.")
                take(service, tx, part, "evidence" if served else "cancel", reason=None if served else over)
    if handoff.state not in UNFINISHED:
        dependants = tx.handoffs.with_reason(WaitKind.DEPENDENCY_PENDING)
        names = {handoff.task, handoff.id, handoff.source.previous}
        is_news = (each for each in dependants if handoff.state is State.VERIFIED or names & {*each.at_gate.blocked_by})
        tx.jobs.add(*(Job("item", other.task) for other in is_news), Job("item", handoff.task))
    if not handoff.live and (handoff.window or handoff.mid_turn or handoff.source.previous):
        tx.jobs.add(Job("stop", handoff.task))
