"""Why a handoff waits. It is worked out from the handoff's facts each time, and so cannot go stale."""

from typing import TYPE_CHECKING

from bot.domain.agents import AgentState
from bot.domain.durations import duration
from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.handoffs import completed_work, stacked_work
from bot.domain.handoffs.lifecycle import ENDED, UNSENT, WITH_AGENT, State
from bot.domain.handoffs.messages import Attempt

if TYPE_CHECKING:
    from bot.domain.handoffs.handoff import Handoff


def reason(handoff: "Handoff") -> Reason | None:
    """Give the one reason that its status shows: why it ended, or the first thing that it waits for."""
    if handoff.state in ENDED:
        return handoff.ending
    if requests := handoff.open_permission_requests:
        return requests[0].reason
    questions = handoff.open_questions
    if questions and handoff.state not in UNSENT and not doubt(handoff):
        return questions[0].reason
    return obstacle(handoff)


def obstacle(handoff: "Handoff") -> Reason | None:
    """Give what keeps it from going on, apart from what its agent has asked the owner."""
    return plain_obstacle(handoff) or (standstill(handoff) if handoff.patience.is_spent else None)


def plain_obstacle(handoff: "Handoff") -> Reason | None:
    """Give an obstacle that is news at once. The first of these that holds is the one."""
    if handoff.state in ENDED or handoff.in_flight:
        return None
    return doubt(handoff) or _explain_over_time(handoff) or refusal(handoff) or observed_obstacle(handoff)


def doubt(handoff: "Handoff") -> Reason | None:
    """Give the doubt about whether a message reached its agent."""
    if handoff.state not in WITH_AGENT:
        return None
    attempt = handoff.unsettled
    return handoff.messages.restored or (doubt_about(handoff, attempt) if attempt and attempt.outcome else None)


def doubt_about(handoff: "Handoff", attempt: Attempt) -> Reason:
    """Put the doubt about one attempt into words."""
    detail = f" ({attempt.detail})" if attempt.detail else ""
    message = f"The message may or may not have reached `{handoff.agent}`{detail}. It is not typed again by itself."
    choice = f"If it is not there, use `/handoff resend {handoff.id}`; to give up, `/handoff cancel {handoff.id}`."
    return Reason(Kind(str(attempt.outcome)), message, f"Look at {attempt.session.address}. {choice}")


def refusal(handoff: "Handoff") -> Reason | None:
    """Give the gate's no to the message that is to be typed next."""
    refused = handoff.at_gate.refusal
    is_current = refused and refused.message_id == handoff.next_message_id and not handoff.open_permission_requests
    return refused.reason if refused and is_current else None


def is_queued_at_a_limit(handoff: "Handoff") -> bool:
    """Tell whether its brief waits on a usage limit or a fault of the model, past which an owner can let it go."""
    return handoff.state is State.QUEUED and handoff.waits_on(WaitKind.WORKER_UNAVAILABLE, WaitKind.MODEL_FAULT)


def observed_obstacle(handoff: "Handoff") -> Reason | None:
    """Give what its pane or its pull request shows to be in the way, while nothing waits to be typed."""
    if handoff.state is State.COMPLETED:
        return completed_work.obstacle(handoff)
    if handoff.state not in WITH_AGENT or handoff.follow_up:
        return None
    since = int(handoff.last_attempt.at) if handoff.last_attempt else 0
    return _find_obstacle_in_pane(handoff) or completed_work.violation(handoff, since) or stacked_work.trouble(handoff)


def _explain_over_time(handoff: "Handoff") -> Reason | None:
    was_stopped = handoff.window is not None and not handoff.window.is_active
    if not handoff.turn_time.is_over or handoff.state not in WITH_AGENT or not (was_stopped or handoff.is_in_a_turn):
        return None
    message = f"`{handoff.agent}` has worked on it for {duration(handoff.terms.max_minutes * 60)}, its `max_minutes`."
    fate = "It is stopped, and its work is kept." if handoff.window else "It is still at work."
    choice = f"To let it go on, use `/handoff reply {handoff.id} continue`; to give up, `/handoff cancel {handoff.id}`."
    return Reason(WaitKind.OVER_TIME, f"{message} {fate}", choice)


def _find_obstacle_in_pane(handoff: "Handoff") -> Reason | None:
    attempt, look, agent = handoff.last_attempt, handoff.look, handoff.agent
    if not attempt or handoff.open_permission_requests:
        return None
    if look and look.state is AgentState.BLOCKED:
        return look.obstacle
    if handoff.open_questions:  # it was told to end its turn, and the answer starts the next
        return None
    go_on = f"`/handoff reply {handoff.id} continue`"
    if attempt.is_silent:
        choice = f"Use `/handoff reply {handoff.id} TEXT` to prompt it, or `/handoff cancel {handoff.id}`."
        return Reason(WaitKind.NO_REPORT, f"`{agent}` ended its turn with no report.", f"Look at its pane. {choice}")
    if look and look.state is None:
        message = f"The machine of `{agent}` cannot be reached."
        return Reason(WaitKind.UNOBSERVED, message, "Wake it, or check its connection.")
    if look and look.obstacle and look.fault:
        next_step = f"{look.obstacle.next_step} Then use {go_on}."
        return None if handoff.mid_turn else Reason(look.obstacle.kind, look.obstacle.message, next_step)
    if look and look.obstacle:
        return Reason(look.obstacle.kind, look.obstacle.message, f"When it has reset, use {go_on}.")
    if attempt.hit_limit:
        message = f"`{agent}` stopped at a usage limit, which has lifted. It waits to be told to go on."
        return Reason(WaitKind.WORKER_UNAVAILABLE, message, f"Use {go_on}.")
    return None


def ends_by_itself(handoff: "Handoff") -> bool:
    """Tell whether its present wait needs no time limit, as it is bounded already or has called the owner."""
    if not handoff.live or not handoff.shown:
        return True
    found = plain_obstacle(handoff)
    if found and handoff.at_gate.refusal and found is handoff.at_gate.refusal.reason:
        return handoff.at_gate.refusal.ends_by_itself
    if found and found.kind is WaitKind.WORKER_UNAVAILABLE:
        return bool(handoff.look and handoff.look.has_reset_time)
    if found:
        return False
    has_a_part_at_work = (handoff.is_loop and handoff.state in WITH_AGENT) or completed_work.is_in_review(handoff)
    return handoff.is_asking or has_a_part_at_work or handoff.is_at_work


def standstill(handoff: "Handoff") -> Reason:
    """Say how a handoff stands that nothing is plainly in the way of. That is news only once it has lasted."""
    if handoff.state is State.COMPLETED:
        return completed_work.standstill(handoff)
    next_step = f"Look at the agent. Then use `/handoff reply {handoff.id} TEXT`, or `/handoff cancel {handoff.id}`."
    if handoff.next_message_id:
        message = "Its next message has not got to the gate for an hour."
        next_step = "Run `coordinator doctor`, and look at the service's log."
    elif handoff.session and not handoff.session.has_pane:
        message = f"`{handoff.agent}` has fetched it, and has reported nothing for an hour."
    else:
        message = f"`{handoff.agent}` has not been seen at work on it for an hour."
    return Reason(WaitKind.NO_PROGRESS, message, next_step)
