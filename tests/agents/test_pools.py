"""A pool with `confine = false` starts each real program, whose permission requests are answered from afar."""

import json
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.clones import clone
from tests.support.model_server import Call, ModelServer, Run, Say
from tests.support.real_agents import HARNESSES, RealAgent

pytestmark = [pytest.mark.agents, pytest.mark.timeout(400)]

WIRED = [f'{name}="${name}"' for name in ("OPENCODE_CONFIG_CONTENT", "CLAUDE_CODE_SANDBOXED")]


@pytest.fixture(params=HARNESSES)
def real(world, request):
    program, *flags = request.param.split()
    with ModelServer() as model, RealAgent(program, world.tmux, model) as agent:
        world.tmux.start("mine", ["sleep", "3600"])
        # Of the pool's variables, its agent keeps only those of its wiring, and the way to its own `coordinator`.
        given = (f"{name}={shlex.quote(value)}" for name, value in agent.env.items() if name != "PATH")
        kept = f'PATH="${{PATH%%:*}}:{agent.env["PATH"]}" {" ".join(WIRED)}'
        start = ["sh", "-c", f'exec env -i {" ".join(given)} {kept} "$@"', "sh", program, *flags]
        world.policy["pools"] = {
            "builders": {"start": start, "checkouts": [str(clone(agent.project))], "size": 1, "confine": False}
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
        assert (world.status(ref)["reason"] or {}).get("kind") != "paused", world.status(ref)["reason"]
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


@pytest.mark.parametrize("real", ["claude --permission-mode plan"], indirect=True)
def test_allowing_a_plan_takes_claude_code_out_of_plan_mode(world, real):
    def write_plan(tools):
        path = re.search(r"/[\w./-]+/plans/[\w-]+\.md", json.dumps(real.model.requests[0].body))[0]
        return "Write", {"file_path": path, "content": "Touch a file."}

    (real.home / ".claude/settings.json").write_text('{"disableAutoMode": "disable"}')  # it needs the real service
    leave = SimpleNamespace(call=lambda tools: ("ExitPlanMode", {}))
    real.model.will(SimpleNamespace(call=write_plan), leave, Run("touch planned"))
    world.start()
    ref = world.labelled()
    plan = request_for(world, ref, "Touch a file.")
    assert plan["tool"] == "ExitPlanMode"
    world.ok("allow", id=plan["id"])
    world.ok("allow", id=request_for(world, ref, "touch planned")["id"])
    world.until(Path(world.status(ref)["window"]["worktree"], "planned").exists)


@pytest.mark.parametrize("real", ["codex --approve-for-me"], indirect=True)
def test_codex_with_a_reviewer_of_its_own_puts_its_request_to_that(world, real):
    real.model.will(Run("touch reviewed"))
    world.start()
    ref = world.labelled()
    worktree = Path(world.wait_for(ref, "sent", timeout=90)["window"]["worktree"])
    world.until(lambda: (worktree / "reviewed").exists() or world.status(ref).get("permission_requests"), 60)
    assert (worktree / "reviewed").exists()
