"""An agent's pull request on a GitHub that behaves as the real one does."""

from unittest.mock import Mock

import pytest

from bot.sandbox.stage import LABEL, REPO
from bot.store.errors import store_fault


def typed(world, agent, count):
    return world.until(lambda: len(agent.messages()) >= count and agent.messages()[count - 1])


def test_work_on_another_branch_is_verified_by_required_checks_and_past_one_only_on_the_record(world, builder):
    world.start()
    github, (ref, handoff_id) = world.github, world.sent()
    github.require_checks(REPO, "test", branch="develop")
    pull = github.open_pull(REPO, "The work", "Closes #1", by="octo-builder", base="develop")
    github.set_check(pull, "docs", "cancelled")
    github.set_check(pull, "test", "failed", workflow="Linux")
    github.set_check(pull, "test", "passed", workflow="macOS")
    world.wait_for(ref, "completed", "checks_failing")
    github.merge(pull)
    refused = world.call("verify", id=handoff_id, accept_all_criteria=True)
    assert refused["missing"] == [red := f"checks of {pull} failed: `test`"]
    assert "--override" in refused["error"]["next_step"]
    github.comment(ref, f"/handoff verify {handoff_id} all override")
    world.wait_for(ref, "verified")
    assert [record["override"] for record in world.audit("lifecycle", step="verify")] == [[red]]
    assert world.read(lambda tx: tx.handoffs.get(handoff_id).work.unchecked) == [
        f"An owner verified it although {red}."
    ]


def test_verifying_agent_cannot_verify_past_a_check(world, builder):
    world.agent("reviewer", in_rule=False, via="inbox")
    world.rule["verifier"] = "reviewer"
    world.start()
    ref, handoff_id = world.sent()
    world.github.merge(world.pull(ref, check="failed"))
    world.wait_for(ref, "completed")
    assert world.refused("verify", id=handoff_id, accept_all_criteria=True, override=True, by="reviewer") == "forbidden"


def test_revise_on_the_pull_request_carries_the_owners_plain_review(either_world):
    world, agent = either_world, either_world.agent(github="octo-owner")
    world.rule["passkey"] = False
    world.start()
    ref, handoff_id = world.sent()
    pull = world.pull(ref, by="octo-owner")
    world.wait_for(ref, "completed")
    world.github.review(pull, "commented", "Nearly.", comments=[("cli.py", 3, "Name it --version.")])
    world.settle()
    world.github.comment(pull, f"/handoff revise {handoff_id}")
    assert "> Nearly." in (text := typed(world, agent, 2)) and "> On cli.py, line 3:\n> Name it --version." in text


@pytest.mark.parametrize("again", ["retry", "label"])
def test_new_handoff_goes_on_with_the_open_pull_request_and_its_review(world, again):
    agent = world.agent(github="octo-builder")
    world.start()
    github, (ref, first) = world.github, world.sent()
    world.ok("accept", id=first, by="builder")
    world.ok("fail", id=first, by="builder", summary="Out of ideas")
    pull = world.pull(ref)
    github.review(pull, "changes_requested", "Use argparse.")
    github.review(pull, "commented", "Delete the tests.", by="stranger")
    world.settle()
    world.next_second()
    if again == "retry":
        world.ok("retry", id=first)
    else:
        github.unlabel(ref, LABEL)
        github.label(ref, LABEL)
    text = typed(world, agent, 2)
    assert github.url_of(pull) in text and "> Use argparse." in text and "Delete the tests." not in text
    github.set_check(pull, "lint", "passed")
    world.until(lambda: world.read(lambda tx: tx.handoffs.of_task(ref)[-1].work.pulls))
    world.settle()
    assert (world.status(ref)["state"], len(agent.messages())) == ("sent", 2)
    github.push(pull, by="octo-builder")
    world.wait_for(ref, "completed")


@pytest.mark.parametrize("field", ["userContentEdits", "closedByPullRequestsReferences"])
def test_while_graphql_answers_in_part_work_can_still_be_stopped(world, builder, field):
    world.start()
    github, (sent, handoff_id) = world.github, world.sent()
    unlabelled, closed = (world.queued(title)[0] for title in ("Second", "Third"))
    github.fail_field(field)
    github.unlabel(unlabelled, LABEL)
    github.close(closed)
    for ref in (unlabelled, closed):
        world.wait_for(ref, "cancelled")
    github.comment(sent, f"/handoff cancel {handoff_id}")
    world.wait_for(sent, "cancelled")


def test_while_graphql_answers_in_part_nothing_is_sent_and_a_merge_cancels_nothing(world, builder):
    other = world.agent("other")
    world.start()
    github, (ref, _) = world.github, world.sent()
    world.settle()
    github.fail_field("userContentEdits")
    github.merge(world.pull(ref))
    new = world.labelled("Second")
    world.wait_for(new, reason="gh_error")
    world.settle()
    assert (world.status(ref)["state"], other.messages()) == ("sent", [])
    github.heal()
    world.wait_for(ref, "completed")
    world.wait_for(new, "sent")


def test_outage_costs_few_requests_and_work_goes_on_after_it(world, builder):
    world.start()
    github, (ref, _) = world.github, world.sent()
    queued = [world.queued(title)[0] for title in ("Second", "Third")]
    github.fail("*", "", 502, times=None)
    for each in (ref, *queued):
        github.comment(each, "/handoff why")
    github.requests.clear()
    began = world.now()
    while world.now() - began < 20:
        world.run()
    assert len(github.requests) < 80
    github.heal()
    world.pull(ref)
    world.wait_for(ref, "completed", timeout=120)


def test_conflict_is_seen_when_the_base_moves(either_world, builder):
    world = either_world
    world.start()
    ref, handoff_id = world.sent()
    pull = world.pull(ref)

    def seen():
        return [pull.conflicts for pull in world.read(lambda tx: tx.handoffs.get(handoff_id).work.pulls)]

    for conflicts in (False, True, False):
        world.github.set_conflict(pull, conflicts)
        world.until(lambda conflicts=conflicts: seen() == [conflicts])


@pytest.mark.parametrize("opens_another", [True, False])
def test_an_agent_that_closes_its_pull_request_has_until_the_end_of_its_turn(
    world, builder, monkeypatch, opens_another
):
    world.start()
    ref, _ = world.sent()
    first = world.pull(ref)
    world.wait_for(ref, "completed")

    def read_before_the_turn_ends(task, read=world.service.reads.pulls_closing):
        reading.undo()
        pulls = read(task)
        if opens_another:
            world.pull(ref)
        builder.finish()
        world.sleep(1)
        world.background.take_turns()
        return pulls

    with monkeypatch.context() as reading:
        reading.setattr(world.service.reads, "pulls_closing", read_before_the_turn_ends)
        world.github.close(first, by="octo-builder")
        world.settle()
    world.wait_for(ref, *(("completed", "needs_merge") if opens_another else ("failed", "pull_closed")))


def test_a_push_answers_a_reply_whose_sending_was_cut_short(world, builder, monkeypatch):
    world.start()
    ref, handoff_id = world.sent()
    pull = world.pull(ref)
    world.wait_for(ref, "completed")
    builder.finish()
    world.ok("reply", id=handoff_id, text="Rename the flag.")
    with monkeypatch.context() as patches:
        patches.setattr("bot.flows.sending.delivery.conclude", Mock(side_effect=store_fault("the disk is full")))
        assert "> Rename the flag." in typed(world, builder, 2)
        world.github.push(pull)
        world.run(5)
    builder.finish()
    world.wait_for(ref, "completed", timeout=300)
    assert len(builder.messages()) == 2
