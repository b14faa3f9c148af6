"""HTTP requests and responses as plain values."""

import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

Json = dict[str, Any]

GIT_PATH = re.compile(r"/(?P<repo>[^/?]+/[^/?]+?)(\.git)?/(?P<rest>info/refs|info/lfs/|git-(upload|receive)-pack)")
PIECE_BYTES = 2**16  # of a body that is streamed


@dataclass
class Request:
    method: str
    path: str  # as sent, less the query and GitHub Enterprise Server's prefix
    prefix: str
    query: dict[str, str]
    headers: dict[str, str]  # names in lower case
    body: bytes
    stream: Iterator[bytes] = field(default_factory=lambda: iter(()))  # in place of `body`, for git and LFS

    def json(self) -> Any:
        """Return the body as JSON, or refuse the request."""
        try:
            return json.loads(self.body or b"{}")
        except (ValueError, RecursionError):
            raise ApiError(400, "Problems parsing JSON") from None

    def fields(self) -> Json:
        """Return the body as a JSON object, or refuse the request."""
        if not isinstance(fields := self.json(), dict):
            raise ApiError(400, "Body should be a JSON object")
        return fields


@dataclass
class Response:
    status: int  # 0 closes the connection with no answer
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    stream: Generator[bytes, None, None] | None = None  # in place of `body`

    @classmethod
    def json(cls, value: object, status: int = 200, headers: dict[str, str] | None = None) -> Self:
        """Make a response whose body is JSON."""
        headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
        return cls(status, json.dumps(value, separators=(",", ":")).encode(), headers)

    @classmethod
    def error(cls, status: int, message: str, headers: dict[str, str] | None = None, **more: object) -> Self:
        """Make a response in the form of GitHub's errors."""
        body = {"message": message, **more, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
        return cls.json(body, status, headers)


class ApiError(Exception):
    """Ends a request with one of GitHub's error replies, or with a redirect."""

    def __init__(
        self, status: int = 404, message: str = "Not Found", headers: dict[str, str] | None = None, **more: object
    ) -> None:
        super().__init__(message)
        self.reason = message  # the most exact sentence, which is what GraphQL shows
        self.response = Response.error(status, message, headers, **more)


def invalid(resource: str, name: str, code: str, message: str | None = None) -> ApiError:
    """Return the error for a field that fails validation."""
    error = {"resource": resource, "field": name, "code": code, **({"message": message} if message else {})}
    refusal = ApiError(422, "Validation Failed", errors=[error])
    refusal.reason = message or f"{name.title()} is invalid"
    return refusal
