"""The versions of the REST API, and the fields that each leaves out."""

import json
from collections.abc import Collection

from bot.sandbox.github.messages import ApiError, Request, Response

HEADER = "x-github-api-version"
DEFAULT = "2022-11-28"
_REMOVED: dict[str, set[str]] = {
    DEFAULT: set(),
    "2026-03-10": {"assignee", "has_downloads", "merge_commit_sha", "rate"},
}
ALL = tuple(_REMOVED)


def selected(request: Request, supported: Collection[str]) -> str:
    """Return the version that a request asks for, or refuse it."""
    if (version := request.headers.get(HEADER, DEFAULT)) not in supported:
        asked = f'The version you specified in the "X-GitHub-API-Version" request header, "{version}"'
        raise ApiError(400, "Bad Request", errors=f"{asked}, is not a supported version.")
    return version


def as_of(version: str, response: Response) -> Response:
    """Return a response without the fields that this version lacks."""
    removed = _REMOVED[version]
    if removed and "json" in response.headers.get("Content-Type", ""):
        value = json.loads(response.body, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in removed})
        response = Response.json(value, response.status, response.headers)
    response.headers["X-GitHub-Api-Version-Selected"] = version
    return response
