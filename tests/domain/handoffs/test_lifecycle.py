"""Which step leads where, and who may take it."""

from itertools import pairwise

import pytest

from bot.domain.errors import EndKind, Kind, Refusal
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.lifecycle import ENDED, STEPS, State
from bot.domain.roles import Caller
from tests.support.facts import REVIEW, ROUND, approval, attempt, brief, follow_up, handoff, offer, reason, sent, table

PARTIES = ("owner", "target", "verifier", "sender")
MAY = {
    "drafted": {"owner": "confirm reply waive cancel", "target": "cancel", "sender": "cancel"},
    "queued": {"owner": "reply waive cancel", "target": "cancel", "sender": "cancel"},
    "sent": {"owner": "accept reject ask reply cancel", "target": "accept reject ask cancel", "sender": "cancel"},
    "uncertain": {"owner": "accept reject reply cancel", "target": "accept reject cancel", "sender": "cancel"},
    "accepted": {
        "owner": "heartbeat ask reply complete fail cancel",
        "target": "heartbeat ask complete fail cancel",
        "sender": "cancel",
    },
    "completed": {"owner": "reply revise verify cancel", "target": "cancel", "verifier": "verify", "sender": "cancel"},
}


@pytest.mark.parametrize("state", State)
def test_each_party_has_its_own_steps_and_only_an_owner_acts_on_an_end(state):
    expected = MAY.get(state, {"owner": "retry"})
    assert {party: " ".join(steps) for party in PARTIES if (steps := lifecycle.possible(state, {party}))} == expected
    assert lifecycle.possible(state, set()) == []


@table(
    "steps, states",
    {
        "done": (
            "confirm deliver accept heartbeat complete verify",
            "queued sent accepted accepted completed verified",
        ),
        "reworked": ("queue deliver evidence revise complete", "queued sent completed accepted completed"),
        "a late receipt": ("queue doubt deliver", "queued uncertain sent"),
        "accepted in doubt": ("queue doubt accept", "queued uncertain accepted"),
        "nothing was typed": ("queue unqueue", "queued drafted"),
        "rejected": ("queue deliver reject", "queued sent rejected"),
        "given up": ("queue deliver accept fail", "queued sent accepted failed"),
        "lost, then late evidence": ("queue deliver lose evidence", "queued sent failed completed"),
        "expired, then late evidence": ("queue deliver expire evidence", "queued sent expired completed"),
        "a loop": ("queue start_loop evidence", "queued accepted completed"),
        "cancelled": ("cancel retry", "cancelled cancelled"),
        "superseded": ("supersede", "superseded"),
    },
)
def test_each_step_leads_to_its_state(steps, states):
    state = State.DRAFTED
    assert [state := lifecycle.after(state, step) for step in steps.split()] == states.split()


def test_only_late_evidence_leads_out_of_an_end():
    ways_out = {
        (state, name)
        for state in ENDED
        for name, step in STEPS.items()
        if state in step.starts and lifecycle.after(state, name) is not state
    }
    assert ways_out == {(State.EXPIRED, "evidence"), (State.FAILED, "evidence")}


def test_only_verifying_completed_work_leads_to_verified():
    assert {name: set(step.starts) for name, step in STEPS.items() if step.ends is State.VERIFIED} == {
        "verify": {State.COMPLETED}
    }


def test_the_service_cannot_take_a_step_out_of_order_either():
    with pytest.raises(Refusal, match="cancelled cannot take the step `deliver`"):
        lifecycle.after(State.CANCELLED, "deliver")


@table(
    "state, step, parties, kind, words",
    {
        "too early": (State.SENT, "complete", {"target"}, Kind.INVALID_STATE, "is sent"),
        "twice": (State.ACCEPTED, "accept", {"target"}, Kind.INVALID_STATE, "is accepted"),
        "after a cancel": (State.CANCELLED, "heartbeat", {"target"}, Kind.INVALID_STATE, "is cancelled"),
        "another's": (State.SENT, "accept", {"sender"}, Kind.FORBIDDEN, "Only the agent that it was sent to or an"),
        "the service's": (State.QUEUED, "deliver", {"owner"}, Kind.FORBIDDEN, "may deliver"),
        "a bystander verifies": (State.COMPLETED, "verify", set(), Kind.FORBIDDEN, "Only its verifier or an owner"),
        "the implementer verifies": (State.COMPLETED, "verify", {"target"}, Kind.FORBIDDEN, "its own work"),
        "the implementer is the verifier": (State.COMPLETED, "verify", {"target", "verifier"}, Kind.FORBIDDEN, "own"),
    },
)
def test_a_refused_step_says_why_and_what_is_allowed(state, step, parties, kind, words):
    with pytest.raises(Refusal, match=words) as refused:
        lifecycle.require("abc", state, step, parties)
    assert (refused.value.kind, refused.value.details["allowed_next"]) == (kind, lifecycle.possible(state, parties))


def agent(name):
    return Caller(f"{name}-token", "agent", name)


@table(
    "work, caller, parties",
    {
        "an owner": (sent(), Caller("laptop", "owner"), {"owner"}),
        "its agent": (sent(), agent("builder"), {"target"}),
        "its agent, before the gate": (offer(), agent("builder"), set()),
        "another agent": (sent(), agent("reviewer"), set()),
        "the coordinator": (sent(), Caller("planner", "coordinator"), set()),
        "its sender": (sent(sender="planner"), Caller("planner", "coordinator"), {"sender", "verifier"}),
        "its named verifier": (sent(of=brief(verifier="reviewer")), agent("reviewer"), {"verifier"}),
        "its sender, with a named verifier": (sent(of=brief(verifier="x"), sender="agent:y"), agent("y"), {"sender"}),
    },
)
def test_a_callers_part_in_a_handoff(work, caller, parties):
    assert work.parties(caller) == parties


@table(
    "work, completes",
    {
        "sent": (sent(), True),
        "expired": (sent(State.EXPIRED), True),
        "its session lost": (sent(State.FAILED, ending=reason(EndKind.SESSION_LOST)), True),
        "given up by its agent": (sent(State.FAILED, ending=reason(EndKind.FAILED)), False),
        "rejected": (sent(State.REJECTED), False),
        "cancelled": (sent(State.CANCELLED), False),
        "expired before it was sent": (handoff(State.EXPIRED), False),
        "a review": (sent(of=brief(review=REVIEW)), False),
    },
)
def test_late_evidence_completes_only_what_lapsed(work, completes):
    assert work.awaits_evidence == completes


@table(
    "work, holds",
    {
        "queued": (handoff(), False),
        "being typed": (handoff(attempts=[attempt(None)]), True),
        "sent": (sent(), True),
        "in doubt": (sent(State.UNCERTAIN), True),
        "released at the end of its turn": (sent(attempts=[attempt(freed_agent=True)]), False),
        "completed": (sent(State.COMPLETED), False),
        "failed": (sent(State.FAILED), False),
    },
)
def test_a_handoff_holds_its_agent_until_it_is_completed(work, holds):
    assert work.holds_agent == holds


def test_a_queue_goes_by_work_begun_then_priority_then_label_time():
    late = approval(labeled_at=approval().labeled_at + 1)
    queue = [
        sent(of=brief(priority="low"), follow_ups=[follow_up()]),
        handoff(of=brief(priority="low", loop=ROUND), approval=late),
        handoff(of=brief(priority="urgent"), approval=late),
        handoff(of=brief(priority="high")),
        handoff(),
        handoff(approval=approval(event_id=11)),
        handoff(approval=late),
        handoff(of=brief(priority="low")),
    ]
    assert all(first.rank < second.rank for first, second in pairwise(queue))
