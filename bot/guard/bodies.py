"""The bodies of requests and answers: read within a limit, or passed on as a stream."""

import asyncio
import zlib
from collections.abc import AsyncIterable, AsyncIterator

import httpx
from starlette.requests import Request

from bot.domain.guard.requests import BODY_LIMIT, NotAllowedError


async def read_body(request: Request, limit: int = BODY_LIMIT) -> bytes:
    """Return a whole body, unzipped if git has zipped it. One that is declared too large is not read at all."""
    too_large = NotAllowedError(f"its body is larger than {limit >> 20} MiB")
    if int(request.headers.get("content-length") or 0) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    if request.headers.get("content-encoding") != "gzip":
        return bytes(body)
    try:
        unzipped = zlib.decompressobj(wbits=31).decompress(body, limit + 1)
    except zlib.error:
        raise NotAllowedError("its body cannot be unzipped") from None
    if len(unzipped) > limit:
        raise too_large
    return unzipped


async def prepend(first: bytes, rest: AsyncIterable[bytes] | None = None) -> AsyncIterator[bytes]:
    """Yield `first`, and then `rest` if there is one."""
    yield first
    if rest:
        async for chunk in rest:
            yield chunk


async def stream_answer(answer: httpx.Response) -> AsyncIterator[bytes]:
    """Yield the body of GitHub's answer, and close it even if the agent goes away."""
    try:
        async for chunk in answer.aiter_bytes():
            yield chunk
    finally:
        await asyncio.shield(answer.aclose())
