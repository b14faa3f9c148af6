"""A pool's work across a restart of its multiplexer or its machine. Git and the windows are in memory."""

import pytest

from bot.domain.errors import Kind, Refusal
from bot.flows.background import restarts
from bot.flows.pools.absences import CALL_AFTER
from bot.sandbox.stage import OWNER

pytestmark = pytest.mark.long


def start_pool(world, *, unattended=True, **table):
    world.pool(github="octo-builder", **table)
    world.rule["unattended"] = unattended
    world.start()


def mentions(world, *refs):
    world.settle()
    return [body for ref in refs for body in world.comments(ref) if body.startswith(f"@{OWNER}")]


def restart(world):
    world.run(1)  # in which the agent's conversation is seen
    world.windows.stop_multiplexer()
    world.run(2)
    world.windows.faults.clear()


def test_a_turn_that_is_cut_off_goes_on_in_its_conversation_a_few_times(world, monkeypatch):
    monkeypatch.setattr(restarts, "MOST_REOPENINGS", 2)
    start_pool(world)
    ref, handoff_id = world.sent()
    agent = world.agent_of(ref)
    for count in (1, 2):
        restart(world)
        world.until(lambda count=count: len(agent.messages()) == 1 + count)
    assert "was cut off" in agent.messages()[-1] and agent.resumed[1:] == [agent.conversation] * 2
    assert (world.status(ref)["handoff_id"], mentions(world, ref)) == (handoff_id, [])
    restart(world)
    assert "closed from outside" in world.wait_for(handoff_id, "failed")["reason"]["message"]


def test_without_unattended_nothing_is_typed_and_the_owner_is_called(world):
    start_pool(world, unattended=False)
    ref, _ = world.sent()
    agent = world.agent_of(ref)
    restart(world)
    world.wait_for(ref, "failed", "session_lost")
    assert (len(agent.messages()), len(mentions(world, ref))) == (1, 1)


def test_a_question_outlives_a_restart_and_a_permission_request_does_not(world):
    start_pool(world, size=2)
    (asking, _), (blocked, _) = world.sent("One"), world.sent("Two")
    first, second = world.agent_of(asking), world.agent_of(blocked)
    world.ok("ask", id=asking, by=first.name, text="Which one?")
    world.ok("permission", by=second.name, key="1", tool="Bash", text="make deploy")
    restart(world)
    world.until(lambda: len(second.messages()) == 2)
    assert (world.status(asking)["reason"]["kind"], first.is_open) == ("question", False)
    assert not world.status(blocked).get("permission_requests")
    world.github.comment(asking, "The short one.")
    world.until(lambda: "The short one." in first.messages()[-1])


def test_a_restart_under_an_agent_that_is_starting_pauses_nothing(world):
    start_pool(world)

    def lose_window(agent):
        agent.is_open, world.windows.at_launch = False, lambda agent: None

    world.windows.at_launch = lose_window
    ref, _ = world.sent()
    assert (len(world.agent_of(ref).messages()), world.audit(step="pause_pool")) == (1, [])


@pytest.mark.parametrize("also_fail", [(), ("close", "worktree")], ids=["its multiplexer", "its whole machine"])
def test_what_stays_away_calls_once_and_then_all_work_goes_on_by_itself(world, also_fail):
    world.pool("helpers", github="octo-builder", size=1)
    start_pool(world, size=2)
    world.windows.stop_multiplexer(*also_fail)
    refs = [world.labelled(title) for title in "ABCD"]
    world.run(CALL_AFTER - 30)
    assert not mentions(world, *refs)
    world.run(4000)
    [call] = mentions(world, *refs)
    assert "No server is running." in call and "goes on by itself" in call
    assert all("No server is running." in world.status(ref)["reason"]["message"] for ref in refs)
    world.windows.faults.clear()
    world.until(lambda: [len(agent.messages()) for agent in world.windows.open_agents()] == [1, 1, 1])
    assert not world.ok("report")["needs_owner"]
    assert sorted(world.status(ref)["state"] for ref in refs) == ["queued", "sent", "sent", "sent"]


def test_what_the_multiplexer_revives_is_closed_on_the_record(world):
    start_pool(world)
    world.windows.revived.append("builders/app-1-3f9a")
    world.until(lambda: not world.windows.revived)
    assert len(world.audit(step="stop")) == 2


def test_a_turn_goes_on_although_its_pull_request_is_open_and_the_owner_is_called_once(world):
    start_pool(world)
    ref, _ = world.sent()
    agent = world.agent_of(ref)
    world.pull(ref)
    world.wait_for(ref, "completed")
    restart(world)
    assert "was cut off" in world.until(lambda: agent.messages()[1:])[0]
    agent.finish()
    world.wait_for(ref, "completed", "needs_merge")
    restart(world)
    world.pass_time(120, 20)
    assert (len(agent.messages()), len(mentions(world, ref))) == (2, 1)


def test_no_agent_is_started_again_during_the_owners_pause(world):
    start_pool(world)
    ref, _ = world.sent()
    agent = world.agent_of(ref)
    world.ok("pause")
    restart(world)
    world.wait_for(ref, reason="paused")
    world.pass_time(120, 20)
    assert not agent.is_open
    world.ok("pause", off=True)
    assert "was cut off" in world.until(lambda: agent.messages()[1:])[0]


@pytest.mark.parametrize("can_be_seen", [True, False], ids=["its windows cannot be closed", "nothing can be seen"])
def test_a_machine_that_goes_away_under_work_calls_once(world, monkeypatch, can_be_seen):
    def time_out(targets):
        raise Refusal(Kind.TIMEOUT, "box did not answer over ssh.", "Check its connection.")

    start_pool(world, size=3)
    refs = [world.sent(title)[0] for title in "ABC"]
    world.run(1)
    with monkeypatch.context() as away:
        if not can_be_seen:
            away.setattr(world.tmux, "find", time_out)
        world.windows.stop_multiplexer("close", "worktree")
        world.pass_time(4800, 300)
        [call] = mentions(world, *refs)
    assert "goes on by itself" in call
    world.windows.faults.clear()
    world.until(lambda: [len(agent.messages()) for agent in world.windows.open_agents()] == [2, 2, 2])
    world.until(lambda: not world.ok("report")["needs_owner"])
