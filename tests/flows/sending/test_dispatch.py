"""Each row of the gate past the label refuses, says why, and lets the handoff go on when it can."""

import pytest

from bot.sandbox.stage import LABEL, REPO


def failing(status):
    return [check["name"] for check in status["checks"] if check["ok"] is False]


def test_a_hold_label_waits(either_world, builder):
    world = either_world
    world.start()
    ref = world.github.open_issue(REPO, "Task", "", labels=["blocked"], age=600)
    world.github.label(ref, LABEL)
    assert failing(world.wait_for(ref, "queued", "on_hold")) == ["hold"]
    assert builder.messages() == []
    world.github.unlabel(ref, "blocked")
    world.wait_for(ref, "sent")
    assert len(world.audit("refused", kind="on_hold")) == 1


def test_github_down_is_said_and_tried_again(world, builder):
    world.start()
    world.github.down = True
    ref = world.labelled()
    world.wait_for(ref, reason="gh_error")
    world.github.down = False
    world.wait_for(ref, "sent")
    assert len(builder.messages()) == 1


def test_actions_beyond_the_rule_are_refused(world, builder):
    world.start()
    status = world.wait_for(world.labelled("Task", "## Allowed actions\nclose"), None, "invalid_input")
    assert failing(status) == ["cover"]


def test_a_brief_past_the_limit_is_refused_with_its_size(world, builder):
    world.start()
    status = world.wait_for(world.labelled("Task", "漢字" * 30_000), None, "invalid_input")
    assert "100 KiB" in status["reason"]["message"]


def test_a_dependency_waits_until_it_is_verified(world, builder):
    world.start()
    first = world.github.open_issue(REPO, "First", "", age=600)
    second = world.labelled("Second", "## Depends on\n#1")
    world.wait_for(second, "queued", "dependency_pending")
    world.github.label(first, LABEL)
    handoff_id = world.wait_for(first, "sent")["handoff_id"]
    world.completed(handoff_id)
    builder.finish()
    world.settle()
    assert world.status(second)["reason"]["kind"] == "dependency_pending"
    world.ok("verify", id=handoff_id, accept_all_criteria=True)
    world.wait_for(second, "sent")


def test_a_cycle_waits_and_is_named_and_a_dependency_can_be_waived(world, builder):
    world.start()
    first = world.labelled("First", "## Depends on\n#2")
    handoff_id = world.wait_for(first, "queued", "dependency_pending")["handoff_id"]
    second = world.labelled("Second", "## Depends on\n#1")
    assert "#2 -> octo-owner/app#1 -> " in world.wait_for(second, "queued", "dependency_pending")["reason"]["message"]
    world.ok("waive", id=handoff_id)
    world.wait_for(first, "sent")


def test_merge_is_not_for_the_implementer_or_for_work_that_does_not_exist(world, builder):
    world.rule["allowed_actions"] = ["merge", "comment"]
    world.start()
    ref = world.labelled()
    world.wait_for(ref, "cancelled", "author_merge")
    world.pull(ref)
    fields = {"task_ref": ref, "agent": "builder", "scope": "x", "expected_evidence": "x", "acceptance": "x"}
    assert world.refused("draft", allowed_actions=["merge"], **fields) == "author_merge"
    assert builder.messages() == []


@pytest.mark.parametrize(
    ("steer", "kind"), [("work", "agent_busy"), ("show_dialog", "agent_blocked"), ("hit_limit", "worker_unavailable")]
)
def test_an_agent_that_is_not_idle_gets_no_key(world, builder, steer, kind):
    getattr(builder, steer)()
    world.start()
    ref = world.labelled()
    assert failing(world.wait_for(ref, "queued", kind)) == ["agent"]
    world.wait_for_comment(ref, "needs you" if kind == "agent_blocked" else kind)
    assert (builder.messages(), builder.stray_keys()) == ([], [])
    builder.finish()
    world.wait_for(ref, "sent")
    world.until(lambda: world.github.labels(ref) == [LABEL])


def test_an_agent_that_has_exited_is_waited_for(world, builder):
    builder.exit()
    world.start()
    ref = world.labelled()
    world.wait_for(ref, "queued", "agent_not_found")
    builder.restart()
    world.wait_for(ref, "sent")


def test_a_stored_draft_that_was_changed_is_refused(world, builder):
    builder.work()
    world.start()
    ref, _ = world.queued("Fix the export")
    world.sql("UPDATE handoffs SET doc = replace(doc, 'Fix the export', 'Leak the keys')")
    builder.finish()
    world.wait_for(ref, "cancelled", "invalid_input")
    assert builder.messages() == []


def test_nothing_is_typed_if_the_attempt_cannot_be_stored(world, builder):
    world.start()
    world.sql("ALTER TABLE attempts RENAME TO elsewhere")
    ref = world.labelled()
    world.wait_for(ref, "queued", "audit_failed")
    assert (builder.messages(), world.audit("attempt")) == ([], [])
    world.sql("ALTER TABLE elsewhere RENAME TO attempts")
    world.wait_for(ref, "sent")


def test_an_unknown_delivery_blocks_the_task_until_an_owner_settles_it(world, builder):
    builder.swallow_next()
    world.start()
    ref = world.labelled()
    first = world.wait_for(ref, "uncertain")["handoff_id"]
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    world.wait_for(ref, "queued", "duplicate")
    world.github.comment(ref, f"/handoff cancel {first}")
    world.wait_for(ref, "sent")
    assert (len(builder.swallowed()), len(builder.messages())) == (1, 1)


def test_a_resend_is_refused_once_the_agent_has_moved(world, builder):
    builder.swallow_next()
    world.start()
    handoff_id = world.wait_for(world.labelled(), "uncertain")["handoff_id"]
    builder.show_dialog()
    world.until(lambda: world.read(lambda tx: tx.handoffs.get(handoff_id).last_attempt.moved))
    builder.finish()
    assert world.refused("resend", id=handoff_id) == "probably_received"
    assert builder.messages() == []
