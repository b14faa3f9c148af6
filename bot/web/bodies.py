"""Request bodies, read within a limit."""

from starlette.types import Receive, Scope


class TooLargeError(Exception):
    """A request's body is larger than its limit."""


def header(scope: Scope, name: bytes) -> bytes:
    """Give the first value of a request's header, or nothing. `name` is in lower case."""
    return next((value for key, value in scope["headers"] if key == name), b"")


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes:
    """Read a request's body, and raise `TooLargeError` if it has more than `limit` bytes.

    A body that is declared too large is not read at all. A client that goes away leaves a short one.
    """
    if int(header(scope, b"content-length") or 0) > limit:
        raise TooLargeError
    chunks, size, more = [], 0, True
    while more:
        message = await receive()
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
        if size > limit:
            raise TooLargeError
    return b"".join(chunks)
