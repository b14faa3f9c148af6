"""GitHub's manifest flow: a page on this host posts the manifest, and GitHub sends the browser back with a code."""

import json
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from bot.domain.errors import Kind, Refusal
from bot.flows.setup.choices import Person
from bot.github import site
from bot.github.manifest import NewApp, convert_manifest

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Set up Coordinator</title>
<style>
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }}
body {{ max-width: 36rem; margin: 4rem auto; padding: 0 1rem }}
button {{ font: inherit; padding: .5rem 1rem; border: 0; border-radius: 6px; color: #fff; background: #1f6f3d }}
</style>
<h1>Set up Coordinator</h1>{}</html>"""
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "Referrer-Policy": "strict-origin",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
}


def register(
    manifest: dict[str, Any],
    api: str,
    org: str | None,
    keep: Callable[[NewApp], None],
    person: Person,
    *,
    port: int,
    wait: float,
) -> NewApp:
    """GitHub gives the key only once, so `keep` has it before anything else happens."""
    try:
        server = _Server(port, manifest, api, org, keep)
    except OSError as error:
        message = f"Setup cannot listen on port {port}: {error.strerror}."
        raise Refusal(Kind.COMMAND_FAILED, message, "Choose another with --port.") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            person.visit("To create the App", f"{server.origin}/?state={server.state}")
            return server.result.result(wait)
        except TimeoutError:
            next_step = "Run `coordinator setup` again. From another computer, see --port."
            raise Refusal(Kind.TIMEOUT, f"No App was created in {wait:g} s.", next_step) from None
        finally:
            server.shutdown()
            with server.turn:  # a key that is on its way is still saved
                pass


class _Server(ThreadingHTTPServer):
    def __init__(
        self, port: int, manifest: dict[str, Any], api: str, org: str | None, keep: Callable[[NewApp], None]
    ) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.state = secrets.token_urlsafe(24)  # no other user of this host, and no web page, can slip in its own App
        self.result: Future[NewApp] = Future()
        self.turn = threading.Lock()
        self._manifest: dict[str, Any] = manifest | {"redirect_url": f"{self.origin}/created"}
        self._api, self._org, self._keep = api, org, keep

    def form(self) -> str:
        action = f"{site.registration_url(self._api, self._org)}?state={self.state}"
        permissions = "".join(
            f"<li>{escape(name.replace('_', ' ').capitalize())}: {escape(level)}</li>"
            for name, level in self._manifest["default_permissions"].items()
        )
        hook = self._manifest.get("hook_attributes")
        events = f"Its webhooks go to {hook['url']}." if hook else "It has no webhook: Coordinator will poll."
        return (
            f"<p>GitHub will create a private App for {escape(self._org or 'your account')}, "
            "with these permissions:</p>"
            f"<ul>{permissions}</ul><p>{escape(events)} Then you choose the repositories to install it on.</p>"
            f'<form method="post" action="{escape(action)}">'
            f'<input type="hidden" name="manifest" value="{escape(json.dumps(self._manifest))}">'
            "<button>Continue to GitHub</button></form>"
        )

    def redeem(self, code: str) -> NewApp:
        if self.result.done():
            return self.result.result()
        new = convert_manifest(self._api, code)
        self._keep(new)
        return new


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        given = dict(parse_qsl(query))
        if not secrets.compare_digest(given.get("state", "").encode(), self.server.state.encode()):
            self._answer(403, "<p>This link is not from this run of setup. Use the one in your terminal.</p>")
        elif path == "/created" and given.get("code"):
            with self.server.turn:
                self._finish(given["code"])
        else:
            self._answer(200, self.server.form())

    def _finish(self, code: str) -> None:
        """The browser has its answer before the command goes on, since that may end the process."""
        result = self.server.result
        try:
            new = self.server.redeem(code)
        except Exception as error:
            self._answer(502, f"<p>{escape(str(error))}</p><p>Your terminal says what to do next.</p>")
            if not result.done():
                result.set_exception(error)
        else:
            self._answer(303, "", Location=site.installation_url(new.html_url))
            if not result.done():
                result.set_result(new)

    def _answer(self, status: int, content: str, **headers: str) -> None:
        page = _PAGE.format(content).encode(errors="replace")
        with suppress(OSError):  # the tab was closed
            self.send_response(status)
            for name, value in {**_HEADERS, **headers, "Content-Length": str(len(page))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(page)

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line holds the code, which is as good as the key."""
