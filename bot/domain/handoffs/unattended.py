"""What Coordinator does by itself about a stall, under `unattended = true`. Every move is bounded."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto

from bot.domain.errors import Kind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.roles import SERVICE

MOST_LIMITS = 3
MOST_CONFLICTS = 2
_WAITS_AT_ITS_PROMPT = (Kind.QUESTION, Kind.NO_REPORT, Kind.WORKER_UNAVAILABLE)
_WAITS_IN_ITS_WINDOW = (Kind.PERMISSION_REQUEST, Kind.AGENT_BLOCKED, Kind.UNKNOWN_DELIVERY, Kind.AGENT_PROMPT_STALLED)


class Move(StrEnum):
    RETRY = auto()
    CONFLICT = auto()
    NUDGE = auto()
    CONTINUE = auto()
    COMMIT = auto()
    PARK = auto()


@dataclass(frozen=True)
class Stall:
    handoff: Handoff
    at_prompt: bool = True  # its agent is idle
    tree_is_clean: bool = True  # or its agent has no checkout


def _may_retry(handoff: Handoff) -> bool:
    """Once, where the label alone covers it, and only if every message is known to have arrived."""
    is_lost = handoff.state is State.FAILED and handoff.waits_on(Kind.SESSION_LOST) and not handoff.wait.dismissed
    arrived = all(attempt.receipt for attempt in handoff.written)
    is_plain = handoff.is_label_made and not handoff.draft.agent and not handoff.brief.loop
    return is_lost and arrived and is_plain and handoff.source.retried_by != SERVICE


def _may_resolve(handoff: Handoff) -> bool:
    conflicting = {pull.head for pull in handoff.work.pulls if pull.conflicts}
    is_new = handoff.waits_on(Kind.MERGE_CONFLICT) and not conflicting <= set(handoff.work.reworked_heads)
    return is_new and not handoff.is_loop and handoff.messages.count("conflict") < MOST_CONFLICTS


def _may_nudge(handoff: Handoff) -> bool:
    return handoff.waits_on(Kind.NO_REPORT) and not handoff.messages.sent_since_owner("nudge")


def _may_continue(handoff: Handoff) -> bool:
    is_limited = handoff.state in WITH_AGENT and handoff.waits_on(Kind.WORKER_UNAVAILABLE)
    return is_limited and handoff.messages.limits < MOST_LIMITS


def needs_no_owner(handoff: Handoff) -> bool:
    """Whether a move will deal with what it waits on, so that the owner is not called yet."""
    return handoff.unattended and any(may(handoff) for may in (_may_retry, _may_resolve, _may_nudge, _may_continue))


def _is_in_the_way(stall: Stall) -> bool:
    """It waits for the owner, and holds an agent or a place that other work could have."""
    handoff = stall.handoff
    if not handoff.holds_agent or handoff.is_loop or handoff.is_round or needs_no_owner(handoff):
        return False
    if handoff.waits_on(*_WAITS_AT_ITS_PROMPT):
        return stall.at_prompt and not handoff.mid_turn
    return handoff.window is not None and handoff.waits_on(*_WAITS_IN_ITS_WINDOW)


def _leaves_work_behind(stall: Stall) -> bool:
    """A pool's agent has a worktree of its own. Any other would start its next brief on these changes."""
    return not stall.handoff.window and not stall.tree_is_clean


def _may_ask_to_commit(stall: Stall) -> bool:
    return _leaves_work_behind(stall) and not stall.handoff.messages.sent_since_owner("commit")


# The first row that holds is the move.
TABLE: dict[Move, Callable[[Stall], bool]] = {
    Move.RETRY: lambda stall: _may_retry(stall.handoff),
    Move.CONFLICT: lambda stall: _may_resolve(stall.handoff),
    Move.NUDGE: lambda stall: _may_nudge(stall.handoff),
    Move.CONTINUE: lambda stall: _may_continue(stall.handoff) and stall.at_prompt,
    Move.COMMIT: lambda stall: _is_in_the_way(stall) and _may_ask_to_commit(stall),
    Move.PARK: lambda stall: _is_in_the_way(stall) and not _leaves_work_behind(stall),
}


def next_move(stall: Stall) -> Move | None:
    handoff = stall.handoff
    if not handoff.unattended or not handoff.written or handoff.in_flight:
        return None
    if handoff.follow_up and not handoff.messages.open_requests:
        return None
    return next((move for move, holds in TABLE.items() if holds(stall)), None)
