"""What the gate's "no" does to a handoff."""

import pytest

from bot.domain.authorization import effects
from bot.domain.authorization.gate import gate
from bot.domain.authorization.request import FROM_QUEUE, SendRequest
from bot.domain.errors import RETRYABLE, Kind, WaitKind
from bot.domain.handoffs.lifecycle import State
from tests.support.facts import (
    LABEL,
    ROUND,
    attempt,
    brief,
    candidate,
    confirmation,
    facts,
    follow_up,
    handoff,
    offer,
    sent,
    session,
    sighting,
    snapshot,
    table,
)

DIRECT, MISSING = SendRequest("direct"), Kind.AUTHORIZATION_MISSING


@pytest.mark.parametrize("kind", sorted(RETRYABLE | {Kind.DUPLICATE, Kind.AUDIT_CORRUPT}))
def test_what_can_pass_is_waited_for(kind):
    assert effects.effect(handoff(), kind, FROM_QUEUE) == "wait"


@table(
    "work, kind, asked, effect",
    {
        "no authority": (handoff(), MISSING, FROM_QUEUE, "cancel"),
        "no authority at a fetch": (handoff(), MISSING, SendRequest("fetch"), "cancel"),
        "too many actions": (handoff(), Kind.INVALID_INPUT, FROM_QUEUE, "cancel"),
        "its own merge": (handoff(), Kind.AUTHOR_MERGE, FROM_QUEUE, "cancel"),
        "an edit": (handoff(), Kind.APPROVAL_STALE, FROM_QUEUE, "supersede"),
        "an edit under the label's draft": (handoff(State.DRAFTED), Kind.APPROVAL_STALE, FROM_QUEUE, "supersede"),
        "an offer with no label yet": (offer(), MISSING, FROM_QUEUE, "wait"),
        "a confirmed offer with no label": (offer(State.QUEUED), MISSING, FROM_QUEUE, "cancel"),
        "a follow-up": (sent(follow_ups=[follow_up()]), MISSING, FROM_QUEUE, "wait"),
        "one that is being typed": (handoff(attempts=[attempt(None)]), MISSING, FROM_QUEUE, "wait"),
        "a caller's mistake": (handoff(), MISSING, DIRECT, "answer"),
        "a caller's mistake on a bare draft": (offer(shown=False), MISSING, DIRECT, "wait"),
        "a new session": (offer(), Kind.AGENT_RESTARTED, FROM_QUEUE, "redraft"),
        "a new conversation, found by a caller": (offer(), Kind.AGENT_CHANGED, DIRECT, "redraft"),
        "a new session, for a bare draft": (offer(shown=False), Kind.AGENT_RESTARTED, DIRECT, "supersede"),
        "a new session, for a round": (offer(of=brief(loop=ROUND)), Kind.AGENT_RESTARTED, FROM_QUEUE, "supersede"),
        "a new session, for a follow-up": (sent(follow_ups=[follow_up()]), Kind.AGENT_RESTARTED, FROM_QUEUE, "wait"),
    },
)
def test_only_what_can_never_be_sent_is_ended(work, kind, asked, effect):
    assert effects.effect(work, kind, asked) == effect


@table(
    "reading, work, kind",
    {
        "a confirmation": (snapshot(), offer(), Kind.AGENT_RESTARTED),
        "a hold": (snapshot(labels=[LABEL, "blocked"]), offer(approval=confirmation()), Kind.AGENT_RESTARTED),
        "no label": (snapshot(labels=[]), offer(), MISSING),
        "a follow-up's hold": (snapshot(labels=[LABEL, "blocked"]), sent(follow_ups=[follow_up()]), WaitKind.ON_HOLD),
    },
)
def test_a_draft_whose_session_is_gone_waits_for_nothing_else(reading, work, kind):
    restarted = candidate(sighting=sighting(session=session(process="101:2")))
    assert effects.main_reason(work, gate(facts(reading, work, candidates=[restarted]))).kind == kind


@table(
    "given, seconds",
    {
        "GitHub is behind": (facts(snapshot(events=[])), 1),
        "the agent is starting": (facts(candidates=[candidate(age=2)]), 3 + effects.SOON),
        "a hold": (facts(snapshot(labels=[LABEL, "blocked"])), None),
        "no agent": (facts(candidates=[]), None),
    },
)
def test_it_is_tried_again_by_the_clock_only_where_no_event_will_come(given, seconds):
    decision = gate(given)
    assert effects.try_again_in(decision, decision.reason) == seconds


@pytest.mark.parametrize(("unsigned", "expected"), [(False, "unconfirm"), (True, "wait")])
def test_a_brief_that_only_lacks_a_signature_stays_queued(unsigned, expected):
    assert effects.effect(handoff(), Kind.NOT_CONFIRMED, FROM_QUEUE, unsigned=unsigned) == expected
