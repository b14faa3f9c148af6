"""GitHub's manifest flow: a page on this host posts the manifest, and GitHub sends the browser back with a code."""

import json
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from html import escape

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from bot.domain.errors import Kind, Refusal
from bot.flows.passkeys.enrolment import Enrolment
from bot.flows.setup.choices import Registration
from bot.github import site
from bot.github.manifest import NewApp
from bot.web.enrolment_page import enrolment_routes
from bot.web.server import answering, listen

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Set up Coordinator</title>
<style>
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }}
body {{ max-width: 36rem; margin: 4rem auto; padding: 0 1rem }}
button {{ font: inherit; padding: .5rem 1rem; border: 0; border-radius: 6px; color: #fff; background: #1f6f3d }}
</style>
<h1>Set up Coordinator</h1>{}</html>"""
_WHAT_COMES_NEXT = """<p><strong>Go back to your terminal</strong>, where setup goes on. You can close this tab.</p>
<ol><li>It asks who may approve work, and which agent gets it.</li>
<li>It offers to start the service, and shows how to create the label.</li>
<li>You add that label to an issue, and review the pull request.</li></ol>"""
_BROWSER_SECONDS = 5  # the API can show the installation before GitHub has sent the browser back
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "strict-origin",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
}


@contextmanager
def register(registration: Registration, visit: Callable[[str], None], *, port: int, wait: float) -> Iterator[NewApp]:
    """Serve the page that creates a GitHub App, and wait for the App. The last page is served until the block ends.

    `visit` is given the first page's link, and `wait` is in seconds.
    """
    state = secrets.token_urlsafe(24)  # no other user of this host, and no web page, can slip in its own App
    result: Future[NewApp] = Future()
    one_at_a_time, has_seen_last_page = threading.Lock(), threading.Event()

    def answer(request: Request) -> HTMLResponse:
        if not secrets.compare_digest(request.query_params.get("state", "").encode(), state.encode()):
            return _render_page(403, "<p>This link is not from this run of setup. Use the one in your terminal.</p>")
        if request.url.path != "/created" or not (code := request.query_params.get("code")):
            return _render_page(200, _render_form(registration, origin, state))
        with one_at_a_time:
            try:
                if not result.done():
                    result.set_result(registration.redeem(code))
            except Exception as error:
                result.set_exception(error)
        if fault := result.exception():
            link = f'<a href="{escape(registration.apps_page)}">your Apps on GitHub</a>'
            advice = f"<p>It is among {link}. Your terminal says how to go on with it.</p>"
            return _render_page(502, f"<p>{escape(str(fault))}</p>{advice}")
        return _render_page(303, "", Location=site.installation_url(result.result().html_url))

    def show_last_page(request: Request) -> HTMLResponse:
        """Anyone can ask for this page, so it changes nothing: GitHub's API says whether the App is installed."""
        has_seen_last_page.set()
        is_asked_for = request.query_params.get("setup_action") == "request"
        news = "An owner of the organization has to approve the App first." if is_asked_for else "The App is installed."
        return _render_page(200, f"<p>{news}</p>{_WHAT_COMES_NEXT}")

    routes = [Route("/", answer), Route("/created", answer), Route("/installed", show_last_page)]
    with listen("127.0.0.1", port, Kind.COMMAND_FAILED, "Choose another with --port.") as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with answering(Starlette(routes=routes), listener):
            visit(f"{origin}/?state={state}")
            try:
                new = result.result(wait)
            except TimeoutError:
                next_step = (
                    "Run `coordinator setup` again. From another computer, see --port. If GitHub showed an error, it "
                    f"may have made the App all the same. {registration.recovery}"
                )
                raise Refusal(Kind.TIMEOUT, f"No App was created in {wait:g} s.", next_step) from None
            yield new
            has_seen_last_page.wait(_BROWSER_SECONDS)


def enrol(at: Callable[[str], tuple[Enrolment, str]], visit: Callable[[str], None], *, port: int, wait: float) -> None:
    """Serve the page that enrols a passkey, until one is enrolled or `wait` seconds have passed.

    A passkey for `localhost` holds at every port, so one that is made here signs on the dashboard.
    """
    done = threading.Event()
    with listen("127.0.0.1", port, Kind.COMMAND_FAILED, "Choose another with --port.") as listener:
        enrolment, link = at(f"http://localhost:{listener.getsockname()[1]}")
        with answering(Starlette(routes=enrolment_routes(lambda: enrolment, done.set)), listener):
            visit(link)
            done.wait(wait)


def _render_form(registration: Registration, origin: str, state: str) -> str:
    manifest = registration.manifest | {"redirect_url": f"{origin}/created", "setup_url": f"{origin}/installed"}
    permissions = "".join(
        f"<li>{escape(name.replace('_', ' ').capitalize())}: {escape(level)}</li>"
        for name, level in registration.manifest["default_permissions"].items()
    )
    hook = registration.manifest.get("hook_attributes")
    events = f"Its webhooks go to {hook['url']}." if hook else "It has no webhook: Coordinator will poll."
    return (
        f"<p>GitHub will create a private App for {escape(registration.org or 'your account')}, "
        "with these permissions:</p>"
        f"<ul>{permissions}</ul><p>{escape(events)} Then you choose the repositories to install it on.</p>"
        f'<form method="post" action="{escape(registration.url)}?state={state}">'
        f'<input type="hidden" name="manifest" value="{escape(json.dumps(manifest))}">'
        "<button>Continue to GitHub</button></form>"
    )


def _render_page(status: int, content: str, **headers: str) -> HTMLResponse:
    return HTMLResponse(_PAGE.format(content).encode(errors="replace"), status, _HEADERS | headers)
