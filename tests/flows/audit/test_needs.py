"""What needs the owner, the figures of a report, the daily summary, and outages."""

from datetime import datetime

import pytest

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Summary
from bot.domain.posts.summary import last_due
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.queries import dashboard, first_page, monitoring
from bot.sandbox.stage import LABEL, OWNER, REPO
from bot.terminals.machines import Machines

HOUR = 3600


def needs(world):
    world.settle()
    found = [(need["item"], need["kind"]) for need in world.ok("report")["needs_owner"]]
    page = first_page.gather(world.service, Caller("owner", "owner"), None)
    assert found == [(entry.need["item"], entry.need["kind"]) for entry in page.entries]
    return found


@pytest.mark.parametrize("end", ["close", "unlabel", "delete_issue"])
def test_an_entry_goes_when_there_is_nothing_left_to_do(world, builder, end):
    world.start()
    world.labelled(by="outsider")
    done, handoff_id = world.sent()
    world.completed(handoff_id)
    builder.finish()
    failed, handoff_id = world.sent()
    world.ok("reject", id=handoff_id, by="builder", summary="No access.")
    assert needs(world) == [(done, "unverified"), (failed, "rejected")]
    assert world.ok("report")["needs_owner"][1]["text"] == "No access."
    getattr(world.github, end)(failed, *[LABEL] * (end == "unlabel"))
    world.ok("verify", id=done, accept_all_criteria=True)
    assert needs(world) == []


def test_running_work_whose_approver_has_left_is_listed(world, builder):
    world.poll_only()
    world.policy["approvers"].append("lead")
    world.start()
    ref, _ = world.sent(by="lead")
    world.policy["approvers"].remove("lead")
    world.reload()
    assert needs(world) == [(ref, "authorization_missing")]


def test_the_reports_tell_time_queued_worked_and_waited_apart(world, builder):
    world.policy["lease_seconds"] = 10 * HOUR
    world.start()
    first, handoff_id = world.sent("First")
    second, _ = world.queued("Second")
    world.ok("accept", id=handoff_id, by="builder")
    world.advance(HOUR)
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    world.advance(2 * HOUR)
    rows = world.ok("report", by_item=True)["items"]
    hours = [(row["item"], row["needs"], row["queued_seconds"] // HOUR, row["worked_seconds"] // HOUR) for row in rows]
    assert hours == [(first, "question", 0, 1), (second, None, 3, 0)]
    [repo] = world.ok("report", by_repo=True)["repos"]
    assert (repo["handoffs"], repo["waited_longest_seconds"] // HOUR, round(repo["waited_median_seconds"] / HOUR)) == (
        2,
        2,
        1,
    )


@pytest.mark.parametrize(
    ("now", "due"),
    [
        ("2027-03-27T06:29:00Z", "2027-03-26T06:30:00Z"),
        ("2027-03-27T06:30:00Z", "2027-03-27T06:30:00Z"),
        ("2027-03-28T05:30:00Z", "2027-03-28T05:30:00Z"),
    ],
)
def test_the_summary_is_due_by_the_clocks_of_its_time_zone(now, due):
    summary = Summary(issue=f"{REPO}#1", at="07:30", timezone="Europe/Berlin")
    assert iso(last_due(summary, datetime.fromisoformat(now).timestamp())) == due


@pytest.mark.parametrize("private", [True, False])
def test_the_summary_comes_once_a_day_if_anything_happened_and_names_nothing_private_in_public(world, builder, private):
    world.github.add_repo("octo-owner/desk", [LABEL], private=private)
    world.policy["repos"].append("octo-owner/desk")
    world.policy["summary"] = {"issue": (issue := world.github.open_issue("octo-owner/desk", "Summary"))}
    world.start()
    _, handoff_id = world.sent("Rename the walrus")
    world.ok("cancel", id=handoff_id)
    world.settle()
    for _ in range(4):
        world.advance(12 * HOUR)
        world.run(20)
        world.restart()
    [summary] = world.comments(issue)
    assert ("walrus" in summary, f"{REPO}#1" in summary, "not shown here" in summary) == (private, private, not private)


def test_a_machine_that_is_down_for_ten_minutes_reaches_the_owner_once(world, builder):
    world.policy["summary"] = {"issue": (issue := world.github.open_issue(REPO, "Summary"))}
    world.start()

    def unreachable(*_):
        raise Refusal(Kind.TIMEOUT, "It did not answer.", "Wake it.")

    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(Machines, "look", unreachable)
        world.until(lambda: dashboard.notices(world.service))
        assert needs(world) == []
        for _ in range(3):
            world.advance(300)
            world.run(20)
        assert needs(world) == [(None, "timeout")] and [
            f"@{OWNER} the machine `local`" in it for it in world.comments(issue)
        ] == [True]
        [figure] = [each for each in monitoring.gauges_and_counters(world.service)[0] if each.name == "outage_seconds"]
        assert figure.value["local"] >= 600
    world.until(lambda: not needs(world), 60)


def test_an_outage_of_github_shows_on_every_page_with_its_start(world, builder):
    world.poll_only()
    world.start()
    world.github.down = True
    [(words, since)] = world.until(lambda: dashboard.notices(world.service), 120)
    world.run(30)
    assert words.startswith("GitHub cannot be reached") and dashboard.notices(world.service)[0][1] == since
    world.github.down = False
    world.until(lambda: not dashboard.notices(world.service), 400)
