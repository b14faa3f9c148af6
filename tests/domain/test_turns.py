"""What one look at its agent means for a handoff that was sent."""

from bot.domain import turns
from bot.domain.agents import AgentState, ModelFault, Turn
from bot.domain.errors import Kind, WaitKind
from bot.domain.handoffs.lifecycle import State
from tests.support.facts import NOW, SENT_AT, attempt, follow_up, reason, says, sent, session, sighting, table, window

IDLE, WORKING = sighting(), sighting(AgentState.WORKING)
BLOCKED, LIMITED = sighting(AgentState.BLOCKED), sighting(AgentState.LIMITED)
OVERLOADED = sighting(AgentState.LIMITED, fault=ModelFault.PASSING)
UNREACHABLE = reason(Kind.TIMEOUT)


@table(
    "seen, kind",
    {
        "the same": (WORKING, None),
        "out of reach": (UNREACHABLE, None),
        "exited": (reason(Kind.AGENT_NOT_FOUND), Kind.AGENT_NOT_FOUND),
        "restarted": (sighting(session=session(process="101:2")), Kind.AGENT_RESTARTED),
    },
)
def test_a_session_is_gone_only_if_it_is_seen_to_be(seen, kind):
    says(turns.session_gone(sent(), seen), kind)


def stalled(**fields):
    return attempt("agent_prompt_stalled", **fields)


@table(
    "before, seen, turn, age, receipt, moved",
    {
        "still idle": (stalled(), IDLE, Turn(), 20, None, False),
        "a turn starts": (stalled(), WORKING, Turn(), 20, "state", True),
        "a turn starts much later": (stalled(), WORKING, Turn(), turns.RECEIPT_WINDOW, None, True),
        "a turn starts after a dialog": (stalled(moved=True), WORKING, Turn(), 20, None, True),
        "a turn starts after it was settled": (stalled(settled=True), WORKING, Turn(), 20, None, True),
        "a dialog": (stalled(), BLOCKED, Turn(), 20, None, True),
        "a limit after a paste": (stalled(), LIMITED, Turn(receipt="state"), 1, "state", True),
        "a limit, and maybe no paste": (attempt("unknown_delivery"), LIMITED, Turn(receipt="state"), 1, None, True),
        "that limit lifts": (attempt("unknown_delivery", moved=True), IDLE, Turn(receipt="state"), 60, None, True),
        "its transcript has it": (stalled(), IDLE, Turn(receipt="transcript"), 1, "transcript", False),
        "a change was counted": (stalled(state_change_seq=1), sighting(state_change_seq=3), Turn(), 20, None, True),
        "no count to compare with": (stalled(), sighting(state_change_seq=3), Turn(), 20, None, False),
    },
)
def test_only_the_first_turn_soon_after_an_attempt_is_its_receipt(before, seen, turn, age, receipt, moved):
    after = turns.after_look(sent(), before, seen, turn, SENT_AT + age)
    assert (after.receipt, after.moved) == (receipt, moved)


@table(
    "before, seen, turn, age, observed, ended",
    {
        "not yet begun": (attempt(), IDLE, Turn(), 1, False, False),
        "at work": (attempt(), WORKING, Turn(), 1, True, False),
        "at a dialog": (attempt(turn_observed=True), BLOCKED, Turn(), 60, True, False),
        "idle after work": (attempt(turn_observed=True), IDLE, Turn(), 1, True, True),
        "its records say so": (attempt(), IDLE, Turn(ended=True), 1, True, True),
        "too quick to be seen": (attempt(), IDLE, Turn(), turns.UNSEEN_TURN + 1, True, True),
        "a fault ends it": (attempt(turn_observed=True), OVERLOADED, Turn(), 60, True, True),
        "but not the fault of the turn before": (attempt(), OVERLOADED, Turn(), 1, False, False),
        "in doubt": (stalled(), IDLE, Turn(), 60, False, False),
        "settled with no receipt": (stalled(settled=True), IDLE, Turn(), 60, False, True),
    },
)
def test_a_turn_has_ended_when_the_agent_is_ready_after_it(before, seen, turn, age, observed, ended):
    after = turns.after_look(sent(), before, seen, turn, SENT_AT + age)
    assert (after.turn_observed, after.turn_ended_at) == (observed, SENT_AT + age if ended else None)


