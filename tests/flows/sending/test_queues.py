"""Which work goes next, and what a dry run leaves of it."""

from bot.sandbox.stage import REPO


def test_work_waits_by_priority_then_label_time(world, builder):
    world.start()
    _, current = world.sent("First")
    refs = [world.labelled(title, body) for title, body in [("Low", "### Priority\nlow"), ("Old", ""), ("New", "")]]
    urgent = world.labelled("Urgent", "### Priority\nurgent")
    world.wait_for_comment(urgent, "It waits for its turn")
    world.settle()
    assert world.status(refs[0])["queue"]["place"] == 4
    assert world.status(refs[1])["queue"]["ahead"] == [f"{REPO}#1", urgent]
    for ref in (urgent, refs[1], refs[2], refs[0]):
        world.completed(current)
        builder.finish()
        current = world.wait_for(ref, "sent")["handoff_id"]
    assert len(builder.messages()) == 5


def test_a_dry_run_before_the_first_run_types_and_posts_nothing_then_or_later(world, builder):
    world.token("owner")
    world.start(dry_run=True)
    ref = world.labelled()
    world.wait_for(ref, reason="dry_run")
    assert world.github.writes == []
    world.sleep(2)
    world.restart()
    world.wait_for(ref, None, "authorization_missing")
    assert builder.messages() == []


def test_work_that_was_queued_before_a_dry_run_is_sent_after_it(world, builder):
    builder.work()
    world.start()
    ref, _ = world.queued()
    world.stop()
    builder.finish()
    world.start(dry_run=True)
    world.wait_for(ref, reason="dry_run")
    world.restart()
    world.wait_for(ref, "sent")
