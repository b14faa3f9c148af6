"""When the owner is called, and when each of a handoff's clocks runs."""

from bot.domain.agents import INBOX, AgentState, ModelFault
from bot.domain.errors import EndKind, Kind, WaitKind
from bot.domain.handoffs import calls, deadlines
from bot.domain.handoffs.calls import whom_to_mention
from bot.domain.handoffs.clocks import TurnTime
from bot.domain.handoffs.deadlines import PATIENCE
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.observations import Outlook
from bot.domain.handoffs.permissions import SILENCE
from tests.support.facts import (
    NOW,
    ROUND,
    asking,
    asking_permission,
    attempt,
    brief,
    follow_up,
    handoff,
    packet,
    pull,
    reason,
    refused,
    seen,
    sent,
    session,
    table,
    window,
)

CAP = 180 * 60


def saved(work, now=NOW):
    deadlines.update_clocks(work, now)
    calls.update_request(work, now)
    return work


def ended(state, kind, **fields):
    return sent(state, ending=reason(kind), **fields)


def resting(**fields):
    return sent(attempts=[attempt(turn_ended_at=NOW, **fields)])


def completed(*pulls, **fields):
    return sent(State.COMPLETED, pulls=list(pulls), **{"outlook": Outlook()} | fields)


@table(
    "work, request_kind, kind",
    {
        "at work": (sent(), None, None),
        "a busy agent": (refused(handoff(), WaitKind.AGENT_BUSY), None, None),
        "a hold": (refused(handoff(), WaitKind.ON_HOLD), None, None),
        "a held packet": (refused(handoff(of=brief(packet=packet("blocked"))), WaitKind.ON_HOLD), "stall", "on_hold"),
        "a blocked agent": (refused(handoff(), Kind.AGENT_BLOCKED), "stall", "agent_blocked"),
        "a bare draft": (refused(handoff(shown=False), Kind.AGENT_BLOCKED), None, None),
        "a draft": (refused(handoff(State.DRAFTED), Kind.NOT_CONFIRMED), "confirm", "not_confirmed"),
        "a limit before the send": (refused(handoff(), WaitKind.WORKER_UNAVAILABLE), None, None),
        "a limit during the work": (seen(sent(), AgentState.LIMITED), "stall", "worker_unavailable"),
        "a dialog": (seen(sent(), AgentState.BLOCKED), "stall", "agent_blocked"),
        "a fault": (seen(resting(), fault=ModelFault.PASSING), "stall", "model_fault"),
        "a silent turn": (resting(is_silent=True), "stall", "no_report"),
        "a doubt": (sent(attempts=[attempt("unknown_delivery")]), "stall", "unknown_delivery"),
        "the cap": (sent(turn_time=TurnTime(is_over=True)), "stall", "over_time"),
        "a question": (asking(sent()), "question", "question"),
        "a permission request": (
            asking_permission(seen(sent(), AgentState.BLOCKED)),
            "permission",
            "permission_request",
        ),
        "a green pull request": (completed(pull()), "review", "needs_merge"),
        "one that GitHub has yet to be asked about": (completed(pull(), outlook=None), None, None),
        "running checks": (completed(pull([("tests", "pending")])), None, None),
        "failed checks": (completed(pull([("tests", "failed")])), "stall", "checks_failing"),
        "failed checks that go back": (completed(pull([("tests", "failed")]), fix_ci=1), None, None),
        "a conflict": (completed(pull(conflicts=True)), "stall", "merge_conflict"),
        "work with no pull request": (completed(), "review", "unverified"),
        "rejected": (ended(State.REJECTED, EndKind.REJECTED), "stall", "rejected"),
        "a lost session": (ended(State.FAILED, EndKind.SESSION_LOST), "stall", "session_lost"),
        "expired": (ended(State.EXPIRED, EndKind.EXPIRED), "stall", "expired"),
        "expired, and dismissed": (ended(State.EXPIRED, EndKind.EXPIRED, dismissed=True), None, None),
        "a failed round": (ended(State.FAILED, EndKind.SESSION_LOST, of=brief(loop=ROUND)), None, None),
        "cancelled": (ended(State.CANCELLED, EndKind.CANCELLED), None, None),
        "superseded by an edit": (ended(State.SUPERSEDED, Kind.APPROVAL_STALE), "stall", "approval_stale"),
        "superseded by a new draft": (ended(State.SUPERSEDED, Kind.AGENT_RESTARTED), None, None),
    },
)
def test_the_owner_is_asked_at_once_only_to_act(work, request_kind, kind):
    requests = [(each.kind, each.reason.kind) for each in saved(work).open_requests]
    assert requests == ([(request_kind, kind)] if kind else [])


