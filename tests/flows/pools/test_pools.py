"""Pools: starting, parking, making room, recovery and faults. Git and the windows are in memory."""

import pytest

from bot.domain.errors import Kind, Refusal
from bot.sandbox.stage import LABEL, OWNER, REPO


@pytest.fixture
def pool(world):
    def start(**table):
        world.pool(github="octo-builder", **table)
        world.rule["unattended"] = True
        world.start()

    return start


def mentions(world, *refs):
    world.settle()
    return [body for ref in refs for body in world.comments(ref) if body.startswith(f"@{OWNER}")]


def asks(world, ref):
    agent = world.agent_of(ref)
    world.ok("ask", id=ref, by=agent.name, text="Which one?")
    agent.finish()
    world.until(lambda: world.status(ref)["parked"])
    return agent


def test_each_handoff_has_its_own_agent_branch_and_token_up_to_the_size(world, pool):
    pool(size=2)
    (first, first_id), (second, _) = world.sent("One"), world.sent("Two")
    third, _ = world.queued("Three")
    agent, other = world.agent_of(first), world.agent_of(second)
    assert (agent.worktree.branch, len(world.windows.open_agents())) == ("handoff/1-one", 2)
    assert world.refused("accept", id=first_id, by=other.name) == "forbidden"
    [listed] = world.ok("agents")["pools"]
    assert (listed["at_work"], listed["queued"], listed["windows"][0]["task_ref"]) == (2, 1, first)
    world.github.unlabel(first, LABEL)
    world.wait_for(third, "sent")
    assert (agent.is_open, world.status(first)["stopped"], world.status(first)["window"]["stage"]) == (
        False,
        "closed",
        "done",
    )
    assert world.refused("inbox", by=agent.name) == "unauthorized"


def test_nothing_is_started_for_a_label_that_does_not_pass_the_gate(world, pool):
    pool()
    world.wait_for(world.labelled(by="outsider"), reason="authorization_missing")
    world.queued("Waits", "Blocked by #1")
    assert not world.windows.calls


def test_a_parked_window_makes_room_and_its_answer_goes_first_in_the_same_conversation(world, pool):
    pool(size=1, parked=0)
    first, _ = world.sent("One")
    agent, conversation = asks(world, first), world.agent_of(first).conversation
    second, _ = world.sent("Two")
    third, _ = world.queued("Three")
    assert not agent.is_open
    world.github.comment(first, "The short one.")
    world.settle()
    asks(world, second)
    world.until(lambda: len(agent.messages()) == 2)
    assert agent.resumed == [None, conversation] and world.status(third)["state"] == "queued"


def test_a_crash_is_retried_once_in_the_same_worktree_which_is_kept(world, pool):
    pool()
    ref, first_id = world.sent()
    agent = world.agent_of(ref)
    agent.worktree.commits, agent.worktree.dirty = 2, True
    agent.exit()
    world.until(lambda: (status := world.status(ref))["handoff_id"] != first_id and status["state"] == "sent")
    second = world.agent_of(ref)
    assert (
        second.worktree is agent.worktree and "It left 2 commit(s)" in second.messages()[0] and not mentions(world, ref)
    )
    second.exit()
    world.wait_for(ref, "failed", "session_lost")
    assert len(mentions(world, ref)) == 1 and "Its worktree is kept" in world.comments(ref)[0]


def test_each_new_conflict_is_sent_back_at_most_twice(world, pool):
    pool()
    ref, _ = world.sent()
    agent, pull = world.agent_of(ref), world.pull(ref)
    agent.finish()
    world.github.set_conflict(pull)
    for count in (2, 3):
        world.until(lambda count=count: len(agent.messages()) == count, 400)
        world.github.push(pull)
        agent.finish()
    world.wait_for(ref, "completed", "merge_conflict", 400)
    assert "conflicts with its base" in mentions(world, ref)[-1] and len(agent.messages()) == 3


FAULTS = {
    "a missing checkout": lambda windows: windows.checkouts.clear(),
    "a failing prepare": lambda windows: windows.fail("prepare", "make: no such target"),
    "a full disk": lambda windows: windows.fail("worktree"),
    "a dialog at launch": lambda windows: setattr(windows, "at_launch", lambda agent: agent.show_dialog()),
    "an agent that exits": lambda windows: setattr(windows, "at_launch", lambda agent: agent.exit()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_agent_that_will_not_start_pauses_the_pool_and_calls_the_owner_once(world, pool, fault):
    pool(prepare=["make"], size=2)
    windows, sound = world.windows, dict(world.windows.checkouts)
    FAULTS[fault](windows)
    refs = [world.labelled(title) for title in "ABC"]
    for ref in refs:
        world.wait_for(ref, "queued", "paused", 240)
    assert len(mentions(world, *refs)) == 1 and not windows.open_agents()
    calls = len(windows.calls)
    world.run(600)
    assert len(windows.calls) == calls and world.ok("report")["needs_owner"][0]["kind"] == "paused"
    windows.checkouts, windows.faults, windows.at_launch = sound, {}, lambda agent: None
    world.ok("pause", off=True)
    world.wait_for(refs[0], "sent")


@pytest.mark.parametrize("seconds", [0, 60])
def test_a_fetch_that_fails_for_a_while_pauses_nothing(world, pool, seconds):
    pool()
    world.windows.fail("worktree", "`git fetch` failed: cannot lock ref 'refs/remotes/origin/handoff/2'")
    ref = world.labelled()
    world.until(lambda: world.windows.calls)
    for _ in range(seconds // 2):
        world.github.comment(ref, "/handoff why")  # which must not use up its tries
        world.run(2)
    world.windows.faults.clear()
    world.wait_for(ref, "sent", timeout=90)
    assert not world.audit(step="pause_pool") and len(world.windows.open_agents()) == 1


def test_a_branch_that_is_someone_elses_fails_only_its_own_handoff(world, pool):
    pool()
    world.windows.branches.add((REPO, "handoff/1-one"))
    assert "exists already" in world.wait_for(world.labelled("One"), "failed")["reason"]["message"]
    world.sent("Two")


@pytest.mark.parametrize("step", ["worktree", "open"])
def test_a_crash_between_two_steps_leaves_one_agent_and_one_window(world, pool, step):
    pool()

    def fail_once(method):
        if method == step:
            world.windows.after = lambda method: None
            raise Refusal(Kind.AUDIT_FAILED, "The service died.", "Start it.")

    world.windows.after = fail_once
    ref, _ = world.sent()
    assert (len(world.windows.open_agents()), len(world.agent_of(ref).messages())) == (1, 1)


@pytest.mark.parametrize(("private", "shown"), [(True, True), (False, False)])
def test_a_comment_allows_only_a_request_that_it_could_read(world, pool, private, shown):
    world.github.repo(REPO).private = private
    pool()
    ref, _ = world.sent()
    hook = {"by": world.agent_of(ref).name, "key": "1", "tool": "Bash", "text": "make deploy"}
    world.ok("permission", **hook)
    [told] = mentions(world, ref)
    assert ("make deploy" in told, world.status(ref)["parked"]) == (shown, True)
    world.github.comment(ref, "/handoff allow")
    world.settle()
    assert world.ok("permission", **hook)["decision"] == ("allow" if shown else None)
    world.github.comment(ref, "/handoff deny Use staging.")
    world.settle()
    assert world.ok("permission", **hook)["reason"] == ("" if shown else "Use staging.")
