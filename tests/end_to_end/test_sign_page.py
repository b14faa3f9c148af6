"""The pages for passkeys at a phone's width, in Chromium with its virtual authenticator."""

import os

import pytest
from playwright.sync_api import expect

from bot.sandbox.stage import OWNER
from tests.support.browser import enter_token

WIDTH, HEIGHT = 360, 740
BODY = "The `--version` flag should print the version and the commit.\n\nKeep the output on <b>one line</b>."


class Device:
    """A virtual authenticator whose check of its user can be made to fail."""

    def __init__(self, page):
        self._session = page.context.new_cdp_session(page)
        self._session.send("WebAuthn.enable")
        options = {"protocol": "ctap2", "transport": "internal", "hasUserVerification": True, "isUserVerified": True}
        self._id = self._session.send("WebAuthn.addVirtualAuthenticator", {"options": options})

    def knows_its_user(self, knows):
        self._session.send("WebAuthn.setUserVerified", self._id | {"isUserVerified": knows})


@pytest.fixture
def device(page):
    page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
    return Device(page)


def press(page, button, then):
    page.get_by_role("button", name=button).click()
    page.get_by_text(then).first.wait_for()


def sign_in(world, page):
    enter_token(page, world.token("owner"))
    page.get_by_role("heading", name="Sign with your passkey").wait_for()


def check_layout(page, name):
    """Nothing is wider than the phone, and each target is large enough for a thumb."""
    for scheme in ("dark", "light") if (folder := os.environ.get("SCREENSHOTS")) else ():
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=f"{folder}/{name}-{scheme}.png")
    targets = page.locator("main :is(a, button, summary, .tick, input:not([type=checkbox])):visible")
    assert targets.evaluate_all("all => all.filter(it => it.offsetHeight < 44).map(it => it.outerHTML)") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH


def place_of(locator):
    return locator.evaluate("it => it.getBoundingClientRect().top + scrollY")


def test_the_owner_reads_their_own_words_and_is_told_the_truth_about_each_touch(world, page, local, device):
    world.agent(github=OWNER).hold()
    world.start()
    page.goto(local("passkey", "add")["links"][0])
    page.get_by_label("A name to know it by").fill("Blue <i>phone</i>")
    device.knows_its_user(False)
    press(page, "Create a passkey", "No passkey was made. The touch was cancelled")
    check_layout(page, "enrol")
    device.knows_its_user(True)
    press(page, "Create a passkey", "The passkey is enrolled")
    kept, edited = (world.labelled(title, BODY) for title in ("Add a --version flag", "Edited"))
    for ref in (kept, edited):
        world.wait_for(ref, "queued", "not_confirmed")
    page.get_by_role("link", name="See what waits").click()
    sign_in(world, page)

    first, second = (page.locator(".signable").nth(number) for number in range(2))
    expect(first.locator("blockquote")).to_have_text([BODY])
    expect(first.locator("blockquote")).to_be_in_viewport(ratio=1)
    expect(first.get_by_text("Carry out this brief")).to_be_hidden()
    check_layout(page, "sign")
    first.get_by_text("The exact text").click()
    assert first.locator("pre").inner_text().endswith("End of the Coordinator brief.")
    first.get_by_text("The exact text").click()

    page.get_by_role("button", name="Tick all").click()
    button = page.get_by_role("button", name="Sign what is ticked")
    button_at = button.bounding_box()
    device.knows_its_user(False)
    press(page, "Sign what is ticked", "Nothing was signed. The touch was cancelled")
    device.knows_its_user(True)
    world.github.webhook_url = None  # so that the page is ahead of the service
    world.github.edit(edited, body="Other words")
    press(page, "Sign what is ticked", "“Brief: Edited” changed or ended")
    expect(second).to_contain_text("The body was changed")
    second.locator("output").scroll_into_view_if_needed()
    check_layout(page, "sign-edited")

    second_at = place_of(second)
    press(page, "Sign what is ticked", "Signed 1.")
    world.wait_for(kept, "sent")
    page.evaluate("refresh()")
    expect(first.locator("output")).to_have_text("Signed, and queued.")
    assert (place_of(second), button.bounding_box()) == (second_at, button_at)
    expect(page.locator("#passkeys")).to_contain_text("Blue <i>phone</i>")

    assert "last passkey" in local("passkey", "remove", "blue <i>phone</i>")["error"]["message"]
    page.reload()
    expect(page.locator(".signable")).to_contain_text("This is the last passkey.")
    press(page, "Tick all", "1 left unticked")
    check_layout(page, "sign-removal")
    [lost] = local("passkey", "add", "--recover")["removed"]
    page.reload()
    assert lost["device"] == "Blue <i>phone</i>" and page.get_by_label("Token").is_visible()


def test_an_address_at_which_no_passkey_works_gives_the_one_link_that_does(world, page, local, device):
    world.start()
    at_localhost = world.settings.origin
    page.goto(local("passkey", "add")["links"][0].replace("localhost", "127.0.0.1"))
    expect(page.get_by_role("button", name="Create a passkey")).to_be_hidden()
    page.get_by_role("link", name="Go on at localhost").click()
    press(page, "Create a passkey", "The passkey is enrolled")
    world.stop()
    world.variables["PUBLIC_URL"] = public = "https://coordinator.example.com"
    world.start()
    assert local("passkey", "add")["error"]["next_step"].endswith(f"{at_localhost}/sign")

    page.goto(f"{at_localhost.replace('localhost', '127.0.0.1')}/sign")
    sign_in(world, page)
    assert not page.get_by_role("checkbox").count() and not page.get_by_role("button", name="Sign what").count()
    check_layout(page, "sign-elsewhere")
    page.get_by_role("link", name="Sign at localhost").click()
    sign_in(world, page)
    page.get_by_label("Add a passkey").check()
    press(page, "Sign what is ticked", "Signed 1.")
    page.evaluate("refresh()")
    link = page.locator(".signable output").get_by_role("link").get_attribute("href")
    assert link.startswith(f"{public}/enrol?link=")
    check_layout(page, "sign-link")

    page.goto(link.replace(public, at_localhost))
    press(page, "Create a passkey", "This device has a passkey of yours already")
