"""The page behind a link from `passkey add`. The link is all that it needs, so `setup` can serve it too."""

from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bot.domain.errors import Refusal
from bot.domain.passkeys.model import LONGEST_DEVICE_NAME
from bot.domain.values import Value
from bot.flows.passkeys.enrolment import Enrolment, enrolment_url
from bot.web.acts import Touched, posted, read
from bot.web.api import status_of
from bot.web.rendering import render


class _Named(Value):
    device: str = ""


class _Made(Touched):
    device: str = ""


def enrolment_routes(enrolment: Callable[[], Enrolment], done: Callable[[], None] | None = None) -> list[Route]:
    """List the routes of the enrolment page. `setup` gives `done`, which is called once a passkey is enrolled."""

    def secret(request: Request) -> str:
        return request.query_params.get("link", "")

    def origin(request: Request) -> str:
        return request.headers.get("origin", "")

    def page(request: Request) -> Response:
        try:
            login = enrolment().login_of(secret(request))
        except Refusal as refusal:
            return render("refused", {"problem": refusal.reason}, status_of(refusal))
        origins = enrolment().origins
        where = {"origins": origins, "own_link": enrolment_url(origins[-1], secret(request))}
        return render("enrol", {"login": login, "longest": LONGEST_DEVICE_NAME, "in_setup": bool(done), **where})

    def begin(request: Request, body: bytes) -> Mapping[str, Any]:
        return enrolment().begin(secret(request), origin(request), read(_Named, body).device)

    def finish(request: Request, body: bytes) -> Mapping[str, Any]:
        made = read(_Made, body)
        passkey = enrolment().finish(secret(request), origin(request), made.nonce, made.credential, made.device)
        if done:
            done()
        return {"passkey": passkey.name}

    return [Route("/enrol", page), posted("/enrol/begin", begin), posted("/enrol/finish", finish)]
