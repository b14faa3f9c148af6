"""One request's way through the API: route, version, credentials, rate limit, handler, ETag."""

import hashlib
from urllib.parse import unquote

from bot.sandbox.github import versions
from bot.sandbox.github.messages import ApiError, Request, Response
from bot.sandbox.github.routes import ROUTES
from bot.sandbox.github.routing import Backend, Call, Route


def answer(backend: Backend, request: Request) -> Response:
    """Answer a request to the REST or GraphQL API."""
    for route in ROUTES:
        if route.method == request.method and (match := route.path.fullmatch(request.path)):
            params = {name: text if name == "place" else unquote(text) for name, text in match.groupdict("").items()}
            try:
                with backend.world.lock:
                    return _admit(route, Call(backend, request, params))
            except ApiError as error:
                return error.response
    return ApiError().response


def _admit(route: Route, call: Call) -> Response:
    request, limits = call.request, call.backend.limits
    if route.needs == "app":
        call.backend.auth.check_app(request)
    if route.needs in ("app", "nothing") or (route.needs == "anyone" and "authorization" not in request.headers):
        return _run(route, call)
    bucket = call.token.rate_limit_id, "graphql" if request.path == "/graphql" else "core"
    if not (response := limits.admit(*bucket, is_write=request.method != "GET" and bucket[1] == "core")):
        response = _run(route, call)
        if response.status != 304:
            limits.charge(*bucket)
    response.headers |= limits.headers(*bucket)
    return response


def _run(route: Route, call: Call) -> Response:
    request, is_rest = call.request, call.request.path != "/graphql"
    try:
        version = versions.selected(request, call.backend.api_versions) if is_rest else versions.DEFAULT
        if route.needs not in ("app", "anyone", "nothing", "token"):
            call.require(route.needs)
        result = route.handler(call)
    except ApiError as error:
        return error.response
    response = result if isinstance(result, Response) else Response.json(result, headers=call.headers)
    if is_rest:
        response = versions.as_of(version, response)
    if request.method == "GET" and response.status == 200:
        credentials = request.headers.get("authorization", "").encode()  # a tag holds for one token only
        tag = f'"{hashlib.sha256(credentials + response.body).hexdigest()}"'
        caching = {"ETag": f"W/{tag}", "Cache-Control": "private, max-age=60, s-maxage=60"}
        if tag in request.headers.get("if-none-match", ""):
            return Response(304, headers=caching)
        response.headers |= caching
    return response
