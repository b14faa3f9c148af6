"""What Coordinator does by itself next, and when it calls the owner instead."""

from bot.domain.agents import AgentState, ModelFault
from bot.domain.errors import EndKind
from bot.domain.handoffs import calls
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.moves import RECEIPT_WINDOW, RESUME_AFTER, Move, Situation, next_move
from bot.domain.handoffs.observations import Outlook
from tests.support.facts import (
    LOOP,
    NOW,
    SENT_AT,
    asking,
    asking_permission,
    attempt,
    brief,
    follow_up,
    pull,
    reason,
    seen,
    sent,
    session,
    table,
    window,
)

CONFLICTING, RED = pull(conflicts=True), pull([("tests", "failed")])


def resting(*typed, state=State.ACCEPTED, turn=(), **fields):
    """Its turn has ended, after these kinds of follow-up."""
    defaults = {"unattended": True, "attempts": [attempt(turn_ended_at=NOW, **dict(turn))]}
    return sent(state, follow_ups=[follow_up(kind, pending=False) for kind in typed], **defaults | fields)


def silent(*typed, **fields):
    return resting(*typed, turn={"is_silent": True}, **fields)


def limited(limits):
    return resting(turn={"hit_limit": True}, limits=limits)


def failed_by(fault, *typed, **fields):
    return seen(resting(*typed, **fields), AgentState.UNKNOWN, fault=fault)


def lost(**fields):
    return resting(state=State.FAILED, ending=reason(EndKind.SESSION_LOST), **fields)


def completed(made, *typed, **fields):
    return resting(*typed, state=State.COMPLETED, pulls=[made], **{"outlook": Outlook()} | fields)


def in_doubt():
    return resting(state=State.UNCERTAIN, window=window(), attempts=[attempt("agent_prompt_stalled")])


PASSING, FULL, LASTING = ModelFault.PASSING, ModelFault.FULL_CONTEXT, ModelFault.LASTING
ALL_TRIES = ["resume"] * len(RESUME_AFTER)
DIRTY, BUSY = {"tree_is_clean": False}, {"at_prompt": False}


@table(
    "work, outside, move, calls_owner",
    {
        "nothing is done unless the rule asks": (silent(unattended=False), {}, None, True),
        "a silent turn gets a nudge": (silent(), {}, Move.NUDGE, False),
        "a second silent turn is parked": (silent("nudge"), {}, Move.PARK, True),
        "an owner's reply earns a new nudge": (silent("nudge", "reply"), {}, Move.NUDGE, False),
        "a question is parked": (asking(resting()), {}, Move.PARK, True),
        "but not before its turn has ended": (asking(resting(attempts=[attempt()])), {}, None, True),
        "and only once": (asking(resting(turn={"freed_agent": True})), {}, None, True),
        "a dirty tree is asked to commit": (asking(resting()), DIRTY, Move.COMMIT, True),
        "and keeps its agent if it does not": (asking(resting("commit")), DIRTY, None, True),
        "a worktree may stay dirty": (asking(resting(window=window())), DIRTY, Move.PARK, True),
        "a limit is waited out": (limited(1), BUSY, None, False),
        "then the work continues": (limited(2), {}, Move.CONTINUE, False),
        "the third limit calls the owner": (limited(3), {}, Move.PARK, True),
        "a passing fault is waited out": (failed_by(PASSING), {"now": NOW + 29}, None, False),
        "then the agent is told to go on": (failed_by(PASSING), {"now": NOW + 30}, Move.RESUME, False),
        "the second time after longer": (failed_by(PASSING, "resume"), {"now": NOW + 119}, None, False),
        "and not for ever": (failed_by(PASSING, *ALL_TRIES), {}, None, True),
        "nor in a place that other work could have": (
            failed_by(PASSING, *ALL_TRIES, window=window()),
            {},
            Move.PARK,
            True,
        ),
        "nor unless the rule asks": (failed_by(PASSING, unattended=False), {}, None, True),
        "a full context gets a new session": (failed_by(FULL), {}, Move.NEW_SESSION, False),
        "but only one": (failed_by(FULL, retried_by="service"), {}, None, True),
        "no credit pauses a pool, which calls": (failed_by(LASTING, window=window()), {}, Move.PAUSE_POOL, False),
        "and calls for any other agent": (failed_by(LASTING), {}, None, True),
        "a permission request parks a pool's agent": (
            asking_permission(resting(window=window())),
            BUSY,
            Move.PARK,
            True,
        ),
        "but no other": (asking_permission(resting()), BUSY, None, True),
        "a dialog parks a pool's agent": (seen(resting(window=window()), AgentState.BLOCKED), BUSY, Move.PARK, True),
        "a place is kept for a late receipt": (in_doubt(), {"now": SENT_AT + 60}, None, True),
        "but not for long": (in_doubt(), {"now": SENT_AT + RECEIPT_WINDOW}, Move.PARK, True),
        "and never given up by an agent at work": (seen(in_doubt(), AgentState.WORKING), {}, None, True),
        "a loop is never parked": (asking(resting(of=brief(loop=LOOP))), {}, None, True),
        "a crash is retried": (lost(), {}, Move.RETRY, False),
        "a second crash is not": (lost(retried_by="service"), {}, None, True),
        "nor one after an unknown delivery": (lost(attempts=[attempt("unknown_delivery")]), {}, None, True),
        "nor one that was confirmed for its session": (lost(target=session()), {}, None, True),
        "nor one that the owner has given up": (lost(dismissed=True), {}, None, False),
        "nor an agent's own failure": (resting(state=State.FAILED, ending=reason(EndKind.FAILED)), {}, None, True),
        "a conflict goes back": (completed(CONFLICTING), {}, Move.CONFLICT, False),
        "so does a second": (completed(CONFLICTING, "conflict"), {}, Move.CONFLICT, False),
        "a third calls the owner": (completed(CONFLICTING, "conflict", "conflict"), {}, None, True),
        "and so does the same one again": (completed(CONFLICTING, reworked_heads=[CONFLICTING.head]), {}, None, True),
        "failed checks go back": (completed(RED, fix_ci=1, unattended=False), {}, Move.FIX_CHECKS, False),
        "once all have run": (completed(pull([("a", "failed"), ("b", "pending")]), fix_ci=1), {}, None, False),
        "as often as the rule says": (completed(RED, "ci", fix_ci=1), {}, None, True),
        "sound work gets its review": (completed(pull(), outlook=Outlook(review_is_due=True)), {}, Move.REVIEW, False),
        "and red work does not": (completed(RED, outlook=Outlook(review_is_due=True)), {}, None, True),
    },
)
def test_each_stall_has_one_bounded_move(work, outside, move, calls_owner):
    calls.update_request(work, NOW)
    assert (next_move(Situation(work, **outside)), work.needs_owner) == (move, calls_owner)
