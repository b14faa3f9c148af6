"""A label goes in; a brief, a signed comment and an audit trail come out."""

from bot.sandbox.stage import OWNER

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
