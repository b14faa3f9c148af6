"""What of an issue reaches the pane."""

from bot.sandbox.stage import LABEL, REPO
from tests.support.world import BRIEF


def test_only_what_the_approver_could_see_is_sent(world, builder):
    body = "Do\U000e0068\U000e0069 it. <!-- in prose -->\r\n\r\n```html\r\n<!-- in a fence -->\r\n```\r\n"
    world.start()
    ref = world.github.open_issue(REPO, "Task", body, age=600)
    world.github.comment(ref, "A stranger's wish", by="outsider")
    world.github.label(ref, LABEL)
    status = world.wait_for(ref, "sent")
    [message] = builder.messages()
    assert "> Do it." in message and "<!-- in a fence -->" in message
    assert not [text for text in ("\U000e0068", "in prose", "\r", "wish") if text in message]
    assert len(status["removed"]) == 2
    assert message == world.ok("status", ref=ref, text=True)["text"]


def test_line_ends_and_the_order_of_actions_do_not_change_the_id(world, builder):
    world.start()
    drafts = [
        world.draft(f"{REPO}#1", scope=f"One{end}two", acceptance=f"- A{end}- B", allowed_actions=actions)
        for end, actions in [("\n", ["comment", "label"]), ("\r\n", ["label", "comment"])]
    ]
    assert drafts[0]["handoff_id"] == drafts[1]["handoff_id"]
    assert world.github.writes == []


def test_a_secret_is_masked_in_an_issue_and_refused_in_a_draft(world, builder):
    token = "ghp_" + "a1B2" * 9
    world.start()
    ref, _ = world.sent("Task", f"Use {token} for it.")
    assert token not in builder.messages()[0]
    assert world.refused("draft", **BRIEF | {"task_ref": ref, "agent": "builder", "scope": token}) == "secret_detected"
