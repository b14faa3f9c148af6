"""Every view of a handoff says the same, and what is true now."""

import pytest

from bot.cli import printers


def messages(world, ref):
    """The reason, as `status`, `list` and `report` give it."""
    listed = [row["reason"] for row in world.ok("list")["handoffs"] if row["task_ref"] == ref]
    needs = [need for need in world.ok("report")["needs_owner"] if need["item"] == ref]
    return {reason["message"] for reason in (world.status(ref)["reason"], *listed, *needs)}


def test_a_limit_that_has_lifted_is_not_shown_as_standing(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    builder.hit_limit()
    world.wait_for(ref, reason="worker_unavailable")
    builder.finish()
    world.wait_for_comment(ref, "has lifted")
    [message] = messages(world, ref)
    assert "has lifted" in message
    assert world.ok("report")["needs_owner"][0]["next_step"] == f"Use `/handoff reply {handoff_id} continue`."


@pytest.mark.parametrize(
    ("trouble", "cure", "kind"),
    [
        ("hit_limit", "finish", "worker_unavailable"),
        ("show_dialog", "finish", "agent_blocked"),
        ("exit", "restart", "agent_not_found"),
    ],
)
def test_work_behind_the_front_of_a_queue_gives_the_agents_present_state(world, builder, trouble, cure, kind):
    getattr(builder, trouble)()
    world.start()
    refs = []
    for priority in ("low", "normal", "urgent"):  # each is first in the queue for a while
        refs.append(world.labelled(body=f"Priority: {priority}"))
        world.wait_for(refs[-1], "queued", kind)
    last, _, urgent = refs
    getattr(builder, cure)()
    world.wait_for(urgent, "sent")
    world.wait_for(last, "queued", "agent_busy")
    assert world.ok("report")["needs_owner"] == []


def test_every_handoff_has_a_title(world, builder):
    world.start()
    ref, handoff_id = world.sent("Add a flag")
    drafted = world.draft(ref, by="coordinator", scope="Fix the export\nIt drops the last row.")["handoff_id"]
    titles = {handoff_id: "Add a flag", drafted: "Fix the export"}
    assert {row["handoff_id"]: row["title"] for row in world.ok("list")["handoffs"]} == titles
    assert {each: world.status(each)["title"] for each in titles} == titles


def test_status_says_what_could_not_be_checked(world):
    world.agent()
    world.start()
    ref, handoff_id = world.sent()
    world.completed(handoff_id)
    status = world.until(lambda: (found := world.status(ref))["unchecked"] and found)
    assert status["unchecked"][0] in printers.show("status", status)
