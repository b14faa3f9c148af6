"""What an agent is told to do next."""

import pytest

from bot.sandbox.stage import REPO

FETCH = "Work waits for you. Fetch it with `coordinator inbox --agent builder`."


def next_step(world, **fields):
    return world.ok("context", by="builder", **fields)["next_step"]


@pytest.mark.parametrize("new", [False, True])
@pytest.mark.parametrize("project", [None, REPO])
def test_an_inbox_agent_hears_that_a_brief_waits_but_not_what_it_says(world, new, project):
    world.agent(via="inbox")
    world.start()
    assert next_step(world, new=new) == "Nothing waits for you."
    ref = world.labelled("Rename the frobnicator")
    world.wait_for(ref, "queued", "awaiting_fetch")
    answer = world.ok("context", by="builder", project=project, new=new)
    assert answer["next_step"] == FETCH and "frobnicator" not in str(answer)
    assert world.status(ref)["state"] == "queued"


def test_an_inbox_agent_fetches_a_reply_at_once_and_its_next_brief_when_it_is_free(world):
    world.agent(via="inbox")
    world.start()
    first, _ = world.queued("First")
    world.queued("Second")
    [held] = [entry["handoff_id"] for entry in world.ok("inbox", by="builder")["handoffs"]]
    world.ok("accept", id=held, by="builder")
    assert next_step(world).startswith(f"Go on with handoff {held}")
    world.ok("ask", id=held, by="builder", text="Keep it?")
    world.ok("reply", id=held, text="Yes.")
    world.wait_for(first, reason="awaiting_fetch")
    assert next_step(world) == FETCH
    world.ok("inbox", by="builder")
    world.ok("complete", id=held, by="builder", source_refs=["https://example.com/log"])
    assert next_step(world) == FETCH


def test_an_agent_in_a_pane_hears_that_work_is_queued(world, builder):
    builder.work()
    world.start()
    world.queued()
    assert next_step(world).startswith("Work is queued for you")
