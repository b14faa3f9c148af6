"""The whole service with Herdr's stand-in, and with a pane behind ssh."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.authenticator import Authenticator
from tests.support.herdr import herdr
from tests.support.scripted_pool import ScriptedPool
from tests.support.sshd import sshd
from tests.support.waiting import eventually

__all__ = ["herdr", "sshd"]


@pytest.fixture
def tmux(world):
    return world.tmux


def test_a_prompt_that_herdr_calls_stalled_is_typed_once_and_settled_by_its_turn(world, herdr):
    agent = world.agents["builder"] = herdr.start_agent("builder")
    world.policy |= {"machines": {"local": {"via": "herdr"}}, "agents": {"builder": {"pane": "builder"}}}
    world.rule["agents"] = ["builder"]
    herdr.set(stall_seconds=0.3)
    agent.swallow_next()
    world.start()
    ref = world.labelled()
    world.wait_for(ref, "uncertain", "agent_prompt_stalled")
    world.restart()
    world.advance(7)
    assert world.status(ref)["state"] == "uncertain"
    agent.work()
    assert world.wait_for(ref, "sent")["attempts"][0]["receipt"] == "state"
    assert len(herdr.prompts()) == len(agent.swallowed()) == 1


def test_a_brief_reaches_a_pane_over_ssh_while_another_machine_is_silent(world, sshd):
    for name in ("box", "silent"):
        world.policy["machines"][name] = {"via": "tmux", "socket": world.tmux.socket, "ssh": name}
    agent = world.agent(machine="box")
    world.start()
    _, handoff_id = world.sent()
    assert world.status(handoff_id)["machine"] == "box"
    assert eventually(agent.messages) == [world.ok("status", ref=handoff_id, text=True)["text"]]
    assert world.ok("await", id=handoff_id)["worker_done"]


def test_a_pool_works_behind_ssh_as_for_a_service_with_a_user_of_its_own(world, request, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # Coordinator is installed there
    sshd = request.getfixturevalue("sshd")
    world.policy["machines"] = {"mine": {"ssh": "box", "socket": world.tmux.socket}}
    world.tmux.start("mine", ["sleep", "3600"])
    pool = ScriptedPool(world, "builders", 0.1, machine="mine")
    world.rule.update(agents=["builders"], passkey=True)
    world.start()
    ref = world.labelled()
    Authenticator(world).sign()
    handoff_id = world.wait_for(ref, "sent")["handoff_id"]
    [agent] = pool.agents()
    assert len(agent.messages()) == 1 and list(sshd.home.rglob("windows/*/start"))
    assert agent.run_command("coordinator", "accept", handoff_id)[0] == 0 and list(sshd.home.rglob("guard.pid"))
    assert agent.run_command("cat", str(world.settings.policy))[0] != 0
    assert world.status(ref)["state"] == "accepted"
    assert not (world.settings.state_dir / "windows").exists()
