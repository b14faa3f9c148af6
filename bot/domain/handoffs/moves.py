"""What Coordinator does by itself next, in one table. Every move is bounded."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto

from bot.domain.agents import AgentState, ModelFault
from bot.domain.errors import EndKind, Kind, WaitKind
from bot.domain.handoffs import completed_work, stacked_work, waiting
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.roles import SERVICE

MOST_LIMITS = 3
MOST_CONFLICTS = 2
RESUME_AFTER = (30, 120, 300, 600, 1200)  # seconds, after each passing fault of the model's service
RECEIPT_WINDOW = 300  # seconds after an attempt in which a turn that starts is taken to be its turn
_WAITS_AT_ITS_PROMPT = (WaitKind.QUESTION, WaitKind.NO_REPORT, WaitKind.WORKER_UNAVAILABLE, WaitKind.BASE_LOST)
_WAITS_IN_ITS_WINDOW = (WaitKind.MODEL_FAULT, WaitKind.CONTEXT_FULL, Kind.AGENT_BLOCKED)


class Move(StrEnum):
    """One thing that Coordinator can do with no word from an owner."""

    RESTACK = auto()  # ask for stacked work to be moved onto its base as that is now
    FIX_CHECKS = auto()  # send the names of the failed checks back
    REVIEW = auto()  # give the work to the rule's second agent
    PAUSE_POOL = auto()  # start no more agents whose model cannot be used
    NEW_SESSION = auto()  # end a session whose context is full, so that it is retried
    RETRY = auto()  # make a new handoff on the same branch
    CONFLICT = auto()  # ask for a conflict to be resolved
    NUDGE = auto()  # ask for a report
    CONTINUE = auto()  # tell it that its usage limit has lifted
    RESUME = auto()  # tell it to go on after a passing fault
    COMMIT = auto()  # ask for a clean working tree
    PARK = auto()  # give its agent, or its place, to other work


@dataclass(frozen=True)
class Situation:
    """A handoff, with what only a look at its machine or at the clock tells. The defaults favour every move."""

    handoff: Handoff
    at_prompt: bool = True  # its agent is idle
    tree_is_clean: bool = True  # or its agent has no checkout
    now: float = float("inf")


def _may_fix_checks(handoff: Handoff) -> bool:
    pull = completed_work.failing_pull(handoff)
    return pull is not None and completed_work.may_fix_checks(handoff, pull) and not pull.deciding_checks("pending")


def _is_review_due(handoff: Handoff) -> bool:
    """A reviewer that may merge waits for what is beneath stacked work, or it would merge into the wrong branch."""
    outlook = handoff.work.outlook
    if not outlook or (outlook.reviewer_may_merge and handoff.merge_after):
        return False
    return outlook.review_is_due and completed_work.is_sound(handoff)


def _has_fault(handoff: Handoff, fault: ModelFault) -> bool:
    is_shown = handoff.look is not None and handoff.look.fault is fault and not handoff.follow_up
    return is_shown and handoff.waits_on(WaitKind.MODEL_FAULT, WaitKind.CONTEXT_FULL)


def _stops_its_pool(handoff: Handoff) -> bool:
    return _has_fault(handoff, ModelFault.LASTING) and handoff.window is not None and handoff.window.stage == "open"


def _has_a_retry_left(handoff: Handoff) -> bool:
    """Tell whether the label alone covers a first retry, and every message is known to have arrived."""
    arrived = bool(handoff.written) and all(attempt.receipt for attempt in handoff.written)
    is_plain = handoff.is_label_made and not handoff.draft.agent and not handoff.brief.loop
    is_first = handoff.source.retried_by != SERVICE and not handoff.retry_was_refused
    return handoff.terms.unattended and arrived and is_plain and is_first


def _may_retry(handoff: Handoff) -> bool:
    return handoff.waits_on(EndKind.SESSION_LOST) and not handoff.dismissed and _has_a_retry_left(handoff)


def _may_begin_anew(handoff: Handoff) -> bool:
    return _has_fault(handoff, ModelFault.FULL_CONTEXT) and _has_a_retry_left(handoff)


def _may_resolve(handoff: Handoff) -> bool:
    conflicting = {pull.head for pull in completed_work.pulls_to_update(handoff)}
    is_new = handoff.waits_on(WaitKind.MERGE_CONFLICT) and not conflicting <= set(handoff.work.reworked_heads)
    has_tries = handoff.messages.count("conflict") < MOST_CONFLICTS
    return handoff.terms.unattended and is_new and has_tries and not handoff.is_loop


def _may_nudge(handoff: Handoff) -> bool:
    is_silent = handoff.waits_on(WaitKind.NO_REPORT)
    return handoff.terms.unattended and is_silent and not handoff.messages.count_since_owner("nudge")


def _may_continue(handoff: Handoff) -> bool:
    is_limited = handoff.state in WITH_AGENT and handoff.waits_on(WaitKind.WORKER_UNAVAILABLE)
    return handoff.terms.unattended and is_limited and handoff.messages.limits < MOST_LIMITS


def _resumes_at(handoff: Handoff) -> float | None:
    tries = handoff.messages.count_since_owner("resume")
    attempt = handoff.last_attempt
    if not handoff.terms.unattended or not _has_fault(handoff, ModelFault.PASSING) or tries >= len(RESUME_AFTER):
        return None
    return attempt.turn_ended_at + RESUME_AFTER[tries] if attempt and attempt.turn_ended_at else None


def needs_no_owner(handoff: Handoff) -> bool:
    """Tell whether a move will deal with what it waits on, so that the owner is not called yet."""
    will_resume = _resumes_at(handoff) is not None or (handoff.terms.unattended and _stops_its_pool(handoff))
    will_restack = handoff.waits_on(WaitKind.BASE_CHANGED) and stacked_work.may_restack(handoff)
    return (
        will_resume
        or will_restack
        or any(may(handoff) for may in (_may_retry, _may_begin_anew, _may_resolve, _may_nudge, _may_continue))
    )


def _parks_at(handoff: Handoff) -> float | None:
    """Give the time at which a pool's agent loses its place for want of a receipt, which may yet come late."""
    attempt = handoff.last_attempt
    return attempt.at + RECEIPT_WINDOW if attempt and handoff.window and waiting.doubt(handoff) else None


