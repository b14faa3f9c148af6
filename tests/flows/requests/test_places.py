"""A pool's agent keeps its place, its window and its work through late receipts, policy edits and restores."""

import pytest
import tomlkit

from bot.flows import backup
from bot.flows.background import worker
from bot.sandbox.stage import LABEL, REPO
from tests.support.owner import ask, kinds_needed, mentions, needs

pytestmark = pytest.mark.long

HOUR = 3600


def park(world, ref):
    agent = world.agent_of(ref)
    ask(world, ref)
    agent.finish()
    world.until(lambda: world.status(ref)["parked"])
    return agent


@pytest.mark.parametrize("lag", [10, 200])
def test_an_agent_that_takes_its_brief_late_has_its_place_and_its_lease(world, lag):
    world.pool(size=1, github="octo-builder")
    world.rule["unattended"] = True
    world.windows.at_launch = lambda agent: setattr(agent, "lag", lag)
    world.start()
    ref, behind = world.labelled("One"), world.labelled("Two")
    world.wait_for(ref, "uncertain")
    world.pass_time(lag + 10, step=10)
    world.ok("accept", id=ref, by=world.wait_for(ref, "sent")["agent"])
    world.pass_time(2 * HOUR, step=600)
    assert (world.status(ref)["state"], world.status(behind)["state"]) == ("accepted", "queued")
    assert len(world.windows.open_agents()) == 1 and not needs(world)


@pytest.mark.parametrize("is_seen_first", [True, False])
def test_an_agent_that_the_owner_has_answered_in_its_window_is_not_closed_for_room(world, pooled, is_seen_first):
    ref, agent = pooled(size=2, parked=1)
    other, _ = world.sent("Two")
    park(world, ref)
    if is_seen_first:
        agent.work()
        world.until(lambda: not world.status(ref)["parked"])
        assert world.ok("agents")["pools"][0]["at_work"] == 2
    ask(world, other)
    world.agent_of(other).finish()
    world.background.take_turns()
    world.sleep(1)
    world.background.take_turns()
    agent.work()  # after the watcher's last look
    world.background.work_off_jobs()
    world.settle()
    assert agent.is_open


def rename_pool(world):
    world.policy["pools"] = {"makers": world.policy["pools"]["builders"]}
    world.rule["agents"] = ["makers"]


def test_work_under_way_goes_on_when_its_pool_is_renamed_and_closed_work_calls_with_the_true_reason(world, pooled):
    closed, _ = pooled(size=1, parked=0)
    park(world, closed)
    running, _ = world.sent("Two")
    agent = world.agent_of(running)
    rename_pool(world)
    [note] = world.ok("policy check", file=tomlkit.dumps(world.policy))["notes"]
    assert "[pools.builders]" in note and "2 handoff(s)" in note
    world.write_policy()
    world.pass_time(120)
    assert agent.is_open and world.status(running)["state"] == "sent"
    world.ok("reply", id=running, text="Use tabs.")
    agent.finish()
    world.until(lambda: len(agent.messages()) == 2)
    world.github.comment(closed, "The short one.")
    assert "no longer has the pool `builders`" in world.wait_for(closed, reason="invalid_policy")["reason"]["message"]
    assert kinds_needed(world) == ["invalid_policy"] and "Put that pool back" in mentions(world, closed)[-1]


def test_a_brief_whose_pool_is_renamed_while_it_starts_goes_to_the_new_one(world):
    world.pool()
    world.start()
    ref = world.labelled()
    world.until(world.windows.open_agents)
    rename_pool(world)
    world.write_policy()
    assert world.wait_for(ref, "sent")["window"]["pool"] == "makers" and len(world.windows.open_agents()) == 1


def test_parked_work_resumes_where_it_is_after_the_checkouts_have_changed(world, pooled):
    ref, agent = pooled(parked=0)
    worktree, agent.worktree.unpushed = agent.worktree, True
    park(world, ref)
    world.until(lambda: not agent.is_open)
    world.policy["pools"]["builders"]["checkouts"] = [world.windows.clone(REPO, "elsewhere")]
    world.write_policy()
    world.run()
    world.github.comment(ref, "The short one.")
    world.until(lambda: len(agent.messages()) == 2)
    assert agent.worktree is worktree and world.windows.made_worktrees() == [worktree]


def test_sleep_during_a_launch_pauses_nothing(world):
    world.pool()
    world.windows.at_launch = lambda agent: agent.work()  # it shows no prompt yet
    world.start()
    ref = world.labelled()
    [agent] = world.until(world.windows.open_agents)
    world.advance(HOUR, asleep=True)
    world.background.work_off_jobs()  # the start is the first to wake
    agent.finish()
    world.wait_for(ref, "sent")
    assert not world.audit(step="pause_pool")


def test_a_cancel_stops_its_agent_while_slow_work_has_every_thread(world, pooled):
    ref, agent = pooled()
    slow = {f"agent:{number}": "agent" for number in range(worker.SHARES["agent"])}
    slow |= {f"item:{number}": "item" for number in range(worker.THREADS - len(slow))}
    world.background._worker._running |= slow
    world.ok("cancel", id=ref)
    world.run()
    assert not agent.is_open


def test_a_merge_verifies_while_loop_checks_have_all_of_their_threads(world, builder):
    world.rule["verify"] = "merge"
    world.start()
    ref, _ = world.sent()
    pull = world.pull(ref)
    world.wait_for(ref, "completed")
    world.background._worker._running |= {f"check:{number}": "check" for number in range(worker.SHARES["check"])}
    world.github.merge(pull)
    world.wait_for(ref, "verified")


def test_a_window_that_a_restored_store_does_not_know_is_closed_and_its_work_is_kept(world, tmp_path):
    world.pool()
    world.start()
    world.token("owner")
    backup.backup(world.service.store, tmp_path / "before.zip")
    ref, _ = world.sent("One")
    agent = world.agent_of(ref)
    agent.worktree.dirty = True
    world.stop()
    backup.restore(world.settings, tmp_path / "before.zip", overwrite=True, clock=world.clock)
    world.start()
    assert not agent.is_open and world.audit(step="stop", stage="outcome", worktree=agent.cwd)
    world.sleep(2)
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    world.wait_for(ref, "sent")
    assert world.agent_of(ref).worktree is agent.worktree and len(world.windows.open_agents()) == 1
