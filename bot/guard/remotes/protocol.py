"""What the guard needs of a remote."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import Literal, NamedTuple, Protocol

Program = Literal["git-upload-pack", "git-receive-pack"]


class LfsServer(NamedTuple):
    url: str
    headers: dict[str, str]


class Remote(Protocol):
    async def advertise(self, program: Program) -> list[bytes]:
        """Return the packets with which GitHub opens a fetch or a push."""

    def exchange(self, program: Program, request: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Send one request, and yield the answer as it comes."""

    async def find_lfs_server(self, operation: str) -> LfsServer:
        """Return where and how to ask for an `upload` or a `download`."""
