"""The page behind a link from `passkey add`. The link is all that it needs, so `setup` can serve it too."""

from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bot.domain.errors import Refusal
from bot.flows.passkeys.enrolment import Enrolment
from bot.web.acts import Touched, passkey_origin, posted, read
from bot.web.api import status_of
from bot.web.rendering import render


def enrolment_routes(enrolment: Callable[[], Enrolment], done: Callable[[], None] = lambda: None) -> list[Route]:
    """List the routes of the enrolment page. `done` is called once a passkey is enrolled."""

    def secret(request: Request) -> str:
        return request.query_params.get("link", "")

    def page(request: Request) -> Response:
        try:
            return render("enrol", {"login": enrolment().login_of(secret(request))})
        except Refusal as refusal:
            return render("refused", {"problem": refusal.reason}, status_of(refusal))

    def begin(request: Request, _: bytes) -> Mapping[str, Any]:
        return enrolment().begin(secret(request), passkey_origin(request, enrolment().origins))

    def finish(request: Request, body: bytes) -> Mapping[str, Any]:
        origin = passkey_origin(request, enrolment().origins)
        touched = read(Touched, body)
        passkey = enrolment().finish(secret(request), origin, touched.nonce, touched.credential)
        done()
        return {"passkey": passkey.name}

    return [Route("/enrol", page), posted("/enrol/begin", begin), posted("/enrol/finish", finish)]
