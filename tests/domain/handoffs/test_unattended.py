"""What `unattended` does about each stall, and when it calls the owner instead."""

from bot.domain.errors import Kind
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.owner_alerts import needs_owner
from bot.domain.handoffs.unattended import Move, Stall, next_move
from bot.domain.handoffs.window import Window
from tests.support.facts import LOOP, NOW, attempt, brief, follow_up, pull, reason, sent, session, table

WINDOW = Window(pool="builders", name="app-1-abcd", machine="local", stage="open", since=0)
CONFLICTING = pull(conflicts=True)


def stalled(kind, *typed, state=State.ACCEPTED, **fields):
    """Its turn has ended, after these kinds of follow-up."""
    messages = [follow_up(each).model_copy(update={"pending": False}) for each in typed]
    defaults = {"unattended": True, "attempts": [attempt(turn_ended_at=NOW)], "follow_ups": messages}
    return sent(state, reason=reason(kind), **defaults | fields)


def lost(**fields):
    return stalled(Kind.SESSION_LOST, state=State.FAILED, **fields)


def conflict(*typed, **fields):
    return stalled(Kind.MERGE_CONFLICT, *typed, state=State.COMPLETED, pulls=[CONFLICTING], **fields)


@table(
    "stall, move, calls_owner",
    {
        "nothing is done unless the rule asks": (Stall(stalled(Kind.NO_REPORT, unattended=False)), None, True),
        "a silent turn gets a nudge": (Stall(stalled(Kind.NO_REPORT)), Move.NUDGE, False),
        "a second silent turn is parked": (Stall(stalled(Kind.NO_REPORT, "nudge")), Move.PARK, True),
        "an owner's reply earns a new nudge": (Stall(stalled(Kind.NO_REPORT, "nudge", "reply")), Move.NUDGE, False),
        "a question is parked": (Stall(stalled(Kind.QUESTION)), Move.PARK, True),
        "but not before its turn has ended": (Stall(stalled(Kind.QUESTION, attempts=[attempt()])), None, True),
        "and only once": (Stall(stalled(Kind.QUESTION, released=True)), None, True),
        "a dirty tree is asked to commit": (Stall(stalled(Kind.QUESTION), tree_is_clean=False), Move.COMMIT, True),
        "and keeps its agent if it does not": (
            Stall(stalled(Kind.QUESTION, "commit"), tree_is_clean=False),
            None,
            True,
        ),
        "a worktree may stay dirty": (
            Stall(stalled(Kind.QUESTION, window=WINDOW), tree_is_clean=False),
            Move.PARK,
            True,
        ),
        "a limit is waited out": (Stall(stalled(Kind.WORKER_UNAVAILABLE, limits=1), at_prompt=False), None, False),
        "then the work continues": (Stall(stalled(Kind.WORKER_UNAVAILABLE, limits=2)), Move.CONTINUE, False),
        "the third limit calls the owner": (Stall(stalled(Kind.WORKER_UNAVAILABLE, limits=3)), Move.PARK, True),
        "a permission request parks a pool's agent": (
            Stall(stalled(Kind.PERMISSION_REQUEST, window=WINDOW), False),
            Move.PARK,
            True,
        ),
        "but no other": (Stall(stalled(Kind.PERMISSION_REQUEST), at_prompt=False), None, True),
        "a dialog parks a pool's agent": (Stall(stalled(Kind.AGENT_BLOCKED, window=WINDOW), False), Move.PARK, True),
        "a loop is never parked": (Stall(stalled(Kind.QUESTION, of=brief(loop=LOOP))), None, True),
        "a crash is retried": (Stall(lost()), Move.RETRY, False),
        "a second crash is not": (Stall(lost(retried_by="service")), None, True),
        "nor one after an unknown delivery": (Stall(lost(attempts=[attempt("unknown_delivery")])), None, True),
        "nor one that was confirmed for its session": (Stall(lost(target=session())), None, True),
        "nor one that the owner has given up": (Stall(lost(dismissed=True)), None, False),
        "nor an agent's own failure": (Stall(stalled(Kind.FAILED, state=State.FAILED)), None, True),
        "a conflict goes back": (Stall(conflict()), Move.CONFLICT, False),
        "so does a second": (Stall(conflict("conflict")), Move.CONFLICT, False),
        "a third calls the owner": (Stall(conflict("conflict", "conflict")), None, True),
        "and so does the same one again": (Stall(conflict("conflict", reworked_heads=[CONFLICTING.head])), None, True),
    },
)
def test_each_stall_has_one_bounded_move(stall, move, calls_owner):
    assert (next_move(stall), needs_owner(stall.handoff)) == (move, calls_owner)
