"""Permission requests reach the owner whenever they are made, once, and last as long as their hooks wait."""

import pytest

from bot.domain.handoffs.permissions import NEW_CALL_AFTER, SILENCE
from tests.support.owner import kinds_needed, mentions, needs

pytestmark = pytest.mark.long


def hook(by, key="1"):
    return {"by": by, "key": str(key), "tool": "Bash", "text": f"make step-{key}"}


@pytest.mark.parametrize("seconds", [59, 70, 590])
def test_a_request_outlives_a_restart(world, pooled, seconds):
    _, agent = pooled()
    world.ok("permission", **hook(agent.name))
    agent.show_dialog()
    world.pass_time(20, step=10)
    world.stop()
    world.sleep(seconds)
    world.start()
    world.run()
    [request] = needs(world)
    world.ok("allow", id=request["id"])
    assert world.ok("permission", **hook(agent.name))["decision"] == "allow"


def test_a_hook_that_was_cut_off_asks_anew_when_it_comes_back(world, pooled):
    ref, agent = pooled()
    world.ok("permission", **hook(agent.name))
    agent.show_dialog()
    world.pass_time(SILENCE + 10, step=10)
    assert not world.status(ref)["permission_requests"]
    assert world.ok("permission", **hook(agent.name))["waiting"] and kinds_needed(world) == ["permission_request"]


def test_a_request_after_the_pull_request_is_put_to_the_owner(world, pooled):
    ref, agent = pooled()
    world.pull(ref)
    world.wait_for(ref, "completed", "needs_merge", 60)
    assert world.ok("permission", **hook(agent.name))["waiting"]
    assert kinds_needed(world) == ["needs_merge", "permission_request"] and "permission" in mentions(world, ref)[-1]


def test_the_request_of_an_inbox_agent_lapses_with_its_hook_and_the_queue_goes_on(world):
    world.agent("fetcher", via="inbox")
    world.start()
    ref = world.labelled()
    world.wait_for(ref, "queued", "awaiting_fetch")
    world.ok("accept", id=world.status(ref)["handoff_id"], by="fetcher")
    world.ok("permission", **hook("fetcher"))
    behind, _ = world.queued("Two")
    world.pass_time(120)
    assert not needs(world) and world.audit(step="permission_lapsed")
    world.pass_time(3600, step=3600)
    world.wait_for(behind, "queued", "awaiting_fetch")


def test_many_requests_make_one_call_that_is_kept_current(world, pooled):
    world.github.repo(world.policy["repos"][0]).private = True
    ref, agent = pooled()
    before = len(world.github.writes)
    for number in range(40):
        world.ok("permission", **hook(agent.name, number))
        world.run(1)
        if number < 39:
            world.ok("allow", id=world.read(lambda tx: next(tx.requests.open()).id))
    world.pass_time(60)
    [call] = mentions(world, ref)
    assert "make step-39" in call and len(world.github.writes) - before < 20
    assert not world.audit(step="comment_edited")


def test_a_comment_with_no_id_allows_only_the_request_that_the_call_was_posted_for(world, pooled):
    world.github.repo(world.policy["repos"][0]).private = True
    ref, agent = pooled()
    world.ok("permission", **hook(agent.name, 1))
    world.wait_for_comment(ref, "make step-1")
    world.ok("deny", id=needs(world)[0]["id"])
    world.ok("permission", **hook(agent.name, 2))
    world.wait_for_comment(ref, "make step-2")
    world.github.comment(ref, "/handoff allow")
    world.wait_for_comment(ref, "fits no open permission request")
    world.github.comment(ref, f"/handoff allow {needs(world)[0]['id'][:8]}")
    world.settle()
    assert world.ok("permission", **hook(agent.name, 2))["decision"] == "allow"
    world.advance(NEW_CALL_AFTER)
    world.ok("permission", **hook(agent.name, 3))
    assert "make step-3" in mentions(world, ref)[-1] and world.wait_for_comment(ref, "None of its requests is open")
