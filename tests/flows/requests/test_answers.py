"""An answer reaches the question that it was written for, or its author is told why not."""

import pytest

from bot.domain.operations.steps import Pause
from bot.domain.posts.commands import USAGE
from bot.flows.acts.table import ACTS
from bot.sandbox.stage import OWNER
from tests.support.authenticator import Authenticator
from tests.support.owner import ask, kinds_needed, mentions, needs, next_message

pytestmark = pytest.mark.long

KEEP, DROP = "Keep the old table?", "Drop the production table?"
HOOK = {"by": "builder", "key": "1", "tool": "Bash", "text": "make deploy"}


@pytest.fixture
def ref(world, builder):
    world.start()
    return world.sent()[0]


def test_a_comment_can_do_every_act_on_a_handoff():
    assert {operation.command for operation in ACTS if operation is not Pause} == USAGE.keys() - {"why"}


@pytest.mark.parametrize("during", [True, False])
def test_a_comment_answers_a_question_during_or_after_a_permission_request(world, builder, ref, during):
    ask(world, ref, KEEP)
    world.sleep(2)
    world.ok("permission", **HOOK)
    world.wait_for_comment(ref, "asks for permission to use")
    assert kinds_needed(world) == ["permission_request", "question"]
    if during:
        world.github.comment(ref, "Yes, keep it.")
        world.settle()
    world.ok("allow", id=world.status(ref)["permission_requests"][0]["id"])
    if not during:
        world.github.comment(ref, "Yes, keep it.")
    told = next_message(world, builder)
    assert KEEP in told and "Yes, keep it." in told and not needs(world)


@pytest.mark.parametrize("step", ["accept", "heartbeat"])
def test_a_question_stays_open_through_the_agents_other_steps(world, builder, ref, step):
    if step == "heartbeat":
        world.ok("accept", id=ref, by="builder")
    question = ask(world, ref, KEEP)
    world.ok(step, id=ref, by="builder")
    assert [(need["id"], need["text"]) for need in needs(world)] == [(question, KEEP)]
    world.github.comment(ref, "Yes.")
    assert KEEP in next_message(world, builder)


@pytest.mark.parametrize("door", ["form", "comment", "quote", "command"])
def test_an_answer_goes_to_its_own_question_and_both_questions_show(world, builder, ref, door):
    first = ask(world, ref, KEEP)
    if door == "comment":  # written before the second question, and read after it
        world.github.comment(ref, "Yes")
    world.ok("ask", id=ref, by="builder", text=DROP)
    assert sorted(need["text"] for need in needs(world)) == [DROP, KEEP]
    world.wait_for_comment(ref, DROP)
    if door == "form":
        world.ok("reply", id=first, text="Yes")
    elif door != "comment":
        world.github.comment(ref, f"> {KEEP}\n\nYes" if door == "quote" else f"/handoff reply {first[:8]} Yes")
    told = next_message(world, builder)
    assert KEEP in told and DROP not in told
    assert [need["text"] for need in needs(world)] == [DROP]


def test_an_answer_that_could_be_for_either_question_is_refused_aloud(world, builder, ref):
    ids = ask(world, ref, KEEP), ask(world, ref, DROP)
    world.github.comment(ref, "Yes")
    told = world.wait_for_comment(ref, "More than one question is open")
    refused = world.call("reply", id=ref, text="Yes")
    assert all(each[:8] in told and each[:8] in refused["error"]["next_step"] for each in ids)
    assert refused["text"] == "Yes" and not world.status(ref)["follow_ups"]


def test_the_same_words_can_answer_two_questions(world, builder, ref):
    for question in (ask(world, ref, KEEP), ask(world, ref, DROP)):
        world.ok("reply", id=question, text="No")
    assert KEEP in next_message(world, builder) and DROP in next_message(world, builder)


def test_an_answer_to_a_settled_question_is_refused_with_its_text(world, builder, ref):
    question = ask(world, ref, KEEP)
    world.ok("reply", id=question, text="Yes")
    ask(world, ref, DROP)
    refused = world.call("reply", id=question, text="Yes, really")
    assert (refused["error"]["kind"], refused["text"]) == ("invalid_state", "Yes, really")
    assert [need["text"] for need in needs(world)] == [DROP]


def test_a_form_for_a_stall_that_has_passed_does_nothing(world, builder, ref):
    builder.finish()
    [stall] = world.until(lambda: needs(world))
    builder.work()
    world.until(lambda: not needs(world))
    assert world.refused("cancel", id=stall["id"]) == "invalid_state" and world.status(ref)["state"] == "sent"


def test_a_correction_follows_an_answer_that_is_on_its_way_and_a_later_one_is_answered(world, builder, ref):
    ask(world, ref, KEEP)
    for words in ("Yes.", "Sorry, I meant no."):
        world.github.comment(ref, words)
        world.settle()
    assert "Yes." in next_message(world, builder) and "I meant no." in next_message(world, builder)
    world.github.comment(ref, "On second thoughts, yes.")
    assert "On second thoughts" in world.wait_for_comment(ref, "has had its answer")
    world.pass_time(7200, step=3600)
    count = len(mentions(world, ref)), len(world.comments(ref))
    world.github.comment(ref, "Nice weather today.")
    assert (len(mentions(world, ref)), len(world.comments(ref))) == count


def test_an_answer_to_a_question_of_cancelled_work_is_refused_aloud_however_late(world, builder, ref):
    ask(world, ref, KEEP)
    world.ok("cancel", id=ref)
    world.advance(86400)
    world.github.comment(ref, "Yes.")
    assert "cancelled" in world.wait_for_comment(ref, "no longer open")


