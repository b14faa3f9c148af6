"""What Coordinator's own comments say, to whom, and how often."""

import pytest

from bot.domain.handoffs.deadlines import PATIENCE
from bot.domain.posts.status import NEWS_SECONDS
from bot.domain.posts.write import status_key
from bot.sandbox.stage import OWNER, REPO

SECRET = f"{OWNER}/secret"


def said(world, ref):
    world.settle()
    return "\n".join(world.comments(ref))


def pane_of(status):
    return f"{status['host']}/{status['agent_id']}"


@pytest.mark.parametrize("target", ["builder", "Builder", None])
def test_a_draft_names_no_pane_and_either_name_confirms_it(world, builder, target):
    world.rule["confirm"] = True
    world.start()
    ref = world.labelled("Task", "It fails to read /etc/app/conf.")
    status = world.wait_for(ref, "drafted", "not_confirmed")
    command = f"/handoff confirm {status['handoff_id']}"
    world.github.comment(ref, f"{command} another")
    world.wait_for_comment(ref, "did nothing")
    assert pane_of(status) not in said(world, ref) and f"{command} builder" in said(world, ref)
    world.github.comment(ref, f"{command} {target or pane_of(status)}")
    world.wait_for(ref, "sent")


def test_only_status_gives_the_pane_of_an_agent_that_needs_its_owner(world, builder):
    builder.show_dialog()
    world.start()
    ref = world.labelled()
    assert builder.pane_id in world.wait_for(ref, "queued", "agent_blocked")["reason"]["next_step"]
    assert "the pane of builder" in said(world, ref) and builder.pane_id not in said(world, ref)


def test_an_agents_words_lose_their_paths_and_private_items(world, builder):
    world.add_repo(SECRET)
    world.start()
    ref, handoff_id = world.sent()
    world.completed(handoff_id, summary=f"Wrote /home/jo/app/a.py as in {SECRET}#3", source_refs=["a log"])
    assert "Wrote …/a.py as in an item in another repository" in said(world, ref)
    assert "/home/jo" in world.status(ref)["evidence"]["summary"]


def test_a_draft_with_a_local_path_is_confirmed_only_on_the_command_line(world, builder):
    world.rule["agents"] = []
    world.start()
    ref = world.labelled()
    offer = world.draft(ref, "offer", by="coordinator", scope="Read /home/jo/plan.md")
    assert "plan.md" not in said(world, ref) and "coordinator confirm" in said(world, ref)
    world.github.comment(ref, f"/handoff confirm {offer['handoff_id']} builder")
    world.wait_for_comment(ref, "No unedited comment")
    world.ok("confirm", id=offer["handoff_id"], target=pane_of(offer))
    world.wait_for(ref, "sent")


@pytest.mark.parametrize("private", [True, False])
def test_an_item_of_another_repository_is_named_only_if_that_is_public(world, builder, private):
    world.add_repo(SECRET)
    world.github.set_private(SECRET, private)
    world.start()
    other, _ = world.sent(repo=SECRET)
    behind, _ = world.queued()
    dependent, _ = world.queued("Later", f"### Depends on\n{other}")
    assert SECRET not in said(world, behind)
    assert (other in said(world, dependent)) != private


def test_a_queue_that_moves_edits_only_what_is_sent_and_a_policy_edit_nothing(world, builder):
    world.start()
    _, current = world.sent()
    refs = [world.labelled(f"Task {number}") for number in range(12)]
    world.settle()
    before = {ref: world.comments(ref) for ref in refs}
    assert current not in str(before) and world.status(refs[-1])["queue"]["place"] == 12
    world.completed(current)
    builder.finish()
    world.wait_for(refs[0], "sent")
    world.wait_for_comment(refs[0], "**Sent:**")
    assert [ref for ref in refs if world.comments(ref) != before[ref]] == refs[:1]
    writes = len(world.github.writes)
    world.policy["retention_days"] = 99
    world.reload()
    world.settle()
    assert len(world.github.writes) == writes


def test_a_send_that_is_accepted_within_seconds_takes_one_edit(world, builder):
    builder.work()
    world.start()
    ref, handoff_id = world.queued()
    builder.finish()
    world.wait_for(ref, "sent")
    world.run(NEWS_SECONDS / 2)
    world.ok("accept", id=handoff_id, by="builder")
    world.run(1)
    assert "**In progress:**" in said(world, ref) and len(world.audit("gh", stage="attempt", item=ref)) == 2


def test_the_owner_is_not_asked_to_verify_a_report_whose_pull_request_is_still_being_read(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    world.ok("accept", id=handoff_id, by="builder")
    world.wait_for_comment(ref, "**In progress:**")
    pull = world.github.open_pull(REPO, "Work", f"Closes {ref}", by="octo-builder")
    world.github.fail("POST", "/graphql", 502, times=None)
    world.ok("complete", id=handoff_id, source_refs=[pull], by="builder")
    world.wait_for_comment(ref, "Wait until Coordinator has read")
    world.github.heal()
    world.wait_for_comment(ref, f"{pull} is ")
    assert not any("/handoff verify all`" in str(write.body) for write in world.github.writes)


def test_no_comment_has_a_box_to_tick(world, builder):
    world.start()
    ref, _ = world.sent("Task", "### Acceptance\n- [ ] One\n- [ ] Two")
    world.ok("comment", item=ref, body="- [ ] Three", reason="A test")
    assert "[ ]" not in said(world, ref) and "`Two`" in said(world, ref)


def test_a_tick_in_an_earlier_releases_status_comment_raises_no_alarm(world, builder):
    world.start()
    ref, _ = world.sent()
    world.settle()
    with world.service.store.write() as tx:
        write = tx.writes.find(status_key(ref))
        write.body = write.body.replace("- (1)", "- [ ] (1)")
        tx.writes.save(write)
    world.next_second()
    world.github.edit_comment(world.github.comments(ref)[0], write.body.replace("[ ]", "[x]"), by=OWNER)
    assert "[x]" not in said(world, ref) and len(world.comments(ref)) == 1


def test_a_dependency_calls_the_owner_only_once_it_can_be_verified(world, builder):
    world.policy["lease_seconds"] = 10 * PATIENCE
    world.start()
    _, dependency = world.sent()
    ref, _ = world.queued("Later", f"### Depends on\n{REPO}#1")
    world.advance(PATIENCE + 1)
    assert f"@{OWNER}" not in said(world, ref)
    world.completed(dependency)
    world.advance(PATIENCE + 1)
    world.wait_for_comment(ref, f"@{OWNER}")
