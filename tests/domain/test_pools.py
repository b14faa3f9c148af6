"""Which windows are closed, and when a start has failed."""

from bot.domain import pools
from bot.domain.agents import AgentState
from bot.domain.briefs.brief import branch_name
from bot.domain.errors import Kind, WaitKind
from bot.domain.handoffs.clocks import TurnTime
from bot.domain.handoffs.lifecycle import State
from tests.support.facts import (
    NOW,
    TASK,
    asking,
    attempt,
    brief,
    follow_up,
    handoff,
    reason,
    refused,
    sent,
    sighting,
    table,
    window,
)


def parked(at=0, **fields):
    defaults = {"attempts": [attempt(at=at, turn_ended_at=NOW, freed_agent=True)]}
    return asking(sent(State.ACCEPTED, window=window(), **defaults | fields))


@table(
    "title, branch",
    {
        "plain words": ("Add a --version flag", "handoff/1-add-a-version-flag"),
        "shell and git syntax": ("$(rm -rf ~); ../../x.lock @{-1}", "handoff/1-rm-rf-x-lock-1"),
        "accents": ("Prêt à café", "handoff/1-pret-a-cafe"),
        "no Latin letter": ("修复导出", "handoff/1"),
        "a long one": ("word " * 50, "handoff/1" + "-word" * 8),
    },
)
def test_a_branch_is_named_by_number_and_title(title, branch):
    assert branch_name(TASK, title) == branch


@table(
    "it, closes",
    {
        "it has ended": (sent(State.CANCELLED, window=window()), True),
        "it is completed, and may be sent back": (sent(State.COMPLETED, window=window()), False),
        "its agent is at its cap": (sent(window=window(), turn_time=TurnTime(is_over=True)), True),
        "it is parked": (parked(), False),
        "a hold came after its start": (refused(handoff(window=window()), WaitKind.ON_HOLD), True),
        "GitHub cannot be read for a moment": (refused(handoff(window=window()), Kind.GH_ERROR), False),
        "its agent exited before the brief": (refused(handoff(window=window()), Kind.AGENT_NOT_FOUND), True),
    },
)
def test_a_window_is_closed_when_it_is_no_longer_needed(it, closes):
    assert pools.is_no_longer_needed(it) is closes


def test_room_is_made_by_closing_the_oldest_that_lose_nothing():
    in_dialog, answered = parked(attempts=[attempt(at=1, freed_agent=True)]), parked(2, follow_ups=[follow_up()])
    older, newer, at_work = parked(3), parked(4), sent(window=window())
    waiting = [newer, in_dialog, at_work, older, answered]
    assert [pools.to_make_room(waiting, most) for most in (4, 3, 0)] == [[], [older], [older, newer]]


@table(
    "seen, seconds, result",
    {
        "a prompt that has settled": (sighting(), 6, True),
        "a prompt that a dialog may yet follow": (sighting(), 1, False),
        "a usage limit": (sighting(AgentState.LIMITED), 6, True),
        "a dialog": (sighting(AgentState.BLOCKED), 1, Kind.AGENT_BLOCKED),
        "no program yet": (reason(Kind.AGENT_NOT_FOUND), 1, False),
        "no program": (reason(Kind.AGENT_NOT_FOUND), 20, Kind.AGENT_NOT_FOUND),
        "a slow start": (sighting(AgentState.UNKNOWN), 20, False),
        "no prompt": (sighting(AgentState.UNKNOWN), 61, Kind.AGENT_NOT_FOUND),
        "a machine that is down": (reason(Kind.TIMEOUT), 600, False),
    },
)
def test_a_start_ends_with_a_prompt_or_a_reason(seen, seconds, result):
    found = pools.launch_result("builders", seen, seconds)
    assert getattr(found, "kind", found) == result


def test_an_agent_that_has_exited_is_not_waited_for():
    assert "code 2" in pools.launch_result("builders", reason(Kind.AGENT_NOT_FOUND), 0, exit_code=2).message


def test_a_worktree_stays_while_another_attempt_needs_it():
    same = brief(branch="handoff/1-fix")
    ended = sent(State.FAILED, of=same, window=window("closed"))
    retry = handoff(of=same, origin="label:10 after:1")
    assert pools.is_done_with_worktree(ended, [ended]) and not pools.is_done_with_worktree(ended, [ended, retry])
    assert pools.owns_branch(retry, [ended, retry]) and not pools.owns_branch(retry, [retry])
