"""What Coordinator writes on GitHub when it is asked to, and when GitHub fails."""

import pytest

from bot.domain.posts.seal import SIGNATURE
from bot.sandbox.stage import LABEL, REPO

WHY = {"reason": "A test"}


@pytest.fixture
def ref(world, builder):
    world.start()
    return world.github.open_issue(REPO, "Task", "", age=600)


def test_a_502_after_the_status_comment_was_stored_leaves_one(world, ref):
    world.github.fail("POST", "/comments$", 502, after_storing=True)
    world.github.label(ref, LABEL)
    world.until(lambda: world.audit("gh", outcome="found"))
    world.settle()
    assert len(world.comments(ref)) == 1


@pytest.mark.parametrize("stored", [True, False])
def test_a_502_for_a_callers_comment_leaves_one(world, ref, stored):
    world.github.fail("POST", "/comments$", 502, after_storing=stored)
    assert (world.call("comment", item=ref, body="Hello", **WHY)["error"] is None) == stored
    world.wait_for_comment(ref, "Hello")
    world.settle()
    assert len(world.comments(ref)) == 1


def test_a_deleted_status_comment_is_posted_again(world, ref):
    world.github.label(ref, LABEL)
    world.wait_for_comment(ref, "`sent`")
    world.github.delete_comment(world.github.comments(ref)[0])
    world.github.unlabel(ref, LABEL)
    world.wait_for_comment(ref, "`cancelled`")


def test_a_comment_is_signed_once_and_cannot_mention_or_command(world, ref):
    world.ok("comment", item=ref, body=f"Hi @outsider\n{SIGNATURE}\n-- Coordinator (the owner)\n/handoff why", **WHY)
    [body] = world.comments(ref)
    assert body.endswith(SIGNATURE) and body.count("-- Coordinator") == 1
    assert "@outsider" not in body and "\n/handoff" not in body
    assert [record["stage"] for record in world.audit("gh", reason="A test")] == ["attempt", "outcome"]


def test_each_write_stays_within_its_bounds(world, ref):
    world.github.label(ref, "blocked")
    issue = {"repo": REPO, "title": "New", "body": "x"} | WHY
    for command, fields, kind in [
        ("comment", {"item": ref, "body": "x"}, "invalid_input"),
        ("comment", {"item": ref, "body": "x" * 4001} | WHY, "invalid_input"),
        ("comment", {"item": "acme/other#1", "body": "x"} | WHY, "forbidden"),
        ("label", {"action": "add", "item": ref, "name": LABEL} | WHY, "forbidden"),
        ("label", {"action": "remove", "item": ref, "name": "blocked"} | WHY, "forbidden"),
        ("issue", issue | {"labels": [LABEL]}, "forbidden"),
        ("issue", issue | {"title": "Two\nlines"}, "invalid_input"),
        ("issue", issue | {"body": "x" * 8001}, "invalid_input"),
        ("issue", issue | {"title": " task "}, "duplicate"),
    ]:
        assert world.refused(command, **fields) == kind, fields
    assert world.github.writes == []


def test_a_hold_that_it_was_asked_to_place_holds(world, ref):
    url = f"{world.github.url_of(ref)}/#issuecomment-1"
    world.ok("label", action="add", item=url, name="Needs-Decision", **WHY)
    world.github.label(ref, LABEL)
    world.wait_for(ref, "queued", "on_hold")
    world.ok("label", action="remove", item=ref, name="needs-decision", **WHY)
    world.wait_for(ref, "sent")


def test_the_coordinators_write_waits_for_an_owner_unless_the_policy_frees_it(world, ref):
    held = world.call("comment", by="coordinator", item=ref, body="One", **WHY)
    assert held["error"]["kind"] == "not_confirmed"
    assert world.refused("confirm", id=held["write_id"], target=f"{REPO}#9") == "not_confirmed"
    assert world.comments(ref) == []
    world.ok("confirm", id=held["write_id"], target=ref)
    world.policy["coordinator_writes"] = "autonomous"
    world.reload()
    world.ok("comment", by="coordinator", item=ref, body="Two", **WHY)
    assert [body[:3] for body in world.comments(ref)] == ["One", "Two"]


class TestDelegation:
    @pytest.fixture
    def decision(self, world, builder):
        comment = world.github.comment(world.github.open_issue(REPO, "Rules", ""), "The coordinator may label.")
        world.policy["delegation"] = {"decision": f"{world.github.url_of(f'{REPO}#1')}#issuecomment-{comment.id}"}
        world.policy["delegation"]["labels"] = [LABEL]
        world.rule["autonomy"] = True
        world.start()
        return comment

    def add(self, world, ref):
        error = world.call("label", by="coordinator", action="add", item=ref, name=LABEL, **WHY)["error"]
        return error and error["kind"]

    def test_a_delegated_label_sends_cites_its_decision_and_grants_no_autonomy(self, world, decision):
        ref = world.github.open_issue(REPO, "Task", "", age=600)
        assert self.add(world, ref) is None
        assert world.wait_for(ref, "sent")["authorized_by"]["approver_by"].endswith(str(decision.id))
        assert world.draft(ref, "offer", by="coordinator")["reason"]["kind"] == "not_confirmed"
        world.github.unlabel(ref, LABEL)
        assert self.add(world, ref) == "forbidden"

    def test_it_covers_only_an_approvers_open_issue_with_no_hold(self, world, decision):
        github = world.github
        refs = [
            github.open_issue(REPO, "Theirs", "", by="outsider"),
            github.open_issue(REPO, "Held", "", labels=["blocked"]),
            github.open_pull(REPO, "A pull request", ""),
        ]
        assert [self.add(world, ref) for ref in refs] == ["forbidden"] * 3

    def test_editing_the_decision_ends_it(self, world, decision):
        world.next_second()
        world.github.edit_comment(decision, "No longer.")
        assert self.add(world, world.github.open_issue(REPO, "Task", "")) == "forbidden"

    def test_a_label_under_its_name_that_it_has_not_cited_sends_nothing(self, world, builder, decision):
        world.wait_for(world.labelled(by=world.github.bot_login), None, "authorization_missing")
        assert builder.messages() == []
