"""A label goes in; a brief, a signed comment and an audit trail come out."""

import json
from concurrent.futures import ThreadPoolExecutor

from bot.domain.values import iso
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.support.waiting import eventually

SIGNATURE = "-- Coordinator (automated; not the owner)"


def test_a_label_is_delivered_once_signed_and_audited(either_world):
    world = either_world
    builder = world.agent()
    world.start()
    ref = world.labelled("Add a --version flag", "It should print the version.")
    status = world.wait_for(ref, "sent")
    comment = world.wait_for_comment(ref, "sent")
    world.settle()

    [message] = builder.messages()
    assert "> It should print the version." in message
    assert status["handoff_id"] in message
    assert world.comments(ref) == [comment]
    assert comment.endswith(SIGNATURE)
    assert all(check["ok"] for check in status["checks"])
    [attempt], [outcome] = world.audit("attempt"), world.audit("outcome")
    assert attempt["audit_id"] == outcome["audit_id"]
    assert attempt["authorized_by"]["labeled_by"] == OWNER
    assert outcome["outcome"] == "delivered"


def test_a_separate_process_goes_from_label_to_audit(world, builder):
    world.start(process=True)
    ref, handoff_id = world.sent("A title that the log must not hold")
    comment = world.wait_for_comment(ref, "`sent`")

    assert len(builder.messages()) == 1
    assert "coordinator:seal" in comment
    assert json.loads(world.cli("status", ref, "--json").stdout)["handoff_id"] == handoff_id
    phases = {json.loads(line)["phase"] for line in world.cli("audit", "export").stdout.splitlines()}
    assert {"label", "attempt", "outcome", "gh"} <= phases
    assert world.cli("audit", "verify").returncode == 0
    log = world.log_path.read_text()
    assert all(json.loads(line)["event"] for line in log.splitlines())
    secrets = [world.token("owner"), world.github.webhook_secret, world.github.private_key[40:80], "ghs_", "A title"]
    assert not [secret for secret in secrets if secret in log]


def test_ten_concurrent_deliveries_give_one_prompt_and_one_comment(world, builder):
    world.start()
    with world.github.webhooks_dropped():
        ref = world.labelled()
    payload = {
        "action": "labeled",
        "repository": {"full_name": REPO},
        "issue": {"number": 1, "updated_at": iso(world.now())},
        "label": {"name": LABEL},
        "sender": {"id": world.github.user(OWNER).id},
    }
    with ThreadPoolExecutor(10) as pool:
        assert {answer.status_code for answer in pool.map(world.post_webhook, ["issues"] * 10, [payload] * 10)} == {202}
    world.wait_for_comment(ref, "`sent`")
    world.github.redeliver()
    world.settle()
    assert (len(builder.messages()), len(world.comments(ref))) == (1, 1)


def test_a_kill_between_attempt_and_outcome_is_uncertain_and_not_typed_again(world, builder):
    builder.swallow_next()  # with no receipt to find, the service stays between the two
    world.start(process=True)
    ref = world.labelled()
    eventually(builder.swallowed)
    world.kill()
    assert (len(world.audit("attempt")), world.audit("outcome")) == (1, [])

    world.start(process=True)
    world.wait_for(ref, "uncertain", "unknown_delivery")
    world.github.redeliver()
    world.wait_for_comment(ref, "/handoff resend")
    world.settle()
    assert (len(builder.swallowed()), builder.messages()) == (1, [])


def test_stopping_the_service_records_the_send_in_progress(world, builder):
    builder.swallow_next()
    world.start(process=True)
    world.labelled()
    eventually(builder.swallowed)
    process = world.process
    world.stop()
    assert process.returncode == 0
    assert [record["outcome"] for record in world.audit("outcome")] == ["agent_prompt_stalled"]


def test_a_dry_run_types_and_posts_nothing_then_or_later(world, builder):
    world.start(dry_run=True)
    ref = world.labelled()
    world.wait_for(ref, reason="dry_run")
    assert world.github.writes == []
    world.restart()
    world.wait_for(ref, "cancelled")
    assert builder.messages() == []


def test_work_that_was_queued_before_a_dry_run_is_sent_after_it(world, builder):
    builder.work()
    world.start()
    ref, _ = world.queued()
    world.stop()
    builder.finish()
    world.start(dry_run=True)
    world.wait_for(ref, reason="dry_run")
    world.restart()
    world.wait_for(ref, "sent")


def test_work_waits_by_priority_then_label_time(world, builder):
    world.start()
    _, current = world.sent("First")
    refs = [world.labelled(title, body) for title, body in [("Low", "### Priority\nlow"), ("Old", ""), ("New", "")]]
    urgent = world.labelled("Urgent", "### Priority\nurgent")
    world.wait_for_comment(refs[0], "Queue: number 4")
    assert f"after `{REPO}#1`, `{urgent}`" in world.wait_for_comment(refs[1], "Queue: number 2")
    for ref in (urgent, refs[1], refs[2], refs[0]):
        world.completed(current)
        builder.finish()
        current = world.wait_for(ref, "sent")["handoff_id"]
    assert len(builder.messages()) == 5


def test_a_rule_uses_the_first_of_its_agents_that_is_ready(world):
    first, second, third = world.agent("first"), world.agent("second"), world.agent("third")
    first.work()
    world.start()
    world.sent()
    assert [len(agent.messages()) for agent in (first, second, third)] == [0, 1, 0]
