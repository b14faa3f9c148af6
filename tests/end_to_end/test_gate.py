"""Each row of the gate past the label refuses, says why, and lets the handoff go on when it can."""

import subprocess

import pytest

from bot.domain.policy.model import HOLD_LABELS
from bot.sandbox.stage import LABEL, REPO
from tests.support.waiting import eventually


def failing(status):
    return [check["name"] for check in status["checks"] if check["ok"] is False]


@pytest.mark.parametrize("hold", HOLD_LABELS)
def test_a_hold_label_waits(either_world, builder, hold):
    world = either_world
    world.start()
    ref = world.github.open_issue(REPO, "Task", "", labels=[hold], age=600)
    world.github.label(ref, LABEL)
    assert failing(world.wait_for(ref, "queued", "on_hold")) == ["hold"]
    assert builder.messages() == []
    world.github.unlabel(ref, hold)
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


def test_a_cycle_is_refused_and_a_dependency_can_be_waived(world, builder):
    world.start()
    first = world.labelled("First", "## Depends on\n#2")
    handoff_id = world.wait_for(first, "queued", "dependency_pending")["handoff_id"]
    second = world.labelled("Second", "## Depends on\n#1")
    world.wait_for(second, None, "invalid_input")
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
    eventually(lambda: world.github.labels(ref) == [LABEL])


def test_an_agent_that_has_exited_is_waited_for(world, builder):
    builder.exit()
    world.start()
    ref = world.labelled()
    world.wait_for(ref, "queued", "agent_not_found")
    builder.restart()
    world.wait_for(ref, "sent")


def test_a_session_is_not_matched_by_its_prefix(world):
    old = world.agent("work-old")
    world.policy["agents"]["work-old"]["pane"] = "work:0.0"
    world.start()
    world.wait_for(world.labelled(), "queued", "agent_not_found")
    assert old.messages() == []


def test_no_tmux_server_is_said(world, builder):
    world.tmux.stop()
    world.start()
    world.wait_for(world.labelled(), "queued", "agent_not_found")


def test_copy_mode_is_refused(world, builder):
    world.tmux.run("copy-mode", "-t", builder.pane_id)
    world.start()
    ref = world.labelled()
    assert "copy mode" in world.wait_for(ref, "queued", "agent_state_unknown")["reason"]["message"]
    world.tmux.run("send-keys", "-X", "-t", builder.pane_id, "cancel")
    world.wait_for(ref, "sent")
    assert len(builder.messages()) == 1


def checkout(folder, remote):
    for step in (["init", "-q", folder], ["-C", folder, "remote", "add", "origin", f"git@github.com:{remote}.git"]):
        subprocess.run(["git", *step], check=True)
    return folder


def test_an_agent_in_another_repositorys_checkout_gets_nothing(world, tmp_path):
    agent = world.agent(cwd=checkout(tmp_path / "site", "octo-owner/site"))
    world.start()
    assert failing(world.wait_for(world.labelled(), "queued", "wrong_repository")) == ["workspace"]
    assert agent.messages() == []


def test_fresh_waits_for_a_clean_tree_then_resets_and_names_a_branch(world, tmp_path):
    agent = world.agent(cwd=checkout(tmp_path / "app", REPO))
    (leftover := tmp_path / "app/leftover.txt").write_text("x")
    world.rule["fresh"] = True
    world.start()
    ref = world.labelled()
    world.wait_for(ref, "queued", "workspace_dirty")
    assert agent.resets() == 0
    leftover.unlink()
    handoff_id = world.wait_for(ref, "sent")["handoff_id"]
    assert agent.resets() == 1
    assert f"handoff/{handoff_id}" in agent.messages()[0]
    assert [record["stage"] for record in world.audit("lifecycle", step="reset")] == ["attempt", "outcome"]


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


def test_an_unknown_delivery_blocks_the_task_until_an_owner_settles_it(world, builder, monkeypatch):
    monkeypatch.setattr("bot.terminals.panes.RECEIPT_SECONDS", 0.3)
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


def test_a_resend_is_refused_once_the_agent_has_moved(world, builder, monkeypatch):
    monkeypatch.setattr("bot.terminals.panes.RECEIPT_SECONDS", 0.3)
    builder.swallow_next()
    world.start()
    handoff_id = world.wait_for(world.labelled(), "uncertain")["handoff_id"]
    builder.show_dialog()
    eventually(lambda: world.read(lambda tx: tx.handoffs.get(handoff_id).last_attempt.moved))
    builder.finish()
    assert world.refused("resend", id=handoff_id) == "probably_received"
    assert builder.messages() == []
