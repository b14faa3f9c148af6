"""The dashboard's acts and pages, with no browser."""

import html
import json
import re

import pytest
from starlette.testclient import TestClient

from bot.sandbox.stage import LABEL, REPO
from bot.web.app import make_app
from tests.flows.steps.test_stacks import Chain
from tests.support.packets import packet
from tests.web import night


@pytest.fixture
def world(simulation):
    simulation.agent(github="octo-builder").hold()
    simulation.start()
    return simulation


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
        and "data-act" not in signed_in(world, "auditor")[0].get("/").text.rpartition("<script>")[0]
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
    page = client.get("/packets").text.rpartition("<script>")[0]
    assert "Keep UTC" in page and "Entry(" not in page and "=&#39;" not in page and f"/handoffs/{handoff_id}" in page
    assert "/packets?repo=" in client.get(f"/handoffs/{handoff_id}").text


def test_an_agent_that_waits_shows_for_what_and_links_to_its_work_and_its_queue(world):
    _, handoff_id = world.sent()
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    world.agents["builder"].finish()
    queued, client = [world.queued()[1] for _ in range(2)], signed_in(world)[0]
    agents = client.get("/").text.partition('id="agents"')[2].partition("</section>")[0]
    assert all(words in agents for words in ("waiting", "has a question", f"/handoffs/{handoff_id}", *queued))
    assert all(each in client.get("/handoffs?to=builder").text for each in queued)


def test_a_failed_handoff_shows_its_reason_wherever_it_is_shown(world):
    _, handoff_id = world.sent()
    world.ok("accept", id=handoff_id, by="builder")
    world.ok("fail", id=handoff_id, by="builder", summary="The API is gone.")
    world.ok("cancel", id=handoff_id)  # dismissed, so that no request shows it
    client = signed_in(world)[0]
    for path in ("/", "/handoffs", f"/handoffs/{handoff_id}"):
        assert "The API is gone." in client.get(path).text.partition("<h2>The work")[0], path


def test_a_pull_requests_address_finds_its_handoff_also_once_that_has_ended(world):
    ref, handoff_id = world.sent()
    pull, client = world.pull(ref), signed_in(world)[0]
    world.wait_for(ref, "completed")
    for has_ended in (False, True):
        if has_ended:
            world.github.merge(pull)
            world.ok("verify", id=handoff_id, accept_all_criteria=True)
        for words in (f"{world.github.url_of(pull)}/files", pull, "#2", "2"):
            assert client.get("/find", params={"q": words}).url.path == f"/handoffs/{handoff_id}", words
    assert "No handoff is stored for this item." in client.get("/find?q=99").text


def test_a_filter_that_matches_nothing_says_just_that(world):
    client = signed_in(world)[0]
    assert "There is none yet." in client.get("/handoffs").text
    world.sent()
    page = client.get("/handoffs?state=failed").text
    assert "No handoff matches this filter." in page and "makes one" not in page


def test_a_step_is_refused_if_the_work_is_no_longer_what_the_page_showed(world):
    ref, handoff_id = world.sent()
    client, key, _ = signed_in(world)
    offered = html.unescape(re.search(r'data-act="(reply\?[^"]+)"', client.get(f"/handoffs/{handoff_id}").text)[1])
    world.ok("ask", id=handoff_id, by="builder", text="May I drop the table?")
    answer = client.post(f"/act/{offered}", json={"id": handoff_id, "text": "Yes."}, headers={"X-Coordinator-Key": key})
    assert answer.json()["error"]["kind"] == "invalid_state" and world.status(ref)["open_questions"]


def test_only_an_owners_key_gets_a_screen(simulation):
    night.start_pool(simulation, 1)
    handoff_id = night.begin(simulation, "At work")[1]
    simulation.windows.screen = "What the agent shows"
    (owner, key, _), (auditor, auditors_key, _) = signed_in(simulation), signed_in(simulation, "auditor")
    answers = [
        owner.post("/glance", json={"id": handoff_id}, headers={"X-Coordinator-Key": each})
        for each in (key, auditors_key, "")
    ]
    assert [answer.status_code for answer in answers] == [200, 403, 401]
    assert answers[0].json()["screen"] == {"text": "What the agent shows"}
    assert "Its screen" not in auditor.get(f"/handoffs/{handoff_id}").text
    assert "What the agent shows" not in owner.get(f"/handoffs/{handoff_id}").text  # which a cookie alone can read


def test_each_form_of_a_page_is_an_act_that_is_carried_out(world):
    """Together with the browser's tests, this takes every act in the table."""
    client, key, _ = signed_in(world)

    def take(handoff_id, result, **typed):
        form = rf'data-act="([^"]+)" data-fields="([^"]+)" data-result="{result}'
        path, fields = map(html.unescape, re.search(form, client.get(f"/handoffs/{handoff_id}").text).groups())
        answer = client.post(f"/act/{path}", json=json.loads(fields) | typed, headers={"X-Coordinator-Key": key}).json()
        assert answer["error"] is None, result
        return answer

    world.agents["builder"].swallow_next()
    ref = world.labelled()
    first = world.wait_for(ref, "uncertain", timeout=120)["handoff_id"]
    take(first, "Typed again")
    night.ask_permission(world, "builder", "Bash", command="make deploy")
    take(first, "Denied")
    take(first, "Your message is queued", text="Use the staging database.")
    waits = world.queued("Second", f"Depends on {ref}")[1]
    take(waits, "It no longer waits")
    take(waits, "Cancelled")
    assert take(waits, "Retried")["previous"] == waits
    third = world.labelled("Third")
    world.ok("cancel", id=world.wait_for(third, "queued")["handoff_id"])
    assert take(world.draft(third, "offer")["handoff_id"], "Confirmed")["state"] == "queued"


def test_a_draft_shows_what_people_wrote_before_any_fixed_wording(simulation):
    simulation.rule["confirm"] = True
    simulation.agent()
    simulation.start()
    draft = simulation.wait_for(simulation.labelled("Fix the export", "Quote <b>every</b> cell."), "drafted")
    entry = signed_in(simulation)[0].get("/").text.partition("<article")[2]
    shown, _, exact = entry.partition("<details>")
    assert "Quote &lt;b&gt;every&lt;/b&gt; cell." in shown and "End of the Coordinator brief" not in shown
    assert f"<strong>builder</strong>, allowing <strong>{', '.join(draft['allowed_actions'])}</strong>" in shown
    assert simulation.ok("status", ref=draft["handoff_id"], text=True)["text"] in html.unescape(exact)


def test_a_stack_is_listed_in_the_order_in_which_to_merge_it(simulation):
    chain = Chain(simulation)
    alone, bottom = chain.ready(), chain.ready()
    top = chain.ready(bottom)
    client = signed_in(simulation)[0]
    entries = client.get("/").text.partition('id="finished"')[0].split("<article")[1:]
    assert [re.search(r"<span>(\S+#\d+)</span>", each)[1] for each in entries] == [bottom, alone, top]
    first_merge = rf"First merge <a [^>]+>#{chain.pulls[bottom].partition('#')[2]}</a>"
    assert "1 issue waits for this" in entries[0] and re.search(first_merge, entries[2])
    assert re.search(first_merge, client.get("/find", params={"q": chain.pulls[top]}).text)
    simulation.ok("cancel", id=bottom)
    simulation.wait_for(top, reason="base_lost")
    assert 'data-result="Its commits are to be moved."' in client.get("/").text
