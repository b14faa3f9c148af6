"""What an agent may see and do of work that is not its own."""

from tests.support.world import BRIEF


def test_an_agent_cannot_read_an_offer_before_it_has_passed_the_gate(world, builder):
    world.start()
    offered = world.ok(
        "offer", task_ref=world.github.open_issue("octo-owner/app", "Task", ""), agent="builder", **BRIEF
    )
    assert world.refused("status", ref=offered["handoff_id"], by="builder") == "forbidden"
    assert world.ok("inbox", by="builder")["handoffs"] == []
