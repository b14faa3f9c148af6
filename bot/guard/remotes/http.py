"""A remote that is reached over HTTPS."""

from collections.abc import AsyncIterable, AsyncIterator

import httpx

from bot.domain.guard import pktline
from bot.domain.guard.requests import NotAllowedError
from bot.guard.errors import UnavailableError, explain_failure
from bot.guard.login import Login
from bot.guard.remotes.protocol import LfsServer, Program


class HttpRemote:
    def __init__(self, login: Login, url: str, client: httpx.AsyncClient) -> None:
        self._login, self._url, self._client = login, url, client
        self._base = str(httpx.URL(url).copy_with(userinfo=b"")).rstrip("/")

    async def advertise(self, program: Program) -> list[bytes]:
        """A redirect is followed here alone, as git does, and only within the host: the repository was renamed."""
        try:
            response = await self._list_refs(program)
            if response.status_code == 401:
                self._login.forget_credentials()
                response = await self._list_refs(program)
            moved = response.next_request
            if moved and (moved.url.scheme, moved.url.netloc) == (response.url.scheme, response.url.netloc):
                self._base = str(moved.url).partition("/info/refs")[0]
                response = await self._list_refs(program)
            _require_success(response)
            split = pktline.split_packets(response.content)
            if split and split[0] and split[0][0].startswith(b"# service="):
                split = pktline.split_packets(split[1])
        except (httpx.HTTPError, NotAllowedError) as error:
            raise explain_failure(error) from None
        if not split:
            raise explain_failure("its list of refs is cut short")
        return split[0]

    async def _list_refs(self, program: Program) -> httpx.Response:
        headers = await self._build_headers(program)
        return await self._client.get(f"{self._base}/info/refs?service={program}", headers=headers)

    async def exchange(self, program: Program, request: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Post a request to git's program on the remote, and give its answer piece by piece."""
        headers = await self._build_headers(program)
        headers |= {"Content-Type": f"application/x-{program}-request", "Accept": f"application/x-{program}-result"}
        try:
            async with self._client.stream(
                "POST", f"{self._base}/{program}", headers=headers, content=request
            ) as answer:
                _require_success(answer)
                async for chunk in answer.aiter_bytes():
                    yield chunk
        except httpx.HTTPError as error:
            raise explain_failure(error) from None

    async def find_lfs_server(self, operation: str) -> LfsServer:
        """Give the remote's usual LFS address, with git's login."""
        return LfsServer(
            f"{self._base.removesuffix('.git')}.git/info/lfs", await self._login.find_git_headers(self._url)
        )

    async def _build_headers(self, program: Program) -> dict[str, str]:
        version = {"Git-Protocol": "version=2"} if program == "git-upload-pack" else {}
        return {"User-Agent": "git/2 (coordinator-guard)", **version, **await self._login.find_git_headers(self._url)}


def _require_success(response: httpx.Response) -> None:
    if response.status_code in (401, 403, 404):
        message = f"GitHub does not let the owner's git login do this (HTTP {response.status_code}); ask the owner."
        raise UnavailableError(message)
    if response.status_code != 200:
        raise explain_failure(f"HTTP {response.status_code}")
