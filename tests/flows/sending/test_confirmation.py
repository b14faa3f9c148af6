"""Cover by an owner's confirmation, and by autonomy."""

import pytest

from bot.sandbox.stage import LABEL, REPO


@pytest.fixture
def drafted(either_world, builder):
    """The item, the handoff's id, and the command that its draft comment offers."""
    world = either_world
    world.rule["confirm"] = True
    world.start()
    ref = world.labelled("Task", "Do it well.")
    status = world.wait_for(ref, "drafted", "not_confirmed")
    command = f"/handoff confirm {status['handoff_id']} builder"
    comment = world.wait_for_comment(ref, "To send exactly this")
    assert command in comment and "Do it well." in comment
    return ref, status["handoff_id"], command


def test_only_an_approvers_own_exact_command_confirms(world, builder, drafted):
    ref, handoff_id, command = drafted
    world.github.comment(ref, command, by="outsider")
    world.github.comment(ref, command, via_app="helper")
    for text in ("Looks good", f"> {command}", f"```\n{command}\n```", f"/handoff confirm {handoff_id} other/%9"):
        world.github.comment(ref, text)
    with world.github.webhooks_held():
        edited_in = world.github.comment(ref, "Soon")
        world.next_second()
        world.github.edit_comment(edited_in, command)
    world.github.comment(ref, "/handoff why")
    assert world.wait_for_comment(ref, "Passed: ").startswith("No owner has confirmed this draft.")
    world.settle()
    assert builder.messages() == []

    world.github.comment(ref, f"Fine.\r\n\r\n{command.replace('/handoff confirm', '/Handoff Confirm')}\r\n")
    assert world.wait_for(ref, "sent")["authorized_by"]["confirmed_by"] == "@octo-owner"


def test_an_edit_to_the_draft_comment_voids_it(world, builder, drafted):
    ref, _, command = drafted
    [shown] = [each for each in world.github.comments(ref) if "To send exactly" in each.body]
    world.next_second()
    world.github.edit_comment(shown, shown.body.replace("well", "badly"), by="outsider")
    world.github.comment(ref, command)
    world.wait_for_comment(ref, "No unedited comment")
    assert builder.messages() == []


def test_a_new_session_supersedes_the_draft_and_asks_again(world, builder, drafted):
    ref, handoff_id, command = drafted
    builder.restart()
    world.wait_for(handoff_id, "superseded", "agent_restarted")
    successor = world.wait_for(ref, "drafted")["handoff_id"]
    world.github.comment(ref, command)
    world.wait_for_comment(ref, "That did nothing")
    assert builder.messages() == []
    world.wait_for_comment(ref, f"an approver comments `/handoff confirm {successor}")
    world.github.comment(ref, command.replace(handoff_id, successor))
    world.wait_for(successor, "sent")


@pytest.fixture
def tracker(world, builder):
    """A label that drafts nothing, on an item that is not the task; and a draft for that task."""
    world.rule["agents"] = []
    world.start()
    ref = world.labelled("Tracker")
    draft = world.draft(world.github.open_issue(REPO, "Task", ""))
    order = {"id": draft["handoff_id"], "issue": world.github.url_of(ref), "label": LABEL}
    return order | {"confirm": f"{draft['host']}/{draft['agent_id']}"}


def test_status_says_why_a_label_without_agents_sends_nothing_and_its_advice_works(world, builder):
    world.rule["agents"] = []
    world.start()
    ref = world.labelled("Tracker")
    assert "`agents`" in world.wait_for(ref, None, "agent_not_found")["reason"]["next_step"]
    world.settle()
    assert world.comments(ref) == []
    world.rule["agents"] = ["builder"]
    world.reload()
    world.github.unlabel(ref, LABEL)
    world.github.label(ref, LABEL)
    world.wait_for(ref, "sent")


def test_send_needs_the_exact_target_and_happens_once(world, builder, tracker):
    assert world.refused("send", **tracker | {"confirm": None}) == "not_confirmed"
    assert world.refused("send", **tracker | {"confirm": "builder"}) == "not_confirmed"
    assert world.refused("send", **tracker | {"label": "enhancement"}) == "authorization_missing"
    assert world.refused("send", by="coordinator", **tracker) == "forbidden"
    assert world.ok("send", **tracker)["outcome"] == "delivered"
    assert world.refused("send", **tracker) == "duplicate"
    assert len(builder.messages()) == 1


def test_the_tracker_and_the_task_must_both_be_open_and_free_of_holds(world, builder, tracker):
    world.github.label(f"{REPO}#2", "blocked")
    assert world.refused("send", **tracker) == "on_hold"
    world.github.close(f"{REPO}#1")
    assert world.refused("send", **tracker) == "authorization_missing"
    assert builder.messages() == []


def test_send_does_not_queue(world, builder, tracker):
    builder.work()
    answer = world.call("send", **tracker)
    assert answer["error"]["kind"] == "agent_busy" and "outcome" not in answer
    builder.restart()
    assert world.refused("send", **tracker) == "agent_restarted"
    assert builder.messages() == []


@pytest.mark.parametrize(("autonomy", "by", "sends"), [(True, "coordinator", True), (True, "other", False)])
def test_autonomy_covers_only_the_coordinators_drafts(world, builder, autonomy, by, sends):
    world.agent("other", via="inbox", in_rule=False)
    world.rule["autonomy"] = autonomy
    world.start()
    ref, first = world.sent()
    world.completed(first)
    builder.finish()
    offered = world.draft(ref, "offer", by=by)["handoff_id"]
    status = world.wait_for(offered, *(("sent",) if sends else ("drafted", "not_confirmed")))
    assert not sends or status["authorized_by"]["covered_by"] == "autonomy"
    world.until(lambda: len(builder.messages()) == 1 + sends)
