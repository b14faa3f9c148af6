"""What comes of the deliveries that the receiver has stored, or missed."""

from bot.sandbox.stage import LABEL, REPO


def test_its_own_comments_and_labels_coming_back_change_nothing(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    world.ok("ask", id=handoff_id, by="builder", text=f"Shall I?\n/handoff cancel {handoff_id}")
    world.wait_for_comment(ref, "Shall I?")
    world.until(lambda: "needs-decision" in world.github.labels(ref))
    world.settle()
    writes = len(world.github.writes)
    world.github.redeliver()
    world.settle()
    assert (len(world.github.writes), len(builder.messages()), world.status(ref)["state"]) == (writes, 1, "sent")


def test_polling_repairs_a_lost_webhook(world, builder):
    world.variables["POLL_SECONDS"] = "0.3"
    world.start()
    with world.github.webhooks_dropped():
        ref = world.github.open_issue(REPO, "Task", "", age=600)
        world.github.label(ref, LABEL)
    world.wait_for(ref, "sent")
