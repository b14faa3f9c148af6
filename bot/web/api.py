"""`POST /api/<operation>`, with a bearer token and the operation's fields as a JSON object."""

import structlog
from anyio import CapacityLimiter, to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from bot.client import answered, refused
from bot.domain.errors import AnyKind, Kind, Refusal, invalid
from bot.flows import api
from bot.flows.service import Service
from bot.web.bodies import TooLargeError, read_body

SIZE_LIMIT = 8 << 20
_WAITING = ("await", "events", "permission")
_STATUSES: dict[AnyKind, int] = {
    Kind.UNAUTHORIZED: 401,
    Kind.FORBIDDEN: 403,
    Kind.NOT_FOUND: 404,
    Kind.INVALID_INPUT: 400,
    Kind.AUDIT_FAILED: 503,
}
log = structlog.get_logger()


def bearer(request: Request) -> str | None:
    """Give the token in a request's `Authorization` header, if it has one."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def status_of(refusal: Refusal) -> int:
    """Give the HTTP status of a refusal."""
    return _STATUSES.get(refusal.kind, 409)


def refusal_response(refusal: Refusal, status: int | None = None) -> Response:
    """Give a refusal as an HTTP response."""
    status = status or status_of(refusal)
    return JSONResponse(refused(refusal), status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class Api:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._waits = CapacityLimiter(256)  # long waits have threads of their own, and never hold up a heartbeat
        self._calls = CapacityLimiter(64)

    async def answer(self, request: Request) -> Response:
        """Authenticate a request, carry out its operation, and give the answer or the refusal."""
        route, as_agent = request.path_params["route"], request.headers.get("x-coordinator-agent")
        try:
            caller, operation = await to_thread.run_sync(api.admit, self._service, bearer(request), as_agent, route)
            body = await read_body(request.scope, request.receive, SIZE_LIMIT)
            limiter = self._waits if route in _WAITING else self._calls
            fields = await to_thread.run_sync(api.perform, self._service, caller, operation, body, limiter=limiter)
            return JSONResponse(answered(fields), 409 if fields.get("error") else 200)
        except TooLargeError:
            return refusal_response(invalid("The request is larger than 8 MiB.", "Attach less."), 413)
        except Refusal as refusal:
            return refusal_response(refusal)
        except Exception as error:
            log.error("api_failed", route=route, exc_info=error)
            message = f"Coordinator failed on this request ({type(error).__name__})."
            return refusal_response(
                Refusal(Kind.INTERNAL_ERROR, message, "Please report the traceback in its log."), 500
            )
