"""Fixtures for headless Chromium. Import `browser` and `page`, or list this module in `pytest_plugins`."""

import os
import shutil

import pytest

from tests.support import extras

NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
OFFLINE = [
    "--disable-gpu",
    "--allow-insecure-localhost",  # a test's proxy signs its own certificate
    "--disable-quic",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture(scope="module")
def browser():
    """The system's own, or the one that CHROMIUM names. Playwright holds an event loop, so it ends with the module."""
    found = (shutil.which(name) for name in (os.environ.get("CHROMIUM"), *NAMES) if name)
    program = next(filter(None, found), None) or extras.missing("chromium is not installed")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        extras.missing("playwright is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A tab with no cookies. An uncaught error in a page's script fails the test."""
    context = browser.new_context()
    context.set_default_timeout(30_000)
    tab, errors = context.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    context.close()
    assert not errors


def enter_token(page, token):
    """Send the sign-in form, and wait until the whole of the next page is there."""
    page.get_by_label("Token").fill(token)
    with page.expect_event("load"):
        page.get_by_role("button", name="Sign in").click()


@pytest.fixture
def touches(page):
    """Gives the page a virtual authenticator that verifies its user. The list gets an entry for each signature."""
    session, made = page.context.new_cdp_session(page), []
    options = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
    session.send("WebAuthn.enable")
    session.send(
        "WebAuthn.addVirtualAuthenticator", {"options": options | {"hasUserVerification": True, "isUserVerified": True}}
    )
    session.on("WebAuthn.credentialAsserted", lambda event: made.append(event))
    return made
