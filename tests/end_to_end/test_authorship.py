"""Whose pull request it is, where the policy gives no login: with a real pane and checkout."""

import subprocess

import pytest

from bot.sandbox.stage import REPO


@pytest.mark.parametrize("sign", ["description", "checkout"])
def test_without_a_login_only_a_pull_request_that_shows_itself_as_the_agents_completes(world, tmp_path, sign):
    def git(*words):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        return subprocess.check_output(["git", "-C", checkout, *identity, *words], text=True).strip()

    (checkout := tmp_path / "checkout").mkdir()
    git("init", "-q")
    world.agent(cwd=checkout).hold()
    world.github.set_role(REPO, "teammate", "write")
    world.start()
    ref, handoff_id = world.sent()
    theirs = world.pull(ref, by="teammate")
    actions, whose = world.until(lambda: world.read(lambda tx: tx.handoffs.get(handoff_id).work.unchecked))
    assert "no `github` login" in actions and f"Whether {theirs} is its work" in whose
    assert world.status(ref)["state"] == "sent"
    git("commit", "-q", "--allow-empty", "-m", "The work")
    own = world.github.open_pull(REPO, "The work", "Closes #1" + f"\n\nHandoff {handoff_id}" * (sign == "description"))
    if sign == "checkout":
        world.github.push(own, sha=git("rev-parse", "HEAD"))
    world.wait_for(ref, "completed")
    assert [pull.ref for pull in world.read(lambda tx: tx.handoffs.get(handoff_id).work.pulls)] == [own]
