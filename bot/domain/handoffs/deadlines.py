"""What time alone does to a handoff: which of its clocks run, and when each runs out."""

from bot.domain.errors import EndKind, Reason, WaitKind
from bot.domain.handoffs import completed_work, permissions, waiting
from bot.domain.handoffs.clocks import Patience
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State

PATIENCE = 3600  # seconds for which a handoff may stand still before the owner is called
_QUEUED_FOR_AN_AGENT = (WaitKind.AGENT_BUSY, WaitKind.WORKER_UNAVAILABLE)


def update_clocks(handoff: Handoff, now: float) -> None:
    """Start and stop each of its clocks, as its facts now call for."""
    if (standing := _describe_standing(handoff)) != handoff.patience.standing:
        handoff.patience = Patience(standing=standing, since=now)
    if countdown_stops(handoff):
        handoff.countdown.pause(now)
    else:
        handoff.countdown.resume(now)
    if handoff.is_at_work:
        handoff.turn_time.run(now)
    else:
        handoff.turn_time.stop(now)


def _describe_standing(handoff: Handoff) -> str:
    obstacle = waiting.plain_obstacle(handoff)
    heads = [pull.head[:12] for pull in handoff.work.pulls]
    parts = [handoff.state, obstacle and obstacle.kind, waiting.ends_by_itself(handoff), len(handoff.written), *heads]
    return " ".join(map(str, parts))


def countdown_stops(handoff: Handoff) -> bool:
    """Tell whether it is kept from expiring: it stands in a queue, or its agent cannot be working on it."""
    if handoff.state in UNSENT:
        return handoff.waits_on(*_QUEUED_FOR_AN_AGENT)
    is_only_late = handoff.waits_on(WaitKind.NO_PROGRESS) or (
        handoff.waits_on(WaitKind.OVER_TIME) and not handoff.window
    )
    return (handoff.reason is not None and not is_only_late) or handoff.follow_up is not None


def patience_ends_at(handoff: Handoff) -> float | None:
    """Give the time at which the owner is called if nothing moves before."""
    has_called = any(request.call for request in handoff.open_requests) or completed_work.awaits_verification(handoff)
    if has_called or handoff.patience.is_spent or waiting.ends_by_itself(handoff):
        return None
    return handoff.patience.since + PATIENCE


def cap_is_reached_at(handoff: Handoff) -> float | None:
    """Give the time at which its agent reaches `max_minutes` if it works on."""
    spent, since = handoff.turn_time.spent, handoff.turn_time.running_since
    return since + handoff.terms.max_minutes * 60 - spent if since and not handoff.turn_time.is_over else None


def due_at(handoff: Handoff) -> float | None:
    """Give the time at which time alone next changes something."""
    times = [handoff.countdown.deadline, patience_ends_at(handoff), cap_is_reached_at(handoff)]
    times += map(permissions.cut_off_at, handoff.open_permission_requests)
    return min((at for at in times if at is not None), default=None)


def give_back_waiting_time(handoff: Handoff, seconds: float, now: float) -> None:
    """Let that time count neither towards its expiry nor towards a call."""
    if deadline := handoff.countdown.deadline:
        handoff.countdown.expires_at = deadline + seconds
    handoff.patience.since = min(handoff.patience.since + seconds, now)


def give_back_working_time(handoff: Handoff, seconds: float, now: float) -> None:
    """Let that time count against neither its agent's cap, nor a hook's silence, nor the start of its window."""
    if since := handoff.turn_time.running_since:
        handoff.turn_time.running_since = min(since + seconds, now)
    for request in handoff.open_permission_requests:
        assert request.hook
        request.hook.polled_at = min(request.hook.polled_at + seconds, now)
    if handoff.window and handoff.window.stage == "launched":
        handoff.window.since = min(handoff.window.since + seconds, now)


def why_it_expires(handoff: Handoff) -> Reason:
    """Say why its countdown has run out."""
    if handoff.state is State.ACCEPTED:
        message = f"The lease of `{handoff.agent}` lapsed with no sign of work."
    elif handoff.state in UNSENT:
        message = f"It waited too long, and was never sent. {handoff.reason.message if handoff.reason else ''}".strip()
    else:
        message = "It was not accepted in time."
    return Reason(EndKind.EXPIRED, message, f"Start again with `/handoff retry {handoff.id}`.")
