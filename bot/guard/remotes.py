"""The repository on GitHub, reached as the owner's git reaches it: over HTTPS, or by a command such as ssh.

The agent's git always speaks HTTP, in which each request stands alone. Both kinds of remote offer that form.
"""

import asyncio
import json
import os
import re
import shlex
from collections.abc import AsyncIterable, AsyncIterator
from subprocess import PIPE
from typing import Literal, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

import httpx

from bot.domain.guard import pktline
from bot.domain.guard.requests import NotAllowedError
from bot.domain.text.secrets import mask_secrets
from bot.guard.errors import UnavailableError
from bot.guard.login import Login, end_process

Program = Literal["git-upload-pack", "git-receive-pack"]
_IDLE_SECONDS = 20  # for which a connection waits for the next request of the same fetch or push
_GREETING_SECONDS = 60


class LfsServer(NamedTuple):
    url: str
    headers: dict[str, str]


class Remote(Protocol):
    url: str  # as the owner's git has it, which may be with a password

    async def advertise(self, program: Program) -> list[bytes]:
        """Return the packets with which GitHub opens a fetch or a push."""

    def exchange(self, program: Program, request: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Send one request, and yield the answer as it comes."""

    async def find_lfs_server(self, operation: str) -> LfsServer:
        """Return where and how to ask for an `upload` or a `download`."""


class Remotes:
    """The remote for fetching and the one for pushing, each looked up when it is first needed."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self._found: dict[bool, Remote] = {}

    async def find(self, *, for_push: bool) -> Remote:
        """Return the remote that the owner's git would use."""
        if for_push not in self._found:
            url = await self._login.find_remote_url(for_push=for_push)
            if url.startswith(("https://", "http://")):
                self._found[for_push] = HttpRemote(self._login, url, *await self._login.open_client(url))
            else:
                self._found[for_push] = CommandRemote(self._login, url)
        return self._found[for_push]


def explain_failure(cause: object) -> UnavailableError:
    """Return the error for a connection that failed."""
    said = mask_secrets(" ".join(str(cause).split())[:300]).text or type(cause).__name__
    return UnavailableError(f"Coordinator got no answer from GitHub ({said}); check what took effect, and try again.")


class HttpRemote:
    def __init__(self, login: Login, url: str, client: httpx.AsyncClient, headers: list[tuple[str, str]]) -> None:
        self.url = url
        self._login, self._client, self._headers = login, client, headers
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
        return LfsServer(f"{self._base.removesuffix('.git')}.git/info/lfs", await self._sign_in())

    async def _sign_in(self) -> dict[str, str]:
        own = {name.title(): value for name, value in self._headers}
        return own if "Authorization" in own else own | await self._login.find_basic_header(self.url)

    async def _build_headers(self, program: Program) -> dict[str, str]:
        version = {"Git-Protocol": "version=2"} if program == "git-upload-pack" else {}
        return {"User-Agent": "git/2 (coordinator-guard)", **version, **await self._sign_in()}


def _require_success(response: httpx.Response) -> None:
    if response.status_code in (401, 403, 404):
        message = f"GitHub does not let the owner's git login do this (HTTP {response.status_code}); ask the owner."
        raise UnavailableError(message)
    if response.status_code != 200:
        raise explain_failure(f"HTTP {response.status_code}")


class CommandRemote:
    """A remote that is a command with git's protocol on its pipes: ssh, or git itself for a local path.

    One connection serves all the requests of a fetch or a push, as it would without the guard.
    """

    def __init__(self, login: Login, url: str) -> None:
        self.url = url
        self._login = login
        self._idle: dict[Program, tuple[asyncio.subprocess.Process, asyncio.TimerHandle]] = {}

    async def advertise(self, program: Program) -> list[bytes]:
        process, packets = await self._connect(program)
        self._put_aside(program, process)
        return packets

    async def exchange(self, program: Program, request: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        process = self._take(program) or (await self._connect(program))[0]
        assert process.stdin
        is_reusable = False
        try:
            async for chunk in request:
                process.stdin.write(chunk)
                await process.stdin.drain()
            packet = b""
            while packet != pktline.FLUSH:
                yield (packet := await _read_packet(process))
            is_reusable = program == "git-upload-pack"
        except ConnectionError as error:
            raise explain_failure(error) from None
        finally:
            if is_reusable:
                self._put_aside(program, process)
            else:
                _hang_up(process)

    async def find_lfs_server(self, operation: str) -> LfsServer:
        answer = await self._login.run(*await self._build_command("git-lfs-authenticate", operation))
        try:
            told = json.loads(answer or "")
            return LfsServer(told["href"].rstrip("/"), dict(told.get("header") or {}))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise explain_failure("`git-lfs-authenticate` failed") from None

    async def _connect(self, program: Program) -> tuple[asyncio.subprocess.Process, list[bytes]]:
        variables = {"GIT_PROTOCOL": "version=2" if program == "git-upload-pack" else "version=0"}
        process = await self._login.start(*await self._build_command(program), variables=variables, stderr=PIPE)
        packets = []
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                while (packet := await _read_packet(process)) != pktline.FLUSH:
                    packets.append(packet[4:])
        except TimeoutError:
            end_process(process)
            raise explain_failure("ssh timed out") from None
        return process, packets

    async def _build_command(self, program: str, *arguments: str) -> list[str]:
        address = _parse_ssh_address(self.url)
        if not address:
            return ["git", program.removeprefix("git-"), self.url.removeprefix("file://"), *arguments]
        host, port, path = address
        ssh = (
            os.environ.get("GIT_SSH_COMMAND")
            or await self._login.run("git", "config", "core.sshCommand")
            or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
        )
        quoted = "'" + path.replace("'", r"'\''") + "'"  # always, as git does and as a server's git-shell demands
        options = ["-o", "SendEnv=GIT_PROTOCOL", *(["-p", str(port)] if port else [])]
        return ["sh", "-c", f'{ssh} "$@"', "ssh", *options, host, " ".join([program, quoted, *arguments])]

    def _put_aside(self, program: Program, process: asyncio.subprocess.Process) -> None:
        self._drop(program)
        self._idle[program] = process, asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._drop, program)

    def _take(self, program: Program) -> asyncio.subprocess.Process | None:
        if program not in self._idle:
            return None
        process, timer = self._idle.pop(program)
        timer.cancel()
        return process if process.returncode is None else None

    def _drop(self, program: Program) -> None:
        if process := self._take(program):
            _hang_up(process)


def _parse_ssh_address(url: str) -> tuple[str, int | None, str] | None:
    """Return the host with its user, the port and the path, or None for a local path."""
    if re.match(r"(git\+)?ssh(\+git)?://", url):
        parts = urlsplit(url)
        user = f"{parts.username}@" if parts.username else ""
        return f"{user}{parts.hostname}", parts.port, re.sub(r"^/~", "~", unquote(parts.path))
    match = re.fullmatch(r"([^/:]+):(?!//)(.+)", url)
    return (match[1], None, match[2]) if match else None


async def _read_packet(process: asyncio.subprocess.Process) -> bytes:
    """Return the next packet with its header."""
    assert process.stdout and process.stderr
    try:
        header = await process.stdout.readexactly(4)
        return header + await process.stdout.readexactly(pktline.measure_packet(header))
    except asyncio.IncompleteReadError:
        raise explain_failure((await process.stderr.read(2000)).decode(errors="replace") or "it hung up") from None
    except NotAllowedError as error:
        end_process(process)
        raise explain_failure(error) from None


def _hang_up(process: asyncio.subprocess.Process) -> None:
    """End the conversation, and the command too if that does not end it."""
    assert process.stdin
    process.stdin.close()
    asyncio.get_running_loop().call_later(5, end_process, process)
