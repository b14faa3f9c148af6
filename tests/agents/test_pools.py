"""A pool starts each real program in a new worktree, and its permission requests are answered from afar."""

import shlex
from pathlib import Path

import pytest

from tests.support.clones import clone
from tests.support.model_server import Call, ModelServer, Run, Say
from tests.support.real_agents import HARNESSES, RealAgent

pytestmark = [pytest.mark.agents, pytest.mark.timeout(400)]


@pytest.fixture(params=HARNESSES)
def real(world, request):
    with ModelServer() as model, RealAgent(request.param, world.tmux, model) as agent:
        world.tmux.start("mine", ["sleep", "3600"])
        # Of the pool's variables, its agent keeps only the PATH that leads to its own `coordinator`.
        given = (f"{name}={shlex.quote(value)}" for name, value in agent.env.items() if name != "PATH")
        kept = f'PATH="${{PATH%%:*}}:{agent.env["PATH"]}" OPENCODE_CONFIG_CONTENT="$OPENCODE_CONFIG_CONTENT"'
        start = ["sh", "-c", f'exec env -i {" ".join(given)} {kept} "$@"', "sh", agent.harness]
        world.policy["pools"] = {
            "builders": {"start": start, "checkouts": [str(clone(agent.project))], "size": 1, "parked": 0}
        }
        world.rule.update(agents=["builders"], unattended=True)
        yield agent
        for pane in world.tmux.run("list-panes", "-aF", "#D").split():
            print(world.tmux.run("capture-pane", "-pt", pane))
        world.stop()


def settings_of(agent):
    names = (".claude/settings.json", ".codex/hooks.json", ".config/opencode/plugins/coordinator.js")
    return [(agent.home / name).exists() and (agent.home / name).read_text() for name in names]


def request_for(world, ref, words):
    def found():
        return next((each for each in world.status(ref).get("permission_requests", ()) if words in each["text"]), None)

    return world.until(found, 90, lambda: str(world.status(ref)["reason"]))


def test_it_takes_its_brief_and_runs_only_what_is_allowed(world, real):
    before, model = settings_of(real), real.model
    model.will(Run("touch allowed"), Call("inbox"), Run("touch denied"), Say(), Run("touch unanswered"))
    world.start()
    ref = world.labelled("Add `a` flag; $(touch ran) --force")
    allowed = request_for(world, ref, "touch allowed")
    status = world.ok("status", ref=ref, text=True)
    worktree, handoff_id = Path(status["window"]["worktree"]), status["handoff_id"]
    assert model.turns() == [status["text"]]
    assert worktree != real.project and not (worktree / "allowed").exists()

    world.ok("allow", id=allowed["id"])
    world.ok("deny", id=request_for(world, ref, "touch denied")["id"], reason="Use the other one.")
    world.until(lambda: model.requests[-1].mentions("Use the other one."), 60)
    assert model.requests[2].count(handoff_id) > model.requests[1].count(handoff_id)  # its MCP tools answer
    request_for(world, ref, "touch unanswered")  # after the nudge
    world.ok("cancel", id=handoff_id)
    window = world.until(lambda: (found := world.status(ref)["window"])["stage"] == "done" and found)
    assert "uncommitted" in window["kept"] and settings_of(real) == before
    assert {path.name for path in worktree.iterdir()} == {".git", "notes.txt", "allowed"}


def test_its_conversation_is_resumed_after_its_window_was_closed_to_make_room(world, real):
    world.start()
    ref = world.labelled("Remember the walrus")
    world.wait_for(ref, "sent", timeout=90)
    world.ok("ask", id=ref, text="Which one?")
    world.until(lambda: world.status(ref)["window"]["stage"] == "closed", 60)
    world.ok("reply", id=ref, text="The grey one.")
    world.until(lambda: "The grey one." in real.model.turns()[-1], 90, lambda: str(world.status(ref)["reason"]))
    assert "Carry out this brief" in real.model.requests[-1].prompts[0]
