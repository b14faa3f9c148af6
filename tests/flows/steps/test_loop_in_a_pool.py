"""A loop's check runs in the worktree of a pool's agent, where it is confined."""

from bot.terminals import machines


def test_the_check_stays_in_the_worktree_even_if_the_agent_has_left_it(world, monkeypatch):
    world.pool(github="octo-builder")
    world.rule["unattended"] = True
    world.policy["checks"] = {"tests": {"run": ["./test"]}}
    folders = []
    monkeypatch.setattr(machines.Workspace, "check", lambda _, check, cwd: folders.append(cwd) or True)
    world.start()
    ref, _ = world.sent()
    agent = world.agent_of(ref)
    world.ok("ask", id=ref, by=agent.name, text="Which one?")
    agent.finish()
    world.until(lambda: world.status(ref)["parked"])
    agent.cwd = "/elsewhere"
    other, _ = world.sent("Another item, whose label covers the loop")
    world.pull(other)
    world.wait_for(other, "completed")
    draft = world.draft(other, agent=None, agent_id=agent.pane_id, loop={"until": "tests"})
    world.ok("send", id=draft["handoff_id"], issue=other, label="approved", confirm=f"{draft['host']}/{agent.pane_id}")
    world.until(lambda: folders)
    assert folders == [agent.worktree.path]
