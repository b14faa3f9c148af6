"""Faults of the model's service, turns that never end, and waits that nobody ends."""

import pytest

from bot.domain.agents import ModelFault
from bot.domain.handoffs.moves import RESUME_AFTER
from tests.support.owner import kinds_needed, mentions, needs

HOUR, DAY = 3600, 86400


def end_in(world, agent, fault):
    agent.end_in(fault)
    for _ in range(4):
        world.run()


def test_a_passing_fault_gets_continue_after_growing_waits_and_then_calls(world, pooled):
    ref, agent = pooled(size=1)
    behind, _ = world.queued("Two")
    for count, seconds in enumerate(RESUME_AFTER, 1):
        end_in(world, agent, ModelFault.PASSING)
        world.advance(seconds - 10)
        world.run()
        assert len(agent.messages()) == count and not needs(world)
        assert "Continue from where you stopped" in world.until(lambda count=count: agent.messages()[count:])[0]
    end_in(world, agent, ModelFault.PASSING)
    world.wait_for(behind, "sent")
    assert kinds_needed(world) == ["model_fault"] and len(mentions(world, ref)) == 1


@pytest.mark.parametrize("fault", [ModelFault.PASSING, ModelFault.LASTING])
def test_without_unattended_a_fault_calls_at_once_and_the_owners_continue_is_typed(world, builder, fault):
    world.start()
    ref, _ = world.sent()
    end_in(world, builder, fault)
    assert "`/handoff reply continue`" in mentions(world, ref)[0]
    world.github.comment(ref, "/handoff reply continue")
    world.until(lambda: len(builder.messages()) == 2)
    assert not needs(world)


def test_a_full_context_gets_one_new_session_in_the_same_worktree(world, pooled):
    ref, agent = pooled()
    first = world.status(ref)["handoff_id"]
    agent.end_in(ModelFault.FULL_CONTEXT)
    world.until(lambda: (status := world.status(ref))["handoff_id"] != first and status["state"] == "sent")
    second = world.agent_of(ref)
    assert second.worktree is agent.worktree and second.resumed == [None] and not mentions(world, ref)
    end_in(world, second, ModelFault.FULL_CONTEXT)
    assert kinds_needed(world) == ["context_full"]


def test_an_owners_own_agent_is_cleared_before_that_retry(world, builder):
    world.rule["unattended"] = True
    world.start()
    world.sent()
    builder.end_in(ModelFault.FULL_CONTEXT)
    world.until(lambda: len(builder.messages()) == 2)
    assert builder.resets() == 1 and "lost its session" in builder.messages()[1]


def test_no_credit_pauses_the_pool_with_one_call_and_all_goes_on_afterwards(world, pooled):
    first, agent = pooled(size=2)
    (second, _), (third, _) = world.sent("Two"), world.queued("Three")
    agents = agent, world.agent_of(second)
    for each in agents:
        each.end_in(ModelFault.LASTING)
    world.wait_for(third, "queued", "paused")
    world.pass_time(3 * HOUR, step=HOUR)
    assert kinds_needed(world) == ["paused"] and len(mentions(world, first, second, third)) == 1
    world.ok("pause", off=True)
    world.until(lambda: all(len(each.messages()) == 2 for each in agents), 60)
    assert all(each.resumed[-1] for each in agents) and world.status(third)["state"] == "queued"


def test_a_pools_agent_is_stopped_at_its_cap_with_its_work_kept_and_a_reply_lets_it_go_on(world, pooled):
    world.rule["max_minutes"] = 30
    ref, agent = pooled(size=1)
    behind, _ = world.queued("Two")
    agent.worktree.dirty = True
    world.pass_time(29 * 60, step=29 * 60)
    assert agent.is_open and not needs(world)
    world.pass_time(60)
    world.wait_for(behind, "sent")
    assert not agent.is_open and agent.worktree in world.windows.made_worktrees()
    assert "30 min" in mentions(world, ref)[0] and world.status(ref)["parked"]
    world.ok("cancel", id=behind)
    world.github.comment(ref, "/handoff reply continue")
    world.until(lambda: len(agent.messages()) == 2)
    world.pass_time(29 * 60, step=29 * 60)
    assert agent.is_open and agent.resumed[-1] and not needs(world)


def test_an_owners_own_agent_only_calls_at_its_cap_and_the_queue_behind_it_does_not_expire(world, builder):
    world.start()
    (ref, _), (behind, _) = world.sent("One"), world.queued("Two")
    world.ok("accept", id=ref, by="builder")
    world.policy["lease_seconds"] = 30 * DAY
    world.write_policy()
    world.pass_time(3 * HOUR, step=HOUR / 2)
    assert kinds_needed(world) == ["over_time"] and builder.program.state == "working"
    world.pass_time(8 * DAY, step=DAY)
    assert world.status(behind)["state"] == "queued" and len(mentions(world, ref, behind)) == 1


def test_time_asleep_or_at_a_permission_request_does_not_count_against_the_cap(world, pooled):
    world.rule["max_minutes"] = 30
    ref, agent = pooled()
    world.advance(DAY, asleep=True)
    world.run()
    hook = {"by": agent.name, "key": "1", "tool": "Bash", "text": "make deploy"}
    for _ in range(40):
        world.ok("permission", **hook)
        world.pass_time(60)
    world.ok("allow", id=needs(world)[0]["id"])
    world.pass_time(25 * 60, step=25 * 60)
    assert agent.is_open and world.status(ref)["reason"] is None


def test_checks_that_never_finish_call_the_owner_after_an_hour(world, builder):
    world.start()
    ref, _ = world.sent()
    world.pull(ref, check="pending")
    builder.finish()
    world.wait_for(ref, "completed")
    world.pass_time(HOUR + 60, step=HOUR + 60)
    assert "have not finished" in mentions(world, ref)[0] and "Nothing for you" not in world.comments(ref)[0]


def test_work_behind_an_agent_that_is_busy_with_something_else_calls_after_an_hour(world, builder):
    builder.work()
    world.start()
    ref, _ = world.queued()
    world.pass_time(HOUR + 60, step=HOUR + 60)
    assert "middle of a turn" in mentions(world, ref)[0] and "Nothing for you" not in world.comments(ref)[0]
