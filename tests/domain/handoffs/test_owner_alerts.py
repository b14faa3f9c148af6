"""When the owner is called, and when an agent's time runs."""

import pytest

from bot.domain.errors import Kind
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.owner_alerts import PATIENCE, clock_stops, due_at, needs_owner, open_alerts, whom_to_mention
from tests.support.facts import NOW, ROUND, attempt, brief, follow_up, handoff, packet, reason, sent, table

CALLS_AT_ONCE = [
    Kind.AGENT_BLOCKED,
    Kind.AGENT_PROMPT_STALLED,
    Kind.AUDIT_CORRUPT,
    Kind.BOUNDARY_VIOLATION,
    Kind.CHECKS_FAILING,
    Kind.DUPLICATE,
    Kind.NEEDS_MERGE,
    Kind.NO_REPORT,
    Kind.QUESTION,
    Kind.REVIEW_FAILED,
    Kind.UNKNOWN_DELIVERY,
]


def waiting(kind, **fields):
    return handoff(reason=reason(kind), since=NOW, **fields)


def under_way(kind, state=State.SENT, **fields):
    return sent(state, reason=reason(kind), since=NOW, **fields)


@pytest.mark.parametrize("kind", CALLS_AT_ONCE)
def test_what_only_the_owner_can_end_calls_at_once_and_stops_the_clock(kind):
    assert needs_owner(under_way(kind)) and clock_stops(under_way(kind))


@table(
    "work, calls",
    {
        "no reason": (sent(), False),
        "a busy agent": (waiting(Kind.AGENT_BUSY), False),
        "a hold": (waiting(Kind.ON_HOLD), False),
        "a hold of over an hour": (waiting(Kind.ON_HOLD, overdue=True), True),
        "an hour behind the item's other handoff": (waiting(Kind.ITEM_BUSY, overdue=True), False),
        "an hour at a limit before the send": (waiting(Kind.WORKER_UNAVAILABLE, overdue=True), False),
        "a held packet": (waiting(Kind.ON_HOLD, of=brief(packet=packet("blocked"))), True),
        "a blocked agent": (waiting(Kind.AGENT_BLOCKED), True),
        "a limit before the send": (waiting(Kind.WORKER_UNAVAILABLE), False),
        "a limit during the work": (under_way(Kind.WORKER_UNAVAILABLE), True),
        "a bare draft": (waiting(Kind.AGENT_BLOCKED, shown=False), False),
        "rejected": (under_way(Kind.REJECTED, State.REJECTED), True),
        "a lost session": (under_way(Kind.SESSION_LOST, State.FAILED), True),
        "expired": (under_way(Kind.EXPIRED, State.EXPIRED), True),
        "expired, and dismissed": (under_way(Kind.EXPIRED, State.EXPIRED, dismissed=True), False),
        "a failed round": (under_way(Kind.SESSION_LOST, State.FAILED, of=brief(loop=ROUND)), False),
        "cancelled": (under_way(Kind.CANCELLED, State.CANCELLED), False),
        "superseded by an edit": (waiting(Kind.APPROVAL_STALE, state=State.SUPERSEDED), True),
        "superseded by a new draft": (waiting(Kind.AGENT_RESTARTED, state=State.SUPERSEDED), False),
    },
)
def test_the_owner_is_called_only_to_act(work, calls):
    assert needs_owner(work) == calls


@table(
    "work, stops",
    {
        "at work": (sent(), False),
        "at a limit": (under_way(Kind.WORKER_UNAVAILABLE), True),
        "out of sight": (under_way(Kind.UNOBSERVED), True),
        "a follow-up is due": (sent(follow_ups=[follow_up()]), True),
        "not yet sent": (waiting(Kind.AGENT_BLOCKED), False),
    },
)
def test_an_agents_time_does_not_run_while_it_cannot_work(work, stops):
    assert clock_stops(work) == stops


@table(
    "work, due",
    {
        "no lease": (sent(), None),
        "a lease": (sent(expires_at=NOW), NOW),
        "a paused lease": (sent(expires_at=NOW, paused_at=NOW - 1), None),
        "a hold": (waiting(Kind.ON_HOLD), NOW + PATIENCE),
        "a hold, and a sooner expiry": (waiting(Kind.ON_HOLD, expires_at=NOW + 1), NOW + 1),
        "a hold that has had its call": (waiting(Kind.ON_HOLD, overdue=True), None),
        "the queue": (waiting(Kind.AGENT_BUSY), None),
        "a confirmation": (waiting(Kind.NOT_CONFIRMED), None),
        "a dry run": (waiting(Kind.DRY_RUN), None),
        "an end": (under_way(Kind.CANCELLED, State.CANCELLED), None),
    },
)
def test_time_alone_brings_an_expiry_or_a_call_after_an_hour_on_anything_but_the_queue(work, due):
    assert due_at(work) == due


@table(
    "old, later, stands",
    {
        "an end, and nothing since": (under_way(Kind.EXPIRED, State.EXPIRED), [], True),
        "an end, then a new handoff": (under_way(Kind.EXPIRED, State.EXPIRED), [handoff(created_at=NOW)], False),
        "an end, then a bare draft": (
            under_way(Kind.EXPIRED, State.EXPIRED),
            [handoff(created_at=NOW, shown=False)],
            True,
        ),
        "a question, then a new handoff": (under_way(Kind.QUESTION), [handoff(created_at=NOW)], True),
    },
)
def test_a_new_handoff_answers_the_call_about_an_ended_one(old, later, stands):
    assert [alert.handoff for alert in open_alerts([old, *later])] == [old] * stands


def test_a_closed_item_calls_nobody_about_what_has_ended():
    assert open_alerts([under_way(Kind.EXPIRED, State.EXPIRED)], item_is_open=False) == []


@table(
    "last, known_as, lists, mentioned",
    {
        "an approver": ("Bo", [], [["al", "bo"]], "Bo"),
        "one who was removed": ("bo", ["bo"], [["al"]], "al"),
        "one who was renamed": ("bob", ["bo"], [["al", "bo"]], "bob"),
        "one of a team": ("bo", [], [["al", "team:acme/leads"]], "bo"),
        "nobody yet, under a narrower rule": (None, [], [["al", "cy"], ["cy"]], "cy"),
        "nobody yet, and only a team": (None, [], [["team:acme/leads"]], None),
    },
)
def test_only_someone_who_may_still_act_is_mentioned(last, known_as, lists, mentioned):
    assert whom_to_mention(last, known_as, lists) == mentioned


def test_a_call_is_made_anew_for_each_cause_message_and_question():
    calls = [
        under_way(Kind.QUESTION),
        under_way(Kind.NO_REPORT),
        under_way(Kind.QUESTION, questions=["Which?"]),
        under_way(Kind.QUESTION, attempts=[attempt(), attempt(message_id="reply-1")]),
    ]
    assert len({alert.key for alert in open_alerts(calls * 2)}) == len(calls)
