"""`unattended`, `pause` and permission requests, with an agent that the owner started."""

import pytest

from bot.domain.handoffs.moves import Situation
from bot.sandbox.stage import OWNER

DAY = 86400


@pytest.fixture
def first(world, builder):
    """The item and id of the work that the agent has accepted."""
    world.rule.update(unattended=True, instructions="Run make test before you push.")
    world.start()
    ref, handoff_id = world.sent("Add a flag")
    world.ok("accept", id=handoff_id, by="builder")
    return ref, handoff_id


def mentions(world, ref):
    world.settle()
    return sum(f"@{OWNER}" in body for body in world.comments(ref))


def end_turn(world, builder, messages):
    builder.finish()
    return world.until(lambda: len(builder.messages()) == messages and builder.messages()[-1])


def test_a_brief_names_its_branch_and_base_and_has_the_rule_s_instructions(builder, first):
    for words in ("> handoff/1-add-a-flag\n", "> main\n", "> Run make test before you push."):
        assert words in builder.messages()[0]


def test_a_silent_agent_is_nudged_once_and_then_gets_the_next_brief(world, builder, first):
    ref, _ = first
    second, _ = world.queued("Second")
    assert "no report" in end_turn(world, builder, 2) and mentions(world, ref) == 0
    assert second in end_turn(world, builder, 3)
    status = world.status(ref)
    assert (status["state"], status["parked"], status["reason"]["kind"]) == ("accepted", True, "no_report")
    assert mentions(world, ref) == 1


def test_the_answer_to_a_parked_question_stands_alone_and_goes_first(world, builder, first):
    ref, handoff_id = first
    (_, second), _ = world.queued("Second"), world.queued("Third")
    world.ok("ask", id=handoff_id, text="Keep the old flag?", by="builder")
    end_turn(world, builder, 2)
    assert world.status(ref)["expires_at"] is None
    world.ok("reply", id=handoff_id, text="Yes, keep it.")
    world.completed(second)
    answer = end_turn(world, builder, 3)
    assert all(words in answer for words in (ref, "handoff/1-add-a-flag", "Keep the old flag?", "Yes, keep it."))
    assert not world.status(ref)["parked"] and mentions(world, ref) == 1


def test_a_dirty_agent_is_asked_once_to_commit_and_its_question_stays(world, builder, first, monkeypatch):
    ref, handoff_id = first
    tree = {"tree_is_clean": False}
    monkeypatch.setattr("bot.flows.background.moves._look_at", lambda _, handoff: Situation(handoff, **tree))
    second, _ = world.queued("Second")
    world.ok("ask", id=handoff_id, text="Keep the old flag?", by="builder")
    assert "Commit all" in end_turn(world, builder, 2)
    builder.finish()
    world.run(30)
    assert world.wait_for(ref, "accepted", "question") and len(builder.messages()) == 2
    tree.clear()
    world.wait_for(second, "sent", timeout=120)
    assert mentions(world, ref) == 1


def test_work_continues_after_two_limits_and_the_third_calls_the_owner(world, builder, first):
    ref, _ = first
    for messages in (2, 3):
        builder.hit_limit()
        world.wait_for(ref, reason="worker_unavailable")
        assert "Continue" in end_turn(world, builder, messages) and mentions(world, ref) == 0
    builder.hit_limit()
    assert world.wait_for(ref, reason="worker_unavailable")["needs_owner"]


def test_a_crash_is_retried_once_on_the_same_branch(world, builder, first):
    ref, handoff_id = first
    builder.restart()
    retry = world.until(lambda: len(builder.messages()) == 2 and builder.messages()[1])
    assert f"{handoff_id}, lost its session" in retry and "handoff/1-add-a-flag" in retry and mentions(world, ref) == 0
    builder.restart()
    assert world.wait_for(ref, "failed", "session_lost")["previous"] == handoff_id
    assert mentions(world, ref) == 1 and len(builder.messages()) == 2


