"""Which of a pool's windows are to be closed, and when a start has succeeded or failed."""

from collections.abc import Sequence

from bot.domain.agents import AgentState, Sighting
from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.handoffs import moves, waiting
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.handoffs.window import Window
from bot.domain.refs import number_of, repo_of

LAUNCH_SECONDS = 60
MOST_STARTS = 3  # of an agent that exits each time before it gets its message
RETRY_AFTER = (2, 15, 60)  # seconds, after each command that fails in a start
_WAITS_FOR_OTHERS = (
    WaitKind.ON_HOLD,
    WaitKind.PAUSED,
    WaitKind.DEPENDENCY_PENDING,
    Kind.NOT_CONFIRMED,
    WaitKind.ITEM_BUSY,
)


def window_name(handoff: Handoff) -> str:
    """Such as `app-12-3f9a`. It has no character that a multiplexer's target gives a meaning to."""
    repo = repo_of(handoff.task).partition("/")[2].replace(".", "-")[:16].strip("-_")
    return f"{repo if repo[:1].isalpha() else 'item'}-{number_of(handoff.task)}-{handoff.id[:4]}"


def branch_of(handoff: Handoff) -> str:
    """For a review, which has no branch, the name of its worktree."""
    if handoff.brief.review:
        return f"review/{number_of(handoff.task)}-{handoff.id[:8]}"
    return handoff.brief.work_branch or f"handoff/{handoff.id}"


def is_no_longer_needed(handoff: Handoff) -> bool:
    """Tell whether its window is to be closed.

    That is so when it has ended, when its agent has reached `max_minutes` or has exited, and when something other
    than its agent keeps its brief waiting.
    """
    if not handoff.live or (handoff.turn_time.is_over and handoff.mid_turn and not handoff.in_flight):
        return True
    if handoff.in_flight or not handoff.wants_sending:
        return False
    refused = reason.kind if (reason := waiting.refusal(handoff)) else None
    has_exited = handoff.window is not None and handoff.window.stage == "open" and refused is Kind.AGENT_NOT_FOUND
    has_crashed = handoff.mid_turn and handoff.session is not None  # which is a lost session, with its own retry
    return (has_exited and not has_crashed) or (handoff.state in UNSENT and refused in _WAITS_FOR_OTHERS)


def can_be_resumed(handoff: Handoff) -> bool:
    """Whether closing its window loses nothing: its agent rests between two turns, and has nothing to be told."""
    is_resting = not handoff.takes_place and not handoff.mid_turn and not handoff.unsettled
    return handoff.window is not None and handoff.window.stage == "open" and is_resting and not handoff.follow_up


def is_at_rest(seen: Sighting | Reason) -> bool:
    """Tell whether a look shows that nobody is at work in a window: it has an empty prompt, or no agent."""
    if isinstance(seen, Reason):
        return seen.kind is Kind.AGENT_NOT_FOUND
    return seen.state.ready or seen.fault is not None or seen.state is AgentState.LIMITED


def to_make_room(with_windows: Sequence[Handoff], most_parked: int) -> list[Handoff]:
    """Of one pool's handoffs, those that have waited longest beyond the number that may stay open."""
    idle = [each for each in with_windows if each.window and each.window.stage == "open" and not each.takes_place]
    oldest_first = sorted(filter(can_be_resumed, idle), key=lambda each: each.written[-1].at if each.written else 0)
    return oldest_first[: max(len(idle) - most_parked, 0)]


def may_try_again(window: Window, reason: Reason) -> bool:
    """A fetch fails while the network is away, or if another agent pushes in that moment, and neither lasts."""
    return reason.kind is Kind.COMMAND_FAILED and len(window.failed_at) < len(RETRY_AFTER)


def next_try_at(window: Window) -> float:
    """Give the time from which a window whose start has failed may be started again."""
    return window.failed_at[-1] + RETRY_AFTER[len(window.failed_at) - 1] if window.failed_at else 0


def launch_result(pool: str, seen: Sighting | Reason, seconds: float, exit_code: int | None = None) -> bool | Reason:
    """Give True once the agent can take a message, False while it may yet, or why it never will."""
    next_step = "Read its screen in `coordinator status`, or run `coordinator doctor`, which starts another."
    if exit_code is not None:
        return Reason(Kind.AGENT_NOT_FOUND, f"The agent of `{pool}` exits with code {exit_code} at once.", next_step)
    if isinstance(seen, Sighting) and seen.state is AgentState.BLOCKED:
        dialog = f" ({seen.detail})" if seen.detail else ""
        return Reason(Kind.AGENT_BLOCKED, f"The agent of `{pool}` shows a dialog when it starts{dialog}.", next_step)
    if isinstance(seen, Sighting) and is_at_rest(seen):
        return seen.is_settled or seconds >= MINIMUM_AGE
    if isinstance(seen, Reason) and seen.kind is not Kind.AGENT_NOT_FOUND:
        return False  # its machine cannot be reached, which says nothing of the agent
    if seconds < (LAUNCH_SECONDS if isinstance(seen, Sighting) else LAUNCH_SECONDS / 4):
        return False
    what = "showed no prompt" if isinstance(seen, Sighting) else "was not found, or is not a known program"
    return Reason(Kind.AGENT_NOT_FOUND, f"The agent of `{pool}` {what}.", next_step)


def is_done_with_worktree(handoff: Handoff, siblings: Sequence[Handoff]) -> bool:
    """It has ended, and no other handoff goes on in the same place or is about to."""
    if not handoff.window or handoff.window.stage != "closed" or handoff.live or moves.needs_no_owner(handoff):
        return False
    return not any(other.live for other in sharing_branch(handoff, siblings))


def sharing_branch(handoff: Handoff, siblings: Sequence[Handoff]) -> list[Handoff]:
    """List the other handoffs that work on the same branch."""
    others = (other for other in siblings if other.id != handoff.id and not other.is_round)
    return [other for other in others if branch_of(other) == branch_of(handoff)]


def owns_branch(handoff: Handoff, siblings: Sequence[Handoff]) -> bool:
    """Whether a branch of that name is an earlier attempt's or the pull request's, rather than someone else's."""
    earlier = any(
        other.written or (other.window and other.window.worktree) for other in sharing_branch(handoff, siblings)
    )
    is_given = not branch_of(handoff).startswith("handoff/")
    return earlier or is_given or bool(handoff.brief.continues) or bool(handoff.window and handoff.window.worktree)


def earlier_worktree(handoff: Handoff, siblings: Sequence[Handoff]) -> str | None:
    """Give the folder in which its work, or that of an earlier attempt on its branch, still lies."""
    assert handoff.window
    windows = [each.window for each in (*sharing_branch(handoff, siblings), handoff) if each.window]
    there = (each for each in reversed(windows) if each.machine == handoff.window.machine)
    return next((each.worktree for each in there if each.worktree and (each.stage != "done" or each.kept)), None)


def has_work_to_do(handoff: Handoff, siblings: Sequence[Handoff]) -> bool:
    """Whether its window or its worktree calls for an act on its machine."""
    under_way = handoff.window is not None and handoff.window.stage in ("starting", "launched", "closing")
    return under_way or is_done_with_worktree(handoff, siblings)