def test_a_queued_reply_whose_handoff_ends_is_not_dropped_in_silence(world, builder, ref):
    world.ok("accept", id=ref, by="builder")
    world.github.comment(ref, "/handoff reply Use tabs.")
    world.settle()
    world.ok("fail", id=ref, by="builder")
    assert f"@{OWNER}" in world.wait_for_comment(ref, "was not passed on to the agent")
    assert world.status(ref)["follow_ups"][0]["dropped"]["kind"] == "invalid_state"


@pytest.mark.parametrize("answered", ["and told", "before the crash", "after the retry"])
def test_a_retry_after_a_crash_carries_the_question_and_its_answer(world, pooled, answered):
    ref, agent = pooled()
    first = world.status(ref)["handoff_id"]
    ask(world, ref, KEEP)
    if answered != "after the retry":
        world.github.comment(ref, "Yes, keep it.")
        world.settle()
    if answered == "and told":
        next_message(world, agent)
    agent.exit()
    world.until(lambda: (status := world.status(ref))["handoff_id"] != first and status["state"] == "sent")
    second = world.agent_of(ref)
    if answered == "after the retry":
        assert kinds_needed(world) == ["question"]
        world.github.comment(ref, "Yes, keep it.")
    told = second.messages()[0] if answered == "and told" else next_message(world, second)
    assert KEEP in second.messages()[0] and KEEP in told and "Yes, keep it." in told
    assert len(mentions(world, ref)) == 1


def test_an_answer_to_an_agent_that_has_died_is_kept_for_the_owners_retry(world, builder, ref):
    ask(world, ref, KEEP)
    builder.restart()
    builder.hold()
    world.wait_for(ref, "failed", "session_lost")
    world.github.comment(ref, "Yes, keep it.")
    world.wait_for_comment(ref, "Your answer is kept")
    world.github.comment(ref, "/handoff retry")
    world.wait_for(ref, "sent")
    told = next_message(world, builder)
    assert KEEP in told and "Yes, keep it." in told


def change(world, comment, how):
    if how == "edited":
        world.github.edit_comment(comment, "No")
    else:
        world.github.delete_comment(comment)


@pytest.mark.parametrize("how", ["edited", "deleted"])
def test_a_queued_answer_is_withdrawn_with_its_comment(either_world, builder, how):
    world = either_world
    world.start()
    ref, _ = world.sent()
    ask(world, ref, DROP)
    comment = world.github.comment(ref, "Yes, drop it")
    world.until(lambda: world.status(ref)["follow_ups"])
    change(world, comment, how)
    builder.finish()
    assert "Yes, drop it" not in world.wait_for_comment(ref, "so it is withdrawn")
    assert len(builder.messages()) == 1 and [need["text"] for need in needs(world)] == [DROP]
    world.github.comment(ref, "No.")
    assert DROP in world.until(lambda: builder.messages()[1:])[0]


def test_rework_is_withdrawn_with_its_comment_and_the_work_is_ready_again(world, builder, ref):
    world.pull(ref)
    world.wait_for(ref, "completed", "needs_merge", 60)
    comment = world.github.comment(ref, "/handoff revise Delete the tests.")
    world.wait_for(ref, "accepted")
    world.github.delete_comment(comment)
    builder.finish()
    world.wait_for(ref, "completed", "needs_merge", 60)
    assert len(builder.messages()) == 1


def test_a_review_that_is_edited_before_it_is_sent_goes_as_it_now_stands(world, builder, ref):
    pull = world.pull(ref)
    world.wait_for(ref, "completed")
    review = world.github.review(pull, "changes_requested", "Delete the tests.")
    world.wait_for(ref, "accepted")
    world.github.edit_review(pull, review, "Keep the tests.")
    assert "Keep the tests." in next_message(world, builder) and "Delete" not in builder.messages()[-1]


@pytest.fixture
def unsigned(world, builder):
    """A reply to a question, in a comment, that waits for a passkey."""
    world.rule["passkey"] = True
    world.start()
    key, ref = Authenticator(world), world.labelled()
    key.sign()
    world.wait_for(ref, "sent")
    ask(world, ref, DROP)
    comment = world.github.comment(ref, "Yes, drop it")
    world.wait_for_comment(ref, "is kept")
    return key, ref, comment


@pytest.mark.parametrize("how", ["edited", "deleted"])
@pytest.mark.parametrize("is_read", [True, False])
def test_an_unsigned_reply_is_withdrawn_with_its_comment(world, builder, unsigned, how, is_read):
    key, ref, comment = unsigned
    shown = key.waiting()
    change(world, comment, how)
    if is_read:
        world.settle()
    else:
        with pytest.raises(Exception, match="Its comment was edited or deleted"):
            key.begin(shown)
    assert not key.waiting() and f"@{OWNER}" in world.wait_for_comment(ref, "so it is withdrawn")
    assert kinds_needed(world) == ["question"]


def test_an_unsigned_reply_stays_with_its_question_when_another_is_asked(world, builder, unsigned):
    key, ref, _ = unsigned
    ask(world, ref, KEEP)
    [reply] = key.waiting()
    assert DROP in reply.text and KEEP not in reply.text
    key.sign()
    told = next_message(world, builder)
    assert DROP in told and KEEP not in told and "Yes, drop it" in told


def test_an_unsigned_reply_that_can_no_longer_go_is_withdrawn_aloud(world, builder, unsigned):
    key, ref, _ = unsigned
    world.ok("cancel", id=ref)
    assert "no longer waits for a passkey" in world.wait_for_comment(ref, "was not passed on") and not key.waiting()
