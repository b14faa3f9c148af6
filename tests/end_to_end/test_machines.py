"""The whole service with Herdr's stand-in, and with a pane behind ssh."""

import pytest

from tests.support.herdr import herdr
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
