"""Whose label counts, for which text, and until when. Most of it runs by webhook and by polling alone."""

import pytest

from bot.sandbox.stage import LABEL, OWNER, REPO


def refused(world, ref, kind="authorization_missing", *, asked=True):
    """Gives the reason, once it is on the item too."""
    reason = world.wait_for(ref, reason=kind)["reason"]
    if asked:
        world.wait_for_comment(ref, kind)
    assert not any(agent.messages() for agent in world.agents.values())
    assert world.audit("refused", item=ref, kind=kind) or world.audit("lifecycle", item=ref, step="cancel")
    return reason


def relabel(world, ref, **who):
    world.next_second()
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL, **who)


def test_a_bots_label_sends_nothing_until_the_owner_adds_it_again(world, builder):
    world.start()
    ref = world.labelled(by="other-app[bot]")
    assert "other-app[bot]" in refused(world, ref, asked=False)["message"]
    relabel(world, ref)
    world.wait_for(ref, "sent")
    assert len(builder.messages()) == 1


def test_the_owner_acting_through_an_app_does_not_count(world, builder):
    world.start()
    ref = world.github.open_issue(REPO, "Task", "", age=600)
    world.github.label(ref, LABEL, via_app="helper")
    assert "helper" in refused(world, ref)["message"]


@pytest.mark.parametrize(("events", "webhooks"), [(True, False), (False, False)])
def test_a_templates_label_sends_nothing(either_world, builder, events, webhooks):
    world = either_world
    world.start()
    ref = world.github.open_issue(
        REPO, "Task", "", by="outsider", labels=[LABEL], label_events=events, label_webhooks=webhooks
    )
    if not events:
        world.wait_for(ref, reason="gh_error")
        world.advance(61)
    assert "remove the label" in refused(world, ref)["next_step"]


def test_a_triagers_labels_get_one_explanation(either_world, builder):
    world = either_world
    world.github.set_role(REPO, "triager", "triage")
    world.start()
    ref = world.labelled(by="triager")
    assert "remove the label" in refused(world, ref)["next_step"]
    relabel(world, ref, by="triager")
    world.until(lambda: len(world.audit("label", verdict="refused")) == 2)
    world.settle()
    assert len(world.comments(ref)) == 1


def test_approval_and_withdrawal_are_seen_in_any_letter_case(either_world, builder):
    world = either_world
    world.github.rename_label(REPO, LABEL, "Approved")
    world.policy["approvers"] = [OWNER.upper()]
    world.start()
    ref, _ = world.sent(label="Approved")
    world.github.unlabel(ref, "Approved")
    world.wait_for(ref, "cancelled")


@pytest.mark.parametrize("part", ["title", "body"])
def test_text_that_is_edited_after_the_label_is_never_sent(either_world, builder, part):
    world = either_world
    world.start()
    with world.github.webhooks_held():
        world.github.down = True
        ref = world.labelled("A", "A")
        world.github.edit(ref, **{part: "B"})
        world.github.down = False
    refused(world, ref, "approval_stale")


def test_an_edit_supersedes_what_is_queued(either_world, builder):
    world = either_world
    builder.work()
    world.start()
    ref, _ = world.queued("A", "A")
    world.github.edit(ref, body="B")
    builder.finish()
    world.wait_for(ref, "superseded")
    refused(world, ref, "approval_stale")


@pytest.mark.parametrize(("editor", "reason"), [("outsider", "approval_stale"), (OWNER, None)])
def test_an_outsiders_edit_just_before_the_label_is_stale(world, builder, editor, reason):
    world.start()
    ref = world.github.open_issue(REPO, "Task", "A", by="outsider", age=600)
    world.github.edit(ref, body="B", by=editor)
    world.advance(5)
    world.github.label(ref, LABEL)
    world.wait_for(ref, None if reason else "sent", reason)
    assert len(builder.messages()) == (not reason)


def test_what_happened_while_it_was_stopped_is_found(either_world, builder):
    world = either_world
    builder.work()
    world.start()
    removed, edited = world.labelled("Removed"), world.labelled("Edited")
    for ref in (removed, edited):
        world.wait_for(ref, "queued")
    world.stop()
    world.github.unlabel(removed, LABEL)
    world.github.edit(edited, body="Something else")
    added = world.labelled("Added")
    builder.finish()
    world.start()
    world.wait_for(added, "sent")
    world.wait_for(removed, "cancelled")
    world.wait_for(edited, "superseded")
    assert ["> Added" in message for message in builder.messages()] == [True]


def test_a_label_from_before_the_first_run_never_fires(either_world, builder):
    world = either_world
    ref = world.labelled()
    world.start()
    assert "older than" in refused(world, ref, asked=False)["message"]


