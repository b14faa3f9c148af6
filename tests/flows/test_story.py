"""An issue from label to verified, with an owner who has read no manual."""

from bot.sandbox.stage import LABEL, OWNER, REPO


def test_the_owner_types_no_command_and_is_mentioned_exactly_when_there_is_something_to_do(either_world, builder):
    world, github = either_world, either_world.github
    world.rule.update(unattended=True, verify="merge")
    world.start()

    def mentions():
        world.settle()
        return [body.partition("\n")[0] for body in world.comments(ref) if f"@{OWNER} " in body]

    def typed(count):
        return world.until(lambda: len(builder.messages()) == count and builder.messages()[-1])

    ref = github.open_issue(REPO, "Add a --version flag", age=600)
    github.comment(ref, "Print only the number.")
    github.label(ref, LABEL)
    assert "> Print only the number." in typed(1) and mentions() == []

    world.ok("accept", id=ref, by="builder")
    world.ok("ask", id=ref, by="builder", text="Should -V work too?")
    builder.finish()
    asked = [f"@{OWNER} the agent has a question:"]
    assert mentions() == asked and "needs-decision" in github.labels(ref)
    github.comment(
        ref, "Yes.\r\n\r\nOn Mon, 4 Jan 2027 at 09:00, Coordinator <noreply@github.com> wrote:\r\n> Old words"
    )
    assert "> Yes." in typed(2) and "Old words" not in typed(2)

    pull = world.pull(ref, check="pending")
    builder.finish()
    world.wait_for(ref, "completed")
    assert mentions() == asked and "needs-decision" not in github.labels(ref)
    github.set_check(pull, "tests", "passed")
    world.wait_for(ref, "completed", "needs_merge")
    ready = [f"@{OWNER} {pull} is ready for review."]
    assert mentions() == asked + ready

    github.review(pull, "commented", "Nearly.", comments=[("cli.py", 3, "Add a test.")])
    assert "> On cli.py, line 3:\n> Add a test." in typed(3)
    github.push(pull)
    github.set_check(pull, "tests", "passed")
    builder.finish()
    world.wait_for(ref, "completed", "needs_merge")
    github.review(pull, "approved", "Thanks!")
    world.settle()
    github.merge(pull)
    world.wait_for(ref, "verified")
    assert mentions() == asked + ready * 2 and len(builder.messages()) == 3
    assert world.ok("report")["needs_owner"] == []


def test_a_plain_reply_to_two_open_questions_goes_to_neither(world, builder):
    world.agent("second", in_rule=False).hold()
    world.rule["agents"] = []
    world.start()
    ref = world.labelled()
    for agent in ("builder", "second"):
        draft = world.draft(ref, agent=agent)
        world.ok("send", id=draft["handoff_id"], issue=ref, label=LABEL, confirm=f"{draft['host']}/{draft['agent_id']}")
        world.ok("ask", id=draft["handoff_id"], by=agent, text=f"Which one, asks {agent}?")
    world.settle()
    world.github.comment(ref, "The short one.")
    assert (
        world.wait_for_comment(ref, "More than one question is open")
        .partition("Possible now")[0]
        .count("/handoff reply ")
        == 2
    )


def test_an_edit_after_the_send_is_not_passed_on_and_a_closed_pull_request_fails_the_work(world, builder):
    world.start()
    ref, _ = world.sent()
    world.sleep(2)
    world.github.edit(ref, body="Also do this.")
    assert "/handoff reply TEXT" in world.wait_for_comment(ref, "has not seen that")
    pull = world.pull(ref)
    builder.finish()
    world.wait_for(ref, "completed")
    world.github.close(pull)
    world.wait_for(ref, "failed", "pull_closed")
    assert len(builder.messages()) == 1
