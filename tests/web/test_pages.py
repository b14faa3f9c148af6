"""The dashboard's acts and pages, with no browser."""

import re

import pytest
from starlette.testclient import TestClient

from bot.sandbox.stage import LABEL, REPO
from bot.web.app import make_app
from tests.support.packets import packet
from tests.support.simulation import Simulation


@pytest.fixture
def world(tmp_path, database_url):
    with Simulation(tmp_path) as made:
        made.variables["DATABASE_URL"] = database_url
        made.agent(github="octo-builder").hold()
        made.start()
        yield made


def signed_in(world, who="owner", then="/"):
    """A client with the cookie, the session's key, and where it was sent."""
    client = TestClient(make_app(world.service))
    answer = client.post("/login", data={"token": world.token(who), "then": then}, follow_redirects=False)
    place, _, key = answer.headers["location"].partition("#key=")
    return client, key, place


def test_only_an_owners_own_page_acts_and_a_form_that_is_sent_twice_acts_once(world):
    ref, handoff_id = world.sent()
    (client, key, _), form = signed_in(world), {"id": handoff_id, "text": "Go on.", "idempotency_key": "1"}
    others = {
        "the cookie alone": {},
        "the cookie as the key": {"X-Coordinator-Key": client.cookies["coordinator_session"]},
        "another site": {"X-Coordinator-Key": key, "Sec-Fetch-Site": "cross-site"},
        "an auditor": {"X-Coordinator-Key": signed_in(world, "auditor")[1]},
        "an agent": {"X-Coordinator-Key": world.token("builder"), "Authorization": f"Bearer {world.token('builder')}"},
    }
    for who, headers in others.items():
        for path in ("/act/reply", "/sign/begin", "/sign/finish"):
            assert client.post(path, json=form, headers=headers).status_code in (401, 403), (who, path)
    assert client.post("/act/audit_erase", json={}, headers={"X-Coordinator-Key": key}).status_code == 404
    assert (
        not world.status(ref)["follow_ups"]
        and "data-act" not in signed_in(world, "auditor")[0].get("/").text.partition("<script>")[0]
    )
    for _ in range(2):
        assert client.post("/act/reply", json=form, headers={"X-Coordinator-Key": key}).json()["error"] is None
        world.agents["builder"].finish()
        world.run(2)
    assert len(world.status(ref)["follow_ups"]) == 1


@pytest.mark.parametrize(
    ("then", "place"), [("/labels?verdict=refused&since=7d", None), ("//evil.example/", "/"), ("/\\evil.example", "/")]
)
def test_a_filtered_link_survives_signing_in_and_no_other_site_does(world, then, place):
    assert signed_in(world, then=then)[2] == (place or then)
    assert 'value="/labels?since=7d"' in TestClient(make_app(world.service)).get("/labels?since=7d").text


def test_a_bad_filter_keeps_the_form(world):
    page = signed_in(world)[0].get("/labels?since=someday&approver=lead")
    assert page.status_code == 400 and 'value="someday"' in page.text and 'value="lead"' in page.text


def test_only_what_was_typed_is_shown_as_typed_and_relatives_link_to_each_other(world):
    ref, handoff_id = world.sent()
    world.ok("reply", id=handoff_id, text="Never typed.")
    world.ok("cancel", id=handoff_id)
    retry, client = world.ok("retry", id=handoff_id)["handoff_id"], signed_in(world)[0]
    page, retried = (client.get(f"/handoffs/{each}").text for each in (handoff_id, retry))
    assert re.findall(r">(typed|not sent|not sent yet)</span>", page + retried) == ["typed", "not sent", "not sent yet"]
    assert f"/handoffs/{retry}" in page and f"/handoffs/{handoff_id}" in retried
    for words in ("1", "#1", world.status(ref)["url"], retry[:8]):
        assert retry in client.get("/find", params={"q": words}).text
    assert "Nothing fits" in client.get("/find?q=%00").text


def test_the_item_that_gave_the_authority_is_named(world):
    world.rule["agents"] = []
    world.reload()
    tracker, task = world.labelled("Tracker"), world.github.open_issue(REPO, "Task")
    draft = world.draft(task)
    world.ok("send", id=draft["handoff_id"], issue=tracker, label=LABEL, confirm=f"{draft['host']}/{draft['agent_id']}")
    assert f">{tracker}</a>" in signed_in(world)[0].get(f"/handoffs/{draft['handoff_id']}").text


def test_a_list_can_be_read_to_its_end(world):
    ids = {world.draft("#1", scope=f"Task {number}")["handoff_id"] for number in range(5)}
    client, path, seen = signed_in(world)[0], "/handoffs?limit=2", []
    while path:
        seen += re.findall(r'id="row-(\w+)"', page := client.get(path).text)
        path = (older := re.search(r'href="(\?[^"]+)">Older', page)) and f"/handoffs{older[1].replace('&amp;', '&')}"
    assert sorted(seen) == sorted(ids)


def test_a_packet_links_to_its_handoff_and_prints_no_python(world):
    ref = world.github.open_issue(REPO, "Task")
    text = (
        packet("design")
        .to_yaml()
        .replace(
            "constraints_carried_forward: []", "constraints_carried_forward:\n- {constraint: Keep UTC, source: spec}"
        )
    )
    handoff_id, client = (
        world.ok("offer", task_ref=ref, packet=text, agent="builder")["handoff_id"],
        signed_in(world)[0],
    )
    page = client.get("/packets").text.partition("<script>")[0]
    assert "Keep UTC" in page and "Entry(" not in page and "=&#39;" not in page and f"/handoffs/{handoff_id}" in page
    assert "/packets?repo=" in client.get(f"/handoffs/{handoff_id}").text


def test_an_agent_that_waits_shows_for_what_and_links_to_its_work_and_its_queue(world):
    _, handoff_id = world.sent()
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    world.agents["builder"].finish()
    queued, client = [world.queued()[1] for _ in range(2)], signed_in(world)[0]
    agents = client.get("/").text.partition('id="agents"')[2].partition("</section>")[0]
    assert all(words in agents for words in ("waiting", "has a question", f"/handoffs/{handoff_id}", "2 queued"))
    assert all(each in client.get("/handoffs?to=builder").text for each in queued)
