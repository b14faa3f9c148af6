"""The read-only pages, and the login in front of them."""

from collections.abc import Callable
from urllib.parse import parse_qs

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from bot.domain.errors import Kind, Refusal
from bot.domain.operations.base import OVERSEERS
from bot.domain.roles import Caller
from bot.flows import api, tokens
from bot.flows.service import Service
from bot.web import pages
from bot.web.api import bearer, status_of
from bot.web.bodies import TooLargeError, read_body

COOKIE = "coordinator_session"
Page = Callable[[Service, Caller, dict[str, str]], pages.Values]
PAGES: dict[str, Page] = {
    "/": pages.overview,
    "/handoffs": pages.handoffs,
    "/handoffs/{ref:path}": pages.handoff,
    "/labels": pages.labels,
    "/packets": pages.packets,
}


def overseer(caller: Caller) -> Caller:
    if caller.role not in OVERSEERS:
        raise Refusal(Kind.FORBIDDEN, "An agent's token cannot see this.", "Use an auditor's or an owner's token.")
    return caller


class Dashboard:
    def __init__(self, service: Service) -> None:
        self._service = service

    def routes(self) -> list[Route]:
        return [
            Route("/login", self._login, methods=["GET", "POST"]),
            Route("/logout", self._logout, methods=["POST"]),
            *(Route(path, self._showing(page)) for path, page in PAGES.items()),
        ]

    def _viewer(self, request: Request) -> Caller:
        caller = tokens.signed_in(self._service.store, request.cookies.get(COOKIE, ""))
        return overseer(caller or api.authenticate(self._service, bearer(request)))

    def _showing(self, page: Page) -> Callable[[Request], Response]:
        def show(request: Request) -> Response:
            given = {name: value.strip() for name, value in request.query_params.items() if value.strip()}
            try:
                caller = self._viewer(request)
            except Refusal as refusal:
                return _login_page(refusal, request.url.path, quiet=refusal.kind == Kind.UNAUTHORIZED)
            shared = {
                "caller": caller,
                "given": given,
                "page": page.__name__,
                "dry_run": self._service.dry_run,
            }
            try:
                return render(page.__name__, {**shared, **page(self._service, caller, given | request.path_params)})
            except Refusal as refusal:
                return render("refused", {**shared, "reason": refusal.reason}, status_of(refusal))

        return show

    async def _login(self, request: Request) -> Response:
        if request.method != "POST":
            return _login_page(None, "/")
        try:
            form = parse_qs((await read_body(request.scope, request.receive, 4096)).decode(errors="replace"))
        except TooLargeError:
            form = {}
        secret, then = form.get("token", [""])[0].strip(), form.get("then", ["/"])[0]
        then = then if then in PAGES or (then.startswith("/handoffs/") and then[10:].isalnum()) else "/"
        try:
            cookie = await to_thread.run_sync(self._sign_in, request, secret)
        except Refusal as refusal:
            return _login_page(refusal, then)
        response, is_tls = RedirectResponse(then, 303), request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(COOKIE, cookie, tokens.SESSION_SECONDS, httponly=True, samesite="lax", secure=is_tls)
        return response

    def _sign_in(self, request: Request, secret: str) -> str:
        _require_own_form(request)
        overseer(api.authenticate(self._service, secret))
        if earlier := request.cookies.get(COOKIE):  # the browser is about to forget it, and could never end it
            tokens.end_session(self._service.store, earlier)
        return tokens.begin_session(self._service.store, secret)

    def _logout(self, request: Request) -> Response:
        try:
            _require_own_form(request)
            self._viewer(request)
            tokens.end_session(self._service.store, request.cookies.get(COOKIE, ""))
        except Refusal as refusal:
            return _login_page(refusal, "/", quiet=refusal.kind == Kind.UNAUTHORIZED)
        response = RedirectResponse("/login", 303)
        response.delete_cookie(COOKIE)
        return response


def _require_own_form(request: Request) -> None:
    """To `SameSite`, a page on another port of this host is the same site."""
    if request.headers.get("sec-fetch-site") in ("same-site", "cross-site"):
        raise Refusal(Kind.FORBIDDEN, "That form was sent by another site's page.", "Use the dashboard's own form.")


def _login_page(refusal: Refusal | None, then: str, *, quiet: bool = False) -> Response:
    reason = refusal.reason if refusal and not quiet else None
    return render("login", {"caller": None, "reason": reason, "then": then}, status_of(refusal) if refusal else 200)
