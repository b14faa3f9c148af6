"""What Coordinator takes of GitHub's hourly limits."""

import pytest

from bot.domain.authorization.item_record import LabelNotice
from bot.domain.posts import budget
from bot.flows.background import floods, pull_watcher
from bot.flows.doctor import running
from bot.flows.posting.budget import writes_left
from bot.flows.queries.monitoring import gauges_and_counters
from bot.store.tables.jobs import Job
from tests.bench import limits
from tests.support.facts import pull, table

pytestmark = pytest.mark.long


def test_a_handoff_takes_at_most_eight_writes_whatever_the_queue(either_world):
    world = either_world
    world.rule.update(verify="merge", unattended=True)
    world.pool(size=1, github="octo-builder")
    world.start()
    refs = [world.labelled() for _ in range(3)]
    limits.play(world, refs, last=2, pace=0.05)
    assert [world.status(ref)["state"] for ref in refs[:2]] == ["verified"] * 2
    assert max(len(world.audit("gh", stage="attempt", item=ref)) for ref in refs) <= 8


def test_when_writes_run_short_a_question_goes_first_and_edits_wait_and_merge(world, builder):
    world.variables["WRITE_SPACING_SECONDS"] = "1"
    world.start()
    ref, handoff_id = world.sent()
    world.wait_for_comment(ref, "`sent`")
    with world.service.store.write() as tx:
        for _ in range(budget.WRITES_AN_HOUR - budget.KEPT_FOR_CALLS):
            tx.audit.append("gh", stage="outcome", outcome="written")
    before, left = len(world.github.writes), writes_left(world.service)
    world.ok("accept", id=handoff_id, by="builder")
    world.settle()
    world.ok("ask", id=handoff_id, by="builder", text="Which one?")
    world.wait_for_comment(ref, "Which one?")
    assert [write.method for write in world.github.writes[before:]] == ["POST"]
    [figure] = [each.value for each in gauges_and_counters(world.service)[0] if each.name == "github_left"]
    assert figure["writes"] == left - 1 and figure["rest"] and figure["graphql"]
    [check] = running._limits(world.service)
    assert check.status == "warning" and f"{left - 1} writes" in check.message

    world.advance(budget.HOUR)
    world.wait_for_comment(ref, "`accepted` (`question`)")
    assert [write.method for write in world.github.writes[before:]].count("PATCH") == 1


@table(
    "after, is_news",
    {
        "one more has passed": ("passed passed pending", False),
        "one more has begun": ("passed pending pending pending", False),
        "one has failed": ("passed failed pending", True),
        "all have passed": ("passed passed passed", True),
        "all are gone": ("", True),
    },
)
def test_only_a_check_that_changes_the_outcome_is_news(after, is_news):
    before, now = (
        pull(checks=[(f"job {at}", result) for at, result in enumerate(results.split())])
        for results in ("passed pending pending", after)
    )
    assert before.has_news_in(now.checks) is is_news


@pytest.mark.parametrize("has_outlines", [True, False])
def test_a_poll_compares_few_pull_requests_and_misses_no_change(world, monkeypatch, has_outlines):
    monkeypatch.setattr(pull_watcher, "AT_ONCE", 1)
    world.poll_only()
    world.variables["POLL_SECONDS"] = "5"
    world.agent(via="inbox", github="octo-builder")
    world.start()
    pulls = {}
    for _ in range(4):
        handoff_id = world.wait_for(ref := world.labelled(), "queued", "awaiting_fetch")["handoff_id"]
        world.ok("inbox", by="builder")
        world.completed(handoff_id, source_refs=[pulls.setdefault(ref, world.pull(ref))])
        world.wait_for(ref, "completed", "needs_merge")
    if not has_outlines:
        world.github.fail_field("statusCheckRollup")
    world.wait_for_polls(3)
    asked = len(world.github.requests)
    world.run(5)
    assert sum("check-runs" in seen.path for seen in world.github.requests[asked:]) == (1 if has_outlines else 4)
    red, conflicting = list(pulls)[:2]
    world.github.set_check(pulls[red], "tests", "failed")
    world.github.set_conflict(pulls[conflicting])
    world.run(5)
    assert world.status(red)["reason"]["kind"] == "checks_failing"
    world.wait_for(conflicting, "completed", "merge_conflict")


def test_a_flood_is_spread_out_and_puts_off_nothing_else():
    spreading, many = floods.Floods(), [Job("item", f"a/b#{number}") for number in range(2000)]
    assert spreading.spread(many[:3], 3, 100) == many[:3]
    delays = [job.delay for job in spreading.spread([*many, Job("item", "a/other#1")], floods.FLOOD, 100)]
    assert delays[:3] == [0, 1, 2] and delays[-2:] == [floods.LONGEST, 0]
    assert spreading.spread(many[:3], 3, 110) == many[:3]
    assert [job.delay for job in spreading.spread(many[:1], floods.FLOOD, 120)] == [floods.LONGEST - 19]


def test_a_flood_of_labels_does_not_put_off_a_removed_one():
    added = LabelNotice(label="approved", action="labeled", actor_id=1, at=100, received_at=100)
    notices = [added, added, added.model_copy(update={"action": "unlabeled"})]
    jobs = floods.Floods().spread([Job("item", "a/b#1", notice) for notice in notices], floods.FLOOD, 100)
    assert [job.delay for job in jobs] == [0, 1, 0]
