"""The pages, and the login in front of them."""

import re
from collections.abc import Callable
from urllib.parse import parse_qs, quote

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from bot.domain.errors import Kind, Refusal
from bot.domain.operations.base import OVERSEERS
from bot.domain.roles import Caller
from bot.flows import api, tokens
from bot.flows.policy import membership
from bot.flows.service import Service
from bot.web import account_pages, pages, sign_page
from bot.web.acts import require_own_page
from bot.web.api import bearer, status_of
from bot.web.bodies import TooLargeError, read_body
from bot.web.page_values import Page
from bot.web.rendering import render

COOKIE = "coordinator_session"
PAGES: dict[str, Page] = {
    "/": pages.overview,
    "/handoffs": pages.handoffs,
    "/handoffs/{ref:path}": pages.handoff,
    "/labels": account_pages.labels,
    "/packets": pages.packets,
    "/sign": sign_page.sign,
    "/find": pages.find,
}


def overseer(caller: Caller) -> Caller:
    """Give the caller back, or refuse if their role may not oversee all work."""
    if caller.role not in OVERSEERS:
        raise Refusal(Kind.FORBIDDEN, "An agent's token cannot see this.", "Use an auditor's or an owner's token.")
    return caller


class Dashboard:
    """The dashboard's pages, and signing in and out."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def routes(self) -> list[Route]:
        """List the routes of the pages and of the login."""
        return [
            Route("/login", self._login, methods=["GET", "POST"]),
            Route("/logout", self._logout, methods=["POST"]),
            *(Route(path, self._make_endpoint(page)) for path, page in PAGES.items()),
        ]

    def _identify_viewer(self, request: Request) -> tuple[Caller, bool]:
        """Give who is looking, by their cookie or their token, and whether they are shown the buttons."""
        if found := tokens.signed_in(self._service.store, request.cookies.get(_name_cookie(request), "")):
            return membership.current(self._service, found[0]), found[1]
        return overseer(api.authenticate(self._service, bearer(request))), False

    def _make_endpoint(self, page: Page) -> Callable[[Request], Response]:
        def show(request: Request) -> Response:
            given = {name: value.strip() for name, value in request.query_params.items() if value.strip()}
            try:
                caller, may_act = self._identify_viewer(request)
            except Refusal as refusal:
                then = f"{quote(request.scope['path'])}?{request.scope['query_string'].decode('latin-1')}".rstrip("?")
                return _login_page(refusal, then, quiet=refusal.kind == Kind.UNAUTHORIZED)
            name = page.__name__
            shared = pages.frame(self._service) | {"caller": caller, "may_act": may_act, "given": given, "page": name}
            try:
                values = page(self._service, caller, given | request.path_params)
            except Refusal as refusal:  # a page with a filter keeps its form
                template = name if name in ("handoffs", "labels") else "refused"
                return render(template, shared | {"problem": refusal.reason}, status_of(refusal))
            return RedirectResponse(str(values["go_to"]), 303) if "go_to" in values else render(name, shared | values)

        return show

    async def _login(self, request: Request) -> Response:
        if request.method != "POST":
            return _login_page(None, "/")
        try:
            form = parse_qs((await read_body(request.scope, request.receive, 16384)).decode(errors="replace"))
        except TooLargeError:
            form = {}
        secret = form.get("token", [""])[0].strip()
        then = form.get("then", ["/"])[0]
        path = (then := then.partition("#")[0]).partition("?")[0]
        then = then if path in PAGES or path.startswith("/handoffs/") else "/"
        try:
            session = await to_thread.run_sync(self._sign_in, request, secret)
        except Refusal as refusal:
            return _login_page(refusal, then)
        # A browser sends a fragment to no server. The page takes the key from there, and out of the address.
        response = RedirectResponse(f"{then}#key={session.key}", 303)
        is_tls = request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(
            _name_cookie(request), session.cookie, tokens.SESSION_SECONDS, httponly=True, samesite="lax", secure=is_tls
        )
        return response

    def _sign_in(self, request: Request, secret: str) -> tokens.Session:
        require_own_page(request)
        overseer(api.authenticate(self._service, secret))
        # The browser is about to forget its earlier session, and could never end it.
        if earlier := request.cookies.get(_name_cookie(request)):
            tokens.end_session(self._service.store, earlier)
        return tokens.begin_session(self._service.store, secret)

    def _logout(self, request: Request) -> Response:
        try:
            require_own_page(request)
            self._identify_viewer(request)
            tokens.end_session(self._service.store, request.cookies.get(_name_cookie(request), ""))
        except Refusal as refusal:
            return _login_page(refusal, "/", quiet=refusal.kind == Kind.UNAUTHORIZED)
        response = RedirectResponse("/login", 303)
        response.delete_cookie(_name_cookie(request))
        return response


def _name_cookie(request: Request) -> str:
    """Name the cookie after the port. A browser shares cookies among a host's ports, where other services may run."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"{COOKIE}_{port[1]}" if port else COOKIE


def _login_page(refusal: Refusal | None, then: str, *, quiet: bool = False) -> Response:
    reason = refusal.reason if refusal and not quiet else None
    return render("login", {"caller": None, "reason": reason, "then": then}, status_of(refusal) if refusal else 200)
