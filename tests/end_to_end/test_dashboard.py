"""The pages, in Chromium. With SCREENSHOTS set to a folder, each page is saved there."""

import os

import pytest

from bot.sandbox.stage import LABEL
from tests.support.browser import enter_token
from tests.support.packets import packet

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def sign_in(world, page, who="auditor", path="/"):
    page.goto(world.settings.url + path)
    enter_token(page, world.token(who))


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_page_fits_and_shows_markup_as_text(world, builder, page, width, scheme):
    world.agent("implementer", in_rule=False)
    world.policy["labels"][MARKUP] = {"agents": []}
    world.start()
    ref, handoff_id = world.sent(f"`{MARKUP}`", "x" * 300)
    world.completed(handoff_id, summary=f"`{MARKUP}`", source_refs=["javascript:alert(1)"])
    world.wait_for(world.labelled(MARKUP, by="outsider", label=MARKUP), reason="authorization_missing")
    world.ok("offer", task_ref=ref, packet=packet("design", constraints=[f"`{MARKUP}`"]).to_yaml())
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    sign_in(world, page)
    page.on("console", lambda said: complaints.append(said.text))
    for path in ("/", "/handoffs", f"/handoffs/{handoff_id}", "/labels", "/packets"):
        page.goto(world.settings.url + path)
        assert "<img src=x" in page.inner_text("main"), path
        assert page.locator("main img, main script, a[href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{width}-{path[1:10].replace('/', '-')}.png", full_page=True)
    red = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].partition(",")[0])
    assert (red < 128) == (scheme == "dark")
    assert all(url.startswith(world.settings.url) for url in requests) and not complaints


def test_a_handoffs_page_has_its_gate_its_timeline_and_its_exact_brief(world, builder, page):
    world.start()
    ref, handoff_id = world.sent()
    sign_in(world, page, path=f"/handoffs/{handoff_id}")
    assert page.text_content("#brief pre") == builder.messages()[0]
    assert page.locator("#gate .pass").count() == len(world.status(ref)["checks"])
    world.github.unlabel(ref, LABEL)
    world.wait_for(ref, "cancelled")
    page.get_by_role("button", name="Show changes").click()
    page.locator("#timeline strong", has_text="cancel").wait_for()  # with no reload


def test_the_cookie_is_no_token_and_ends_with_its_token(world, builder, page, local):
    world.start()
    sign_in(world, page, "builder")
    assert "forbidden" in page.get_by_role("alert").inner_text()
    sign_in(world, page, "coordinator")
    page.get_by_role("heading", name="Needs you").wait_for()
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and world.token("coordinator") not in cookie["value"]
    for header, value in [
        ("Cookie", f"{cookie['name']}={cookie['value']}"),
        ("Authorization", f"Bearer {cookie['value']}"),
    ]:
        assert world.http("POST", "/api/whoami", headers={header: value}).status_code == 401
    local("token", "revoke", "coordinator")
    page.locator("#stale", has_text="You are signed out").wait_for()
    page.reload()
    page.get_by_label("Token").wait_for()


def test_a_bad_filter_says_what_is_wrong(world):
    world.start()
    for path in ("/labels?since=someday", "/labels?before=x", "/handoffs?state=odd", "/handoffs/%00"):
        answer = world.http("GET", path, by="owner")
        assert answer.status_code == 400 and "Next:" in answer.text, path
