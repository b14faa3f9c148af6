"""An owner with one GitHub account goes from `setup` to verified work with a label, a comment and a merge."""

import os
import shlex
import subprocess
import sys

from bot.sandbox import agent as scripted
from bot.sandbox.login import log_in
from bot.sandbox.stage import OWNER, REPO
from tests.support import extras
from tests.support.sandbox_api import REAL_GH
from tests.support.scripted_pool import ConfinedAgent

# It stands in for Claude Code under that name, and keeps its log in the home folder that it is given.
PROGRAM = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", scripted.__file__])} "$HOME" 3600\n'


def test_a_label_a_comment_and_a_merge_are_all_that_the_owner_does(world, monkeypatch, tmp_path_factory):
    extras.confinement()
    home = tmp_path_factory.mktemp("owner")
    environment = log_in(world.github, home, OWNER)
    with (home / ".config/gh/hosts.yml").open("a") as hosts:  # setup asks for the local GitHub's host with its port
        hosts.write(f"{world.github.url.removeprefix('http://')}:\n  user: {OWNER}\n")
    (programs := home / ".local/bin").mkdir(parents=True)
    (programs / "gh").symlink_to(REAL_GH or extras.missing("gh is not installed"))
    (programs / "claude").write_text(PROGRAM)
    (programs / "claude").chmod(0o700)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    world.github.host_git(REPO, {"README.md": "An app.\n"})
    subprocess.run(["git", "clone", "-q", world.github.git_url(REPO), home / "app"], env=environment, check=True)
    (world.folder / "toy.toml").write_text(scripted.HARNESS_TOML)

    flags = ["--no-input", "--socket", world.tmux.socket, "--harnesses", world.folder / "toy.toml"]
    world.tmux.start("mine", ["sleep", "600"])
    setup = world.cli("setup", *flags, by=None, cwd=home / "app")
    assert setup.returncode == 0 and "passkey" not in setup.stdout + setup.stderr, setup
    assert "found no way to a GitHub login" in setup.stdout and "shows its prompt" in setup.stdout, setup.stdout
    assert f'github = "{OWNER}"' in world.settings.policy.read_text()
    world.write_policy = lambda: None
    world.start()

    ref = world.labelled()
    handoff_id = world.wait_for(ref, "sent")["handoff_id"]
    [log] = world.settings.state_dir.glob("homes/*/home/log.jsonl")
    agent = ConfinedAgent(world.tmux, log.parent)
    agent.locate()

    def run(line):
        code, output, _ = agent.run_command("sh", "-c", line)
        assert code == 0, output

    run(f"coordinator ask {handoff_id} 'Which name?'")
    agent.finish()
    world.wait_for_comment(ref, "Which name?")
    world.next_second()
    world.github.comment(ref, "Call it --version.")
    world.until(lambda: any("Call it --version." in text for text in agent.messages()))

    run("echo 1 > VERSION && git add VERSION && git commit -qm 'Add a version' && git push -q")
    run(f"gh pr create --title 'Add a version' --body 'Closes #{ref.partition('#')[2]}'")
    assert "gho_" in (home / ".git-credentials").read_text()
    assert agent.run_command("grep", "-rls", "gh[o]_", str(home), str(world.folder))[1] == ""
    agent.finish()
    pull = f"{REPO}#{int(ref.partition('#')[2]) + 1}"
    world.github.set_check(pull, "tests", "passed")
    world.wait_for(ref, "completed")
    world.github.merge(pull)
    status = world.wait_for(ref, "verified")
    assert (status["verified_by"], status["violations"]) == (f"@{OWNER}", []) and not world.audit("passkey")
