"""What the dashboard's buttons send: the command line's own operations, and a passkey's signature."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from anyio import to_thread
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bot.client import answered
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.operations import OPERATIONS
from bot.domain.roles import Caller
from bot.domain.values import Value, problems
from bot.flows import api, signing, tokens
from bot.flows.acts.table import ACTS
from bot.flows.policy import membership
from bot.flows.queries import entries
from bot.flows.service import Service
from bot.web.api import refusal_response
from bot.web.bodies import TooLargeError, read_body

KEY_HEADER = "x-coordinator-key"
SIZE_LIMIT = 1 << 20
Shape = TypeVar("Shape", bound=Value)


class _Ticked(Value):
    batch: list[tuple[str, str]]


class Touched(Value):
    """What a page sends after a passkey's touch: the challenge's nonce, and the browser's credential."""

    nonce: str
    credential: dict[str, Any]


def require_own_page(request: Request) -> None:
    """Refuse a request that another site's page sent.

    The cookie's `SameSite` is not enough, as it takes a page on another port of this host for the same site.
    """
    if request.headers.get("sec-fetch-site") in ("same-site", "cross-site"):
        raise Refusal(Kind.FORBIDDEN, "That form was sent by another site's page.", "Use the dashboard's own form.")


def require_owner(service: Service, request: Request) -> Caller:
    """Find the owner by the session's key, which no other site or port can know. The cookie counts for nothing here."""
    caller = tokens.holder_of(service.store, request.headers.get(KEY_HEADER, ""))
    if not caller.is_owner:
        raise Refusal(Kind.FORBIDDEN, f"The {caller.role} role can only look.", "Sign in with an owner's token.")
    return membership.current(service, caller)


def read(shape: type[Shape], body: bytes) -> Shape:
    """Parse a JSON body into a shape, and refuse one that does not fit."""
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        raise invalid(f"{problems(error)}.", "Load the page again.") from None


def posted(path: str, handle: Callable[[Request, bytes], Mapping[str, Any]]) -> Route:
    """Make a route that takes JSON from the dashboard's own pages, and answers as the API does."""

    async def answer(request: Request) -> Response:
        try:
            require_own_page(request)
            body = await read_body(request.scope, request.receive, SIZE_LIMIT)
            return JSONResponse(answered(await to_thread.run_sync(handle, request, body)))
        except TooLargeError:
            return refusal_response(invalid("The request is larger than 1 MiB.", "Send less."), 413)
        except Refusal as refusal:
            return refusal_response(refusal)

    return Route(path, answer, methods=["POST"])


class Acts:
    """The routes behind the dashboard's buttons, which only an owner may use."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def routes(self) -> list[Route]:
        """List the routes for acts and for signing."""
        return [
            posted("/act/{act}", self._perform_act),
            posted("/sign/begin", self._begin_signing),
            posted("/sign/finish", self._finish_signing),
        ]

    def _require_owner(self, request: Request) -> Caller:
        return require_owner(self._service, request)

    def _perform_act(self, request: Request, body: bytes) -> Mapping[str, Any]:
        caller = self._require_owner(request)
        operation = OPERATIONS.get(request.path_params["act"])
        if not operation or operation not in ACTS:
            raise Refusal(Kind.NOT_FOUND, "The dashboard has no such act.", "Use the command line.")
        if shown := request.query_params.get("shown"):
            entries.require_as_shown(self._service, request.query_params.get("handoff", ""), shown)
        return api.perform(self._service, caller, operation, body)

    def _begin_signing(self, request: Request, body: bytes) -> Mapping[str, Any]:
        caller = self._require_owner(request)
        return signing.begin(self._service, caller, request.headers.get("origin", ""), read(_Ticked, body).batch)

    def _finish_signing(self, request: Request, body: bytes) -> Mapping[str, Any]:
        caller = self._require_owner(request)
        touched = read(Touched, body)
        origin = request.headers.get("origin", "")
        return signing.finish(self._service, caller, origin, touched.nonce, touched.credential)
