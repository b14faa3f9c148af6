"""The receiver."""

import http.client
import json

import pytest

from bot.sandbox.stage import LABEL, REPO
from tests.support import extras
from tests.support.waiting import eventually


def test_a_wrong_or_missing_signature_is_refused(world):
    world.start()
    for answer in (world.post_webhook("issues", {}, secret="wrong"), world.http("POST", "/webhook", content=b"{}")):
        assert answer.status_code == 401
        assert "COORDINATOR_WEBHOOK_SECRET" in answer.json()["error"]["next_step"]


@pytest.mark.parametrize("body", [b'{"action":', b"payload=%7B%7D", b"[]", b"\xff", b"", b"[" * 100_000])
def test_broken_json_is_refused(world, body):
    world.start()
    assert world.post_webhook("issues", body).status_code == 400


def test_an_oversized_body_is_refused_before_it_is_sent(world):
    world.start()
    connection = http.client.HTTPConnection("127.0.0.1", world.settings.port, timeout=30)
    connection.request("POST", "/webhook", headers={"Content-Length": str(26 << 20)})
    assert connection.getresponse().status == 413
    connection.close()


def test_without_a_secret_there_is_no_webhook_route(world):
    world.poll_only()
    world.start()
    assert world.post_webhook("issues", {}).status_code == 404


def test_a_delivery_that_cannot_be_stored_is_not_acknowledged(world, builder):
    world.start()
    world.sql("ALTER TABLE jobs RENAME TO elsewhere")
    ref = world.labelled()
    world.github.flush()
    assert world.github.deliveries[-1].status == 503
    world.sql("ALTER TABLE elsewhere RENAME TO jobs")
    world.github.redeliver(failed_only=True)
    world.wait_for(ref, "sent")


def test_no_example_payload_causes_an_error(world, builder):
    paths = sorted(extras.third_party("webhook-examples").rglob("*.json"))
    world.policy["repos"].append("codertocat/*")
    world.policy["labels"]["bug"] = {"agents": ["builder"]}
    world.github.app.public = True
    world.github.add_repo("Codertocat/Hello-World")
    world.start()
    assert len(paths) == 87
    for path in paths:
        event = path.name.partition(".")[0] if path.parent.name == "webhook-examples" else path.parent.name
        assert world.post_webhook(event, json.loads(path.read_bytes())).status_code in (200, 202), path
    world.settle()
    assert builder.messages() == []


def test_its_own_comments_and_labels_coming_back_change_nothing(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    world.ok("ask", id=handoff_id, by="builder", text=f"Shall I?\n/handoff cancel {handoff_id}")
    world.wait_for_comment(ref, "Shall I?")
    eventually(lambda: "needs-decision" in world.github.labels(ref))
    world.settle()
    writes = len(world.github.writes)
    world.github.redeliver()
    world.settle()
    assert (len(world.github.writes), len(builder.messages()), world.status(ref)["state"]) == (writes, 1, "sent")


def test_a_poisoned_item_holds_up_no_other(world, builder):
    world.start()
    world.github.fail("GET", r"/issues/1/events", 500, times=None)
    poisoned = world.labelled("Poisoned")
    world.sent("Sound")
    world.wait_for(poisoned, None, "gh_error")


def test_polling_repairs_a_lost_webhook(world, builder):
    world.variables["POLL_SECONDS"] = "0.3"
    world.start()
    with world.github.webhooks_dropped():
        ref = world.github.open_issue(REPO, "Task", "", age=600)
        world.github.label(ref, LABEL)
    world.wait_for(ref, "sent")
