"""The local GitHub's webhooks, as a receiver sees them."""

import hmac
from collections import Counter
from contextlib import ExitStack

import pytest

from bot.sandbox.github import Response, webhooks
from bot.sandbox.github.server import Server
from tests.support.sandbox_api import PATH, REPO


@pytest.fixture
def receiver():
    """Starts a receiver, and gives its URL and the requests that it got."""
    with ExitStack() as stack:

        def start(status=202):
            got = []
            server = Server(0, lambda request: got.append(request) or Response(status))
            server.start()
            stack.callback(server.stop)
            return f"http://127.0.0.1:{server.port}/webhook", got

        yield start


def test_deliveries_are_signed_and_include_the_apps_own_writes(github, api, issue, receiver):
    github.webhook_url, got = receiver()
    github.label(issue, "bug", by="lead")
    api.post(f"{PATH}/issues/1/comments", json={"body": "Hi"})
    github.flush()
    seen = [(request.headers["x-github-event"], request.json()["sender"]["login"]) for request in got]
    assert seen == [("issues", "lead"), ("issue_comment", "coordinator[bot]")]
    for request in got:
        digest = hmac.new(github.webhook_secret.encode(), request.body, "sha256").hexdigest()
        assert request.headers["x-hub-signature-256"] == f"sha256={digest}"
    assert [delivery.status for delivery in github.deliveries][-3:] == [None, 202, 202]


def test_held_delivery_shows_the_item_as_it_was(github, issue, receiver):
    github.webhook_url, got = receiver()
    with github.webhooks_held():
        github.label(issue, "bug")
        github.edit(issue, body="Changed")
        with pytest.raises(TimeoutError):
            github.flush(0.05)
    github.flush()
    assert [request.json()["issue"]["body"] for request in got] == ["As discussed.", "Changed"]


def test_replicas_take_turns(github, issue, receiver):
    (first, got_first), (second, got_second) = receiver(), receiver()
    github.webhook_url = [first, second]
    for number in range(4):
        github.comment(issue, str(number))
    github.flush()
    assert len(got_first) == len(got_second) == 2


def test_failed_delivery_comes_again_only_on_request_with_its_guid(github, app_api, issue, receiver):
    github.webhook_url, refused = receiver(503)
    github.label(issue, "bug")
    with github.webhooks_dropped():
        github.unlabel(issue, "bug")
    github.flush()
    github.webhook_url, got = receiver()
    [failed] = app_api.get("/app/hook/deliveries?status=failure").json()
    assert app_api.post(f"/app/hook/deliveries/{failed['id']}/attempts").status_code == 202
    github.flush()
    assert [request.headers["x-github-delivery"] for request in refused + got] == [failed["guid"]] * 2
    assert [each.action for each in github.redeliver(failed_only=True)] == ["created", "opened", "unlabeled"]
    github.flush()
    assert len(got) == 4


def test_deliveries_are_paged_by_cursor(github, app_api, issue):
    with github.webhooks_dropped():
        for number in range(3):
            github.comment(issue, str(number))
    first = app_api.get("/app/hook/deliveries?per_page=2")
    rows = first.json() + app_api.get(first.links["next"]["url"]).json()
    assert [row["id"] for row in rows] == [delivery.id for delivery in github.deliveries[:-4:-1]]


def test_chaos_drops_doubles_and_reorders(github, issue, receiver):
    github.webhook_url, got = receiver()
    github.chaos(1, dropped=0.2, doubled=0.2, reordered=0.3)
    for number in range(30):
        github.comment(issue, str(number))
    github.flush()
    numbers = [int(request.json()["comment"]["body"]) for request in got]
    assert {Counter(numbers)[number] for number in range(30)} == {0, 1, 2}
    assert numbers != sorted(numbers)


def test_repository_without_the_app_sends_nothing(github, issue):
    github.uninstall(REPO)
    github.label(issue, "bug")
    assert (github.deliveries[-1].event, github.deliveries[-1].action) == ("installation", "deleted")


def test_nothing_is_sent_beyond_loopback(github, issue, monkeypatch):
    opened = []
    monkeypatch.setattr(webhooks, "HTTPConnection", lambda *address, **_: opened.append(address))
    github.webhook_url = "http://receiver.invalid/webhook"
    github.label(issue, "bug")
    github.flush()
    assert (opened, github.deliveries[-1].status) == ([], 0)