def test_a_label_from_before_its_approver_was_in_the_policy_never_fires(world, builder):
    world.start()
    ref = world.labelled(by="newcomer")
    refused(world, ref)
    world.next_second()
    world.policy["approvers"].append("newcomer")
    world.reload()
    world.settle()
    assert builder.messages() == []
    relabel(world, ref, by="newcomer")
    world.wait_for(ref, "sent")


def test_closing_cancels_and_reopening_does_not_fire_the_old_label(either_world, builder):
    world = either_world
    builder.work()
    world.start()
    ref, _ = world.queued()
    world.github.close(ref)
    world.github.reopen(ref)
    builder.finish()
    world.wait_for(ref, "cancelled")
    world.settle()
    assert builder.messages() == []


def test_a_quick_remove_and_add_cancels_and_waits_for_the_old_turn(either_world, builder):
    world = either_world
    world.start()
    ref, first = world.sent()
    with world.github.webhooks_held():
        relabel(world, ref)
    world.wait_for(first, "cancelled")
    world.wait_for(ref, "queued", "item_busy")
    builder.finish()
    assert world.wait_for(ref, "sent")["previous"] == first
    assert len(builder.messages()) == 2


def test_a_label_that_was_renamed_into_place_sends_nothing(world, builder):
    world.start()
    ref = world.labelled(label="enhancement")
    world.github.delete_label(REPO, LABEL)
    world.github.rename_label(REPO, "enhancement", LABEL)
    world.github.edit(ref, title="Noticed")
    world.wait_for(ref, reason="gh_error")
    world.advance(61)
    refused(world, ref)


def test_a_login_that_changes_hands_gains_nothing(world, builder):
    world.policy["approvers"].append("lead")
    world.github.user("lead")
    world.start()
    world.until(lambda: len(world.audit("policy", step="pin")) == 2)
    world.github.rename_user("lead", "former-lead")
    refused(world, world.labelled(by="lead"))


@pytest.mark.parametrize("entry", ["team:acme/leads", "role:maintain"])
def test_approvers_by_team_and_role(world, builder, entry):
    world.github.app.public = True
    world.add_repo("acme/site")
    world.github.add_to_team("acme/leads", "lead")
    world.github.add_to_team("acme/leads", "invited", state="pending")
    world.github.set_role("acme/site", "lead", "maintain")
    world.github.set_role("acme/site", "invited", "write")
    world.policy["approvers"] = [entry]
    world.start()
    refused(world, world.labelled(repo="acme/site", by="invited"))
    _, handoff_id = world.sent(repo="acme/site", by="lead")
    assert world.status(handoff_id)["authorized_by"]["approver_by"] == entry


def test_the_newest_event_counts_over_all_pages(world, builder):
    world.start()
    with world.github.webhooks_dropped():
        ref = world.labelled()
        for _ in range(60):
            world.github.label(ref, "enhancement")
            world.github.unlabel(ref, "enhancement")
        world.github.unlabel(ref, LABEL, by="outsider")
    world.github.label(ref, LABEL, by="outsider")
    refused(world, ref)


def test_a_late_event_is_waited_for(either_world, builder):
    world = either_world
    world.start()
    world.github.late_events(2)
    ref = world.labelled()
    world.wait_for(ref, reason="gh_error")
    world.wait_for(ref, "sent")


def test_a_withdrawal_whose_event_is_late_still_stops_the_send(world, builder):
    builder.work()
    world.start()
    ref, _ = world.queued()
    world.github.late_events(2)
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL, by="outsider")
    world.github.flush()
    builder.finish()
    world.wait_for(ref, "cancelled")
    assert builder.messages() == []


def test_a_repository_outside_the_policy_gets_nothing(world, builder):
    world.github.add_repo("octo-owner/other", [LABEL])
    world.start()
    ref = world.labelled(repo="octo-owner/other")
    world.settle()
    assert world.status(ref)["reason"]["kind"] == "authorization_missing"
    assert (builder.messages(), world.github.writes) == ([], [])


def test_a_pull_request_can_be_the_item(either_world, builder):
    world = either_world
    world.start()
    pull = world.github.open_pull(REPO, "Tidy the export", "Please finish this.")
    world.github.label(pull, LABEL)
    world.wait_for(pull, "sent")
    assert "> Please finish this." in builder.messages()[0]


@pytest.mark.parametrize("label", [LABEL, "needs-decision"])
def test_a_label_that_came_and_went_is_audited_though_its_events_are_late(world, builder, label):
    world.start()
    world.settle()
    world.github.late_events(30)
    with world.github.lock:
        ref = world.labelled(label=label)
        world.github.unlabel(ref, label)
    world.settle()
    assert world.audit("label", item=ref) == []
    world.github.late_events(0)
    world.until(lambda: [record["action"] for record in world.audit("label", item=ref)] == ["labeled", "unlabeled"])
    world.until(lambda: not world.read(lambda tx: tx.jobs.count()))
    assert builder.messages() == []