FETCHED = {"session": session(machine=INBOX), "attempts": [attempt(turn_ended_at=NOW)]}


@table(
    "work, after, kind",
    {
        "a hold": (refused(handoff(), WaitKind.ON_HOLD), PATIENCE, "on_hold"),
        "an agent that is busy with its owner's work": (
            refused(handoff(), WaitKind.AGENT_BUSY),
            PATIENCE,
            "agent_busy",
        ),
        "a queue that moves": (refused(handoff(), WaitKind.AGENT_BUSY, ends_by_itself=True), None, None),
        "a brief that never gets to the gate": (handoff(), PATIENCE, "no_progress"),
        "a limit with a reset time": (seen(sent(unattended=True), AgentState.LIMITED, limited_until="3pm"), None, None),
        "a limit with none": (seen(sent(unattended=True), AgentState.LIMITED), PATIENCE, "worker_unavailable"),
        "a machine out of reach": (seen(sent(), None), PATIENCE, "unobserved"),
        "a screen that cannot be read": (seen(sent(), AgentState.UNKNOWN), PATIENCE, "no_progress"),
        "work that was fetched and never accepted": (sent(**FETCHED), PATIENCE, "no_progress"),
        "checks that never finish": (completed(pull([("tests", "pending")])), PATIENCE, "no_progress"),
        "a verifier that never comes": (completed(of=brief(verifier="reviewer")), PATIENCE, "no_progress"),
        "a second agent's review": (completed(pull(), outlook=Outlook(is_in_review=True)), None, None),
        "a question, which has called": (asking(resting()), None, None),
    },
)
def test_every_other_wait_calls_after_an_hour_unless_it_ends_by_itself(work, after, kind):
    assert deadlines.due_at(saved(work)) == (after and NOW + after)
    if after:
        work.patience.is_spent = True
        assert [each.reason.kind for each in saved(work, NOW + after).open_requests] == [kind]
        assert deadlines.due_at(work) is None


@table(
    "work, due",
    {
        "a turn": (sent(), NOW + CAP),
        "a turn under a rule's own cap": (sent(max_minutes=10), NOW + 600),
        "a later turn of the same brief": (sent(turn_time=TurnTime(spent=60)), NOW + CAP - 60),
        "a turn with a shorter lease": (sent(expires_at=NOW + 1), NOW + 1),
        "an accepted fetch": (sent(State.ACCEPTED, **FETCHED), NOW + CAP),
        "a turn that goes on after its pull request": (completed(pull(), window=window()), NOW + CAP),
        "a hook that waits": (asking_permission(sent()), NOW + SILENCE),
        "an end": (ended(State.CANCELLED, EndKind.CANCELLED), None),
    },
)
def test_work_that_runs_has_a_deadline(work, due):
    assert deadlines.due_at(saved(work)) == due


@table(
    "work, stops",
    {
        "at work": (sent(), False),
        "at a limit": (seen(sent(), AgentState.LIMITED), True),
        "out of sight": (seen(sent(), None), True),
        "a question": (asking(sent()), True),
        "a follow-up is due": (sent(follow_ups=[follow_up()]), True),
        "in a queue": (refused(handoff(), WaitKind.AGENT_BUSY), True),
        "on hold": (refused(handoff(), WaitKind.ON_HOLD), False),
    },
)
def test_nothing_expires_while_it_is_queued_or_its_agent_cannot_work(work, stops):
    assert deadlines.countdown_stops(work) == stops


EXPIRED = ended(State.EXPIRED, EndKind.EXPIRED)


@table(
    "old, later, can_be_retried, stands",
    {
        "an end, and nothing since": (EXPIRED, [], True, True),
        "an end on a closed item": (EXPIRED, [], False, False),
        "an end, then a new handoff": (EXPIRED, [handoff(created_at=NOW)], True, False),
        "an end, then a bare draft": (EXPIRED, [handoff(created_at=NOW, shown=False)], True, True),
        "a question, then a new handoff": (asking(sent()), [handoff(created_at=NOW)], True, True),
    },
)
def test_a_new_handoff_answers_the_call_about_an_ended_one(old, later, can_be_retried, stands):
    assert calls.is_current(old, [old, *later], can_be_retried=can_be_retried) == stands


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


def test_a_request_lasts_as_long_as_its_cause_and_a_new_turn_calls_anew():
    work = saved(resting(is_silent=True))
    [first] = saved(work, NOW + 1).open_requests
    work.messages.attempts.append(attempt(message_id="reply-1", turn_ended_at=NOW, is_silent=True))
    [second] = saved(work, NOW + 2).open_requests
    assert (first.at, first.resolution.outcome) == (NOW, "lapsed")
    assert first.id != second.id and first.call != second.call
