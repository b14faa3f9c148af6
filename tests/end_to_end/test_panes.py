"""The service and real tmux panes: what only a real terminal or checkout can show."""

import subprocess

from bot.sandbox.stage import REPO
from tests.support.packets import EXAMPLES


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
    world.wait_for(world.labelled(), "queued", "wrong_repository")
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
    world.wait_for(ref, "sent")
    assert agent.resets() == 1
    assert "> handoff/1-add-a-version-flag" in agent.messages()[0]
    assert [record["stage"] for record in world.audit("lifecycle", step="reset")] == ["attempt", "outcome"]


def test_a_note_is_part_of_the_id_and_arrives_checked_with_its_gaps(world, builder):
    world.rule["agents"] = []
    world.start()
    ref, note = world.labelled(), (EXAMPLES / "handover.md").read_text()
    offered = world.draft(ref, "offer", handover=note)
    assert offered["handoff_id"] != world.draft(ref, handover=note.replace("1.", "1. First,", 1))["handoff_id"]
    assert offered["questions"]
    world.ok("confirm", id=offered["handoff_id"], target=f"{offered['host']}/{offered['agent_id']}")
    world.wait_for(ref, "sent")
    assert all(word in builder.messages()[0].lower() for word in ("verified state", "plan", "gaps"))
