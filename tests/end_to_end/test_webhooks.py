"""The receiver."""

import http.client
import json

from tests.support import extras


def test_a_wrong_or_missing_signature_is_refused(world):
    world.start()
    for answer in (world.post_webhook("issues", {}, secret="wrong"), world.http("POST", "/webhook", content=b"{}")):
        assert answer.status_code == 401
        assert "COORDINATOR_WEBHOOK_SECRET" in answer.json()["error"]["next_step"]


def test_broken_json_is_refused(world):
    world.start()
    for body in (b'{"action":', b"payload=%7B%7D", b"[]", b"\xff", b"", b"[" * 100_000):
        assert world.post_webhook("issues", body).status_code == 400, body[:20]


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


def test_a_poisoned_item_holds_up_no_other(world, builder):
    world.start()
    world.github.fail("GET", r"/issues/1/events", 500, times=None)
    poisoned = world.labelled("Poisoned")
    world.sent("Sound")
    world.wait_for(poisoned, None, "gh_error")
