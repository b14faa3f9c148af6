"""What a page asks for by itself, with the session's key: a glance at an agent, and the note that it was seen."""

from collections.abc import Mapping
from typing import Any

from pydantic import FiniteFloat
from starlette.requests import Request
from starlette.routing import Route

from bot.domain.values import Value
from bot.flows import tokens
from bot.flows.queries import finished_work
from bot.flows.queries.glances import Glances
from bot.flows.service import Service
from bot.web.acts import KEY_HEADER, posted, read, require_owner


class _Named(Value):
    id: str


class _Seen(Value):
    at: FiniteFloat


def watching_routes(service: Service) -> list[Route]:
    """List the two routes. A screen takes an owner's key, since the cookie also reaches an agent's own server."""
    glances = Glances(service)

    def glance(request: Request, body: bytes) -> Mapping[str, Any]:
        require_owner(service, request)
        return glances.take(read(_Named, body).id)

    def looked(request: Request, body: bytes) -> Mapping[str, Any]:
        caller = tokens.holder_of(service.store, request.headers.get(KEY_HEADER, ""))
        finished_work.note_look(service, caller, read(_Seen, body).at)
        return {}

    return [posted("/glance", glance), posted("/looked", looked)]