def test_fixed_words_are_not_typed_once_the_rule_no_longer_asks_for_them(world, builder, first):
    world.rule["unattended"] = False
    world.reload()
    builder.finish()
    assert world.wait_for(first[0], reason="no_report")["needs_owner"] and len(builder.messages()) == 1


def test_a_pause_starts_nothing_and_lets_nothing_expire(world, builder, first):
    _, handoff_id = first
    second, _ = world.queued("Second")
    assert world.ok("pause")["paused"]
    world.advance(9 * DAY)
    world.ok("complete", id=handoff_id, by="builder", source_refs=["https://example.com/log"])
    builder.finish()
    assert not world.wait_for(second, "queued", "paused")["needs_owner"]
    world.ok("pause", off=True)
    world.wait_for(second, "sent")


class TestAPermissionRequest:
    def poll(self, world, text="make deploy", key="1"):
        answer = world.ok("permission", by="builder", key=key, tool="Bash", text=text)
        return answer["decision"], answer["waiting"], answer["reason"]

    @pytest.fixture
    def request_id(self, world, first):
        assert self.poll(world) == (None, True, "")
        [request] = world.wait_for(first[0], "accepted", "permission_request")["permission_requests"]
        assert request["text"] == "make deploy"
        return request["id"]

    def test_is_allowed_once_and_for_nothing_else(self, world, first, request_id):
        assert world.refused("allow", id=first[1]) == "not_found"
        assert world.refused("allow", id=request_id, by="builder") == "forbidden"
        assert world.ok("allow", id=request_id)["reason"] is None
        assert self.poll(world) == ("allow", False, "")
        assert self.poll(world, "make destroy") == self.poll(world, key="2") == (None, True, "")
        assert [(record["actor"], record["request"]) for record in world.audit(step="allow")] == [
            ("owner", "make deploy")
        ]

    def test_is_the_only_call_though_its_hook_starts_long_after_the_dialog(self, world, builder, first):
        builder.show_dialog()
        for _ in range(10):
            world.run(1)
        self.poll(world)
        world.wait_for_comment(first[0], "asks for permission")
        assert sum(body.startswith("@") for body in world.comments(first[0])) == 1

    def test_is_denied_with_a_reason(self, world, request_id):
        world.ok("deny", id=request_id[:6], reason="Use staging.")
        assert self.poll(world) == ("deny", False, "Use staging.")
        assert world.refused("allow", id=request_id) == "not_found"

    def test_lapses_when_the_person_at_the_terminal_answers(self, world, builder, first, request_id):
        builder.show_dialog()
        world.run(6)
        assert world.refused("reply", id=first[1], text="y") == "permission_request"
        builder.work()
        world.wait_for(first[0], "accepted", None)
        assert world.refused("allow", id=request_id) == "not_found" and self.poll(world) == (None, False, "")

    def test_lapses_without_its_hook_and_returns_with_it(self, world, first, request_id):
        world.wait_for(first[0], "accepted", None, timeout=120)
        assert world.refused("allow", id=request_id) == "not_found"
        assert self.poll(world) == (None, True, "")
        world.ok("allow", id=request_id)

    def test_is_shown_exactly_but_for_secrets(self, world, first):
        self.poll(world, f"curl -H 'Authorization: token ghp_{'a1B2' * 9}' x\u202e\x1b")
        [request] = world.status(first[0])["permission_requests"]
        assert "ghp_a" not in request["text"] and request["text"].endswith("x\\u202e\\x1b")


def test_a_reply_before_the_send_arrives_after_the_brief_even_if_the_agent_reports_first(world, builder, first):
    ref, handoff_id = world.queued("Second")
    world.ok("reply", id=handoff_id, text="Use tabs after all.")
    world.ok("cancel", id=first[1])
    assert ref in end_turn(world, builder, 2)
    assert world.completed(handoff_id)["state"] == "accepted"
    reply = end_turn(world, builder, 3)
    assert "Use tabs after all." in reply and f"complete {handoff_id} --agent builder" in reply