def rested(**fields):
    return attempt(turn_observed=True, turn_ended_at=NOW, **fields)


@table(
    "before, fields, seen, kind",
    {
        "at work": (attempt(), {}, WORKING, None),
        "a dialog": (attempt(), {}, BLOCKED, Kind.AGENT_BLOCKED),
        "a limit": (attempt(), {}, LIMITED, WaitKind.WORKER_UNAVAILABLE),
        "idle after a limit": (attempt(hit_limit=True), {}, IDLE, WaitKind.WORKER_UNAVAILABLE),
        "at work after a limit": (attempt(hit_limit=True), {}, WORKING, None),
        "a passing fault": (rested(), {}, OVERLOADED, WaitKind.MODEL_FAULT),
        "a full context": (rested(), {}, sighting(fault=ModelFault.FULL_CONTEXT), WaitKind.CONTEXT_FULL),
        "out of reach": (attempt(), {}, UNREACHABLE, WaitKind.UNOBSERVED),
        "silent": (rested(is_silent=True), {}, IDLE, WaitKind.NO_REPORT),
        "back at work": (rested(is_silent=True), {}, WORKING, None),
        "at other work": (rested(is_silent=True, freed_agent=True), {}, WORKING, WaitKind.NO_REPORT),
        "another's dialog": (rested(freed_agent=True), {}, BLOCKED, None),
        "a follow-up waits at the gate": (attempt(), {"follow_ups": [follow_up()]}, BLOCKED, None),
        "completed": (attempt(), {"state": State.COMPLETED}, BLOCKED, None),
    },
)
def test_sent_work_waits_on_what_its_agent_shows(before, fields, seen, kind):
    work = sent(attempts=[before], **fields)
    if seen is not UNREACHABLE:
        work.messages.attempts = [turns.after_look(work, work.last_attempt, seen, Turn(), NOW)]
    work.look = turns.look_from(work, seen)
    says(work.reason, kind)


def test_a_pools_agent_that_is_seen_at_work_has_its_turn_and_its_place_again():
    work = sent(window=window(), attempts=[rested(freed_agent=True)])
    work.messages.attempts = [turns.after_look(work, work.last_attempt, WORKING, Turn(), NOW)]
    assert work.mid_turn and work.takes_place


@table(
    "work, seen, renews",
    {
        "at work": (sent(State.ACCEPTED, expires_at=NOW + 100), WORKING, True),
        "just renewed": (sent(State.ACCEPTED, expires_at=NOW + 3590), WORKING, False),
        "idle": (sent(State.ACCEPTED, expires_at=NOW + 100), IDLE, False),
        "out of reach": (sent(State.ACCEPTED, expires_at=NOW + 100), UNREACHABLE, False),
        "at other work": (
            sent(State.ACCEPTED, expires_at=NOW + 100, attempts=[attempt(freed_agent=True)]),
            WORKING,
            False,
        ),
        "not accepted": (sent(expires_at=NOW + 100), WORKING, False),
    },
)
def test_being_seen_at_work_on_it_renews_the_lease(work, seen, renews):
    assert turns.renews_lease(work, seen, 3600, NOW) == renews


@table(
    "receipt, age, is_untouched, outcome",
    {
        "its hook saw it": ("hook", 1, False, "delivered"),
        "its transcript has it": ("transcript", 1, False, "delivered"),
        "it is at work, perhaps on something else": ("state", 1, False, "unknown_delivery"),
        "no record either way": (None, 600, False, "unknown_delivery"),
        "untouched, but a paste may be on its way": (None, 29, True, None),
        "untouched for long enough": (None, 30, True, "agent_blocked"),
    },
)
def test_an_attempt_that_a_crash_cut_short_is_settled_only_by_proof(receipt, age, is_untouched, outcome):
    found = turns.after_crash(Turn(receipt=receipt), age, is_untouched=is_untouched)
    assert (found and found.outcome) == outcome
