"""Keeping up with GitHub: idle cost, rate limits, and things that go away."""

from bot.sandbox.stage import REPO
from bot.store.tables.jobs import BACKLOG_PATIENCE, Job


def test_an_idle_repository_is_answered_by_304_alone(world, builder):
    world.poll_only()
    world.start()
    ref, _ = world.sent()
    world.wait_for_comment(ref, "`sent`")
    world.settle()
    world.settle()
    before = len(world.github.requests)
    world.settle()
    assert {seen.status for seen in world.github.requests[before:] if seen.status} == {304}


def test_a_rate_limit_is_waited_out_without_a_request(world, builder):
    world.start()
    world.settle()
    world.github.rate_limit(2, secondary=True)
    world.wait_for(world.labelled(), "sent")
    assert 1 <= sum(seen.status in (403, 429) for seen in world.github.requests) <= 4  # one read's parallel requests


def test_a_removed_installation_is_said_and_nothing_is_sent(either_world, builder):
    world = either_world
    builder.work()
    world.start()
    ref, _ = world.queued()
    world.github.uninstall(REPO)
    builder.finish()
    assert "install" in world.wait_for(ref, "queued", "gh_error")["reason"]["message"]
    assert builder.messages() == []
    world.github.install(REPO)
    world.wait_for(ref, "sent")


def test_a_deleted_issue_cancels_its_handoff(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    world.github.delete_issue(ref)
    world.wait_for(handoff_id, "cancelled")


def test_a_changed_policy_counts_at_once_and_a_broken_one_does_not(world, builder):
    world.start()
    broken = world.folder / "broken.toml"
    broken.write_text("aprovers = []")
    broken.replace(world.settings.policy)  # in one step, or the service could see it empty first
    [record] = world.until(lambda: world.audit("policy", step="refuse"))
    assert "aprovers" in record["problem"]
    world.sent()
    waiting = world.labelled()
    world.wait_for(waiting, "queued")
    world.policy["approvers"] = ["someone-else"]
    world.reload()
    world.wait_for(waiting, "cancelled", "authorization_missing")
    assert len(world.audit("policy", step="load")) == 2


def test_a_label_that_a_repository_lacks_costs_no_request(world):
    world.policy["labels"] |= {f"unused-{number}": {} for number in range(20)}
    world.poll_only()
    world.start()
    world.settle()
    lists = [seen for seen in world.github.requests if seen.path.endswith("/issues") and seen.status == 200]
    assert 0 < len(lists) < 5


def test_news_at_every_poll_does_not_stop_sends(world, builder):
    builder.work()
    world.start()
    ref, _ = world.queued()
    world.advance(BACKLOG_PATIENCE + 1)
    world.service.store.add_jobs(Job("item", f"{REPO}#99", backlog=True, delay=3600))  # a poll's cue that stays recent
    builder.finish()
    world.wait_for(ref, "sent")


def test_a_restart_does_not_read_again_what_has_not_changed(either_world, builder):
    world = either_world
    world.variables["POLL_SECONDS"] = "0.2"
    world.start()
    ref = world.labelled(by="outsider")
    world.wait_for_comment(ref, "**Next:**")
    world.wait_for_polls(2)
    world.settle()
    world.stop()
    before = len(world.github.requests)
    world.start()
    world.wait_for_polls(2)
    world.settle()
    assert not [seen.path for seen in world.github.requests[before:] if "/issues/" in seen.path]