def _is_in_the_way(situation: Situation) -> bool:
    """Tell whether it waits for the owner, and holds an agent or a place that other work could have."""
    handoff = situation.handoff
    is_candidate = handoff.terms.unattended and handoff.holds_agent and not handoff.is_loop and not handoff.is_round
    if not is_candidate or needs_no_owner(handoff):
        return False
    if handoff.open_permission_requests:
        return handoff.window is not None
    if handoff.look and handoff.look.state is AgentState.WORKING and handoff.mid_turn:
        return False
    if (parks_at := _parks_at(handoff)) is not None:
        return situation.now >= parks_at
    found = waiting.obstacle(handoff)
    if handoff.window and found and found.kind in _WAITS_IN_ITS_WINDOW:
        return True
    return handoff.waits_on(*_WAITS_AT_ITS_PROMPT) and situation.at_prompt and not handoff.mid_turn


def _leaves_work_behind(situation: Situation) -> bool:
    """Tell whether its agent would start the next brief on these changes. A pool's has a worktree of its own."""
    return not situation.handoff.window and not situation.tree_is_clean


def _may_ask_to_commit(situation: Situation) -> bool:
    return _leaves_work_behind(situation) and not situation.handoff.messages.count_since_owner("commit")


def _is_time_to_resume(situation: Situation) -> bool:
    resumes_at = _resumes_at(situation.handoff)
    return resumes_at is not None and situation.now >= resumes_at


# The first row that holds is the move.
TABLE: dict[Move, Callable[[Situation], bool]] = {
    Move.RESTACK: lambda it: stacked_work.may_restack(it.handoff),
    Move.FIX_CHECKS: lambda it: _may_fix_checks(it.handoff),
    Move.REVIEW: lambda it: _is_review_due(it.handoff),
    Move.PAUSE_POOL: lambda it: _stops_its_pool(it.handoff),
    Move.NEW_SESSION: lambda it: _may_begin_anew(it.handoff),
    Move.RETRY: lambda it: _may_retry(it.handoff),
    Move.CONFLICT: lambda it: _may_resolve(it.handoff),
    Move.NUDGE: lambda it: _may_nudge(it.handoff),
    Move.CONTINUE: lambda it: _may_continue(it.handoff) and it.at_prompt,
    Move.RESUME: _is_time_to_resume,
    Move.COMMIT: lambda it: _is_in_the_way(it) and _may_ask_to_commit(it),
    Move.PARK: lambda it: _is_in_the_way(it) and not _leaves_work_behind(it),
}


def next_move(situation: Situation) -> Move | None:
    """Choose what Coordinator does now, if anything."""
    handoff = situation.handoff
    if handoff.in_flight or not (handoff.written or handoff.state is State.COMPLETED):
        return None
    if handoff.follow_up and not handoff.open_permission_requests:
        return None
    return next((move for move, holds in TABLE.items() if holds(situation)), None)


def next_move_at(handoff: Handoff) -> float | None:
    """Give the time for which a move waits, if one does."""
    return _resumes_at(handoff) or _parks_at(handoff)
