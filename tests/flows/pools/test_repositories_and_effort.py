"""What a pool's handoff keeps when its window closes, and which of its files it may name as artifacts."""

import pytest

from bot.cli.printers.status import status
from bot.domain.agents import Tokens
from bot.domain.posts import summary
from bot.sandbox.stage import LABEL
from bot.terminals import machines
from tests.support.world import BRIEF


@pytest.fixture
def outputs(world, monkeypatch):
    """The output tokens of the one conversation so far. They can be read only while its window is open."""
    counted = []

    def count_tokens(_, session):
        return Tokens(input=1000, cached=0, output=sum(counted)) if world.windows.open_agents() else None

    monkeypatch.setattr(machines.Machines, "count_tokens", count_tokens)
    world.pool(github="octo-builder", size=1, parked=0)
    world.rule["unattended"] = True
    world.start()
    return counted


def test_time_and_tokens_add_up_across_a_resume_and_outlive_the_window(world, outputs):
    ref, _ = world.sent()
    agent = world.agent_of(ref)
    outputs.append(200)
    world.advance(120)
    world.ok("ask", id=ref, by=agent.name, text="Which one?")
    agent.finish()
    world.until(lambda: not agent.is_open)
    assert world.status(ref)["tokens"]["total"] == 1200
    assert ("save_branch", agent.cwd) in world.windows.calls

    world.advance(1800)
    world.github.comment(ref, "The short one.")
    world.until(lambda: len(agent.messages()) == 2)
    world.advance(60)
    outputs.append(40)
    world.github.unlabel(ref, LABEL)
    world.until(lambda: world.status(ref)["window"]["stage"] == "done")
    world.restart()
    assert "1,240 (1,000 input, 0 cached, 240 output)" in status(world.status(ref))
    [row] = world.ok("report", by_item=True)["items"]
    assert (row["agent_seconds"], row["tokens"]) == (world.status(ref)["agent_seconds"], 1240)
    assert "| 3 min | 1.2k |" in summary.table([row], 0)


def test_tokens_are_counted_when_a_turn_ends_in_a_window_that_stays_open(world, outputs):
    ref, _ = world.sent()
    outputs.append(7)
    agent = world.agent_of(ref)
    agent.finish()
    world.until(lambda: len(agent.messages()) == 2)  # it is told to finish
    assert world.status(ref)["tokens"]["output"] == 7


def test_the_head_of_its_pull_request_counts_as_pushed(world, outputs, monkeypatch):
    ref, _ = world.sent()
    told = []
    monkeypatch.setattr(world.windows, "remove", lambda worktree, published: told.append(published))
    world.pull(ref)
    head = world.wait_for(ref, "completed")["pulls"][0]["head"]
    world.ok("cancel", id=ref)
    world.until(lambda: told)
    assert told == [[head]]


def test_a_confined_agent_learns_nothing_of_a_file_outside_its_worktree(world, outputs, tmp_path):
    ref, _ = world.sent()
    agent = world.agent_of(ref)
    world.ok("accept", id=ref, by=agent.name)
    (secret := tmp_path / "secret").write_text("1234")

    def refusal_of(command, path, **fields):
        return world.call(command, by=agent.name, artifacts=[str(path)], **fields)["error"]["message"]

    for path in (secret, tmp_path / "absent", f"{agent.cwd}/{'../' * 20}{secret}", f"{agent.cwd}-2/file"):
        assert "outside your worktree" in refusal_of("complete", path, id=ref)
    assert "outside your worktree" in refusal_of("draft", secret, **BRIEF | {"task_ref": ref})
    assert "does not exist" in refusal_of("complete", f"{agent.cwd}/absent", id=ref)
