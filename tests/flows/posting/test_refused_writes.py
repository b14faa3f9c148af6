"""Writes that GitHub refuses until a person acts."""

import pytest

from bot.flows.posting import refused_writes
from bot.sandbox.stage import OWNER, REPO

CAUSES = {
    "Unlock": (lambda github, ref: github.lock_issue(ref), lambda github, ref: github.unlock_issue(ref)),
    "Unarchive": (lambda github, _: github.archive(REPO), lambda github, _: github.archive(REPO, False)),
    "permission": (
        lambda github, _: github.set_permission("issues", "read"),
        lambda github, _: github.set_permission("issues", "write"),
    ),
}


@pytest.fixture
def work(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    world.settle()
    return ref, handoff_id


def tries(world):
    return len(world.audit("gh", stage="attempt"))


def wait(world, times=6):
    for _ in range(times):
        world.run(30)


@pytest.mark.parametrize("fix", CAUSES)
def test_a_refused_write_is_tried_once_shows_its_fix_and_goes_out_after_it(world, work, fix):
    (ref, handoff_id), (refuse, mend) = work, CAUSES[fix]
    refuse(world.github, ref)
    before = tries(world)
    world.ok("accept", id=handoff_id, by="builder")
    wait(world)
    world.ok("complete", id=handoff_id, by="builder", source_refs=["a log"])
    wait(world)
    [reason] = world.read(refused_writes.refused)
    assert tries(world) == before + 1 and ref in reason.message and fix in reason.next_step
    mend(world.github, ref)
    wait(world)
    [comment] = world.comments(ref)
    assert "completed" in comment.lower() and world.read(refused_writes.refused) == []


def test_a_refusal_that_no_read_explains_is_tried_a_few_times(world, work, monkeypatch):
    ref, handoff_id = work
    world.github.lock_issue(ref)
    monkeypatch.setattr(refused_writes, "_cause_stands", lambda *_: False)
    before = tries(world)
    world.ok("accept", id=handoff_id, by="builder")
    wait(world)
    assert tries(world) == before + refused_writes.MOST_TRIES and world.read(refused_writes.refused)


def test_a_locked_item_holds_up_no_other_and_posts_no_call_that_is_over(world, builder, work):
    ref, handoff_id = work
    world.github.lock_issue(ref)
    world.ok("accept", id=handoff_id, by="builder")
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    world.queued("Another")
    world.ok("cancel", id=handoff_id)
    world.github.unlock_issue(ref)
    wait(world)
    [comment] = world.comments(ref)
    assert "cancelled" in comment.lower() and f"@{OWNER} " not in comment


def test_a_write_to_a_deleted_item_ends(world, work):
    ref, _ = work
    world.github.delete_issue(ref)
    wait(world, 2)
    before = tries(world)
    wait(world)
    [reason] = world.read(refused_writes.refused)
    assert tries(world) == before and "deleted" in reason.next_step


def test_a_callers_refused_write_is_not_made_later(world, work):
    ref, _ = work
    world.github.lock_issue(ref)
    assert "Unlock" in world.call("comment", item=ref, body="Hello", reason="A test")["error"]["next_step"]
    world.github.unlock_issue(ref)
    wait(world)
    assert "Hello" not in str(world.comments(ref))
