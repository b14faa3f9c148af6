"""What the probe's result means for starts, passkeys and the audit log. The probe itself is in memory."""

import pytest

from bot.domain.errors import Kind
from bot.sandbox.stage import OWNER
from tests.support.facts import table


def test_without_confinement_no_agent_starts_nothing_is_lost_and_the_owner_is_called_once(world):
    world.pool(github=OWNER, size=2)
    world.start()
    world.windows.fail("prove", "Agents cannot be confined.", Kind.NOT_CONFINED)
    refs = [world.labelled(title) for title in "AB"]
    for ref in refs:
        world.wait_for(ref, "queued", "paused")
    world.settle()
    [call] = [body for ref in refs for body in world.comments(ref) if body.startswith(f"@{OWNER}")]
    assert "Agents cannot be confined." in call and not world.windows.agents and not world.windows.made_worktrees()
    world.windows.faults.clear()
    world.ok("pause", off=True)
    for ref in refs:
        world.wait_for(ref, "sent")


@table(
    "keys, ways_to_login, needs_passkey",
    {
        "proved not to reach it": ({}, (), False),
        "the probe reaches it": ({}, ("they can get a token from gh",), True),
        "not confined": ({"confine": False}, (), True),
    },
)
def test_a_label_is_enough_only_where_the_pool_cannot_reach_the_owners_login(world, keys, ways_to_login, needs_passkey):
    world.pool(github=OWNER, **keys)
    world.windows.ways_to_login = ways_to_login
    world.start()
    ref = world.labelled()
    world.wait_for(ref, *(("queued", "not_confirmed") if needs_passkey else ("sent",)))
    world.run(60)
    assert sum(len(agent.messages()) for agent in world.windows.agents.values()) == (not needs_passkey)
    assert len(world.windows.open_agents()) == (not needs_passkey)


def test_an_agent_that_was_started_unconfined_holds_the_login_until_it_is_stopped(world):
    world.pool(github=OWNER, confine=False)
    world.rule["passkey"] = False
    world.start()
    _, unconfined = world.sent("One")
    del world.rule["passkey"], world.policy["pools"]["builders"]["confine"]
    world.reload()
    world.wait_for(world.labelled("Two"), "queued", "not_confirmed")
    world.github.unlabel(world.status(unconfined)["task_ref"], "approved")
    world.until(lambda: not world.windows.open_agents())
    world.sent("Three")


def test_a_start_without_confinement_is_an_exception_in_the_report(world):
    world.pool(github="octo-builder", confine=False)
    world.start()
    world.sent()
    assert [each["kind"] for each in world.ok("report")["exceptions"]] == ["unconfined"]
    assert "not confined" in world.ok("policy check")["notes"][0]


@pytest.mark.parametrize("fault", ["show_dialog", "exit"])
def test_the_screen_of_a_failed_start_is_in_the_status_and_never_on_github(world, fault):
    world.pool(github="octo-builder")
    world.windows.at_launch, world.windows.screen = lambda agent: getattr(agent, fault)(), "Accept the risk? [y/N]"
    world.start()
    ref = world.labelled()
    assert world.wait_for(ref, "queued", "paused")["window"]["screen"] == "Accept the risk? [y/N]"
    assert world.ok("status", ref=ref, by="auditor")["window"]["screen"] is None
    world.wait_for_comment(ref, "coordinator status")
    assert "Accept the risk" not in "".join(world.comments(ref))
