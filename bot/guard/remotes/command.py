"""A remote that is reached over ssh, or lies on this machine."""

import asyncio
import json
import os
import re
import shlex
from collections.abc import AsyncIterable, AsyncIterator
from subprocess import PIPE
from urllib.parse import unquote, urlsplit

from bot.domain.guard import pktline
from bot.domain.guard.requests import NotAllowedError
from bot.guard.errors import explain_failure
from bot.guard.login import Login, end_process
from bot.guard.remotes.protocol import LfsServer, Program

_IDLE_SECONDS = 20  # for which a connection waits for the next request of the same fetch or push
_GREETING_SECONDS = 60


class CommandRemote:
    """A remote that is a command with git's protocol on its pipes: ssh, or git itself for a local path.

    One connection serves all the requests of a fetch or a push, as it would without the guard.
    """

    def __init__(self, login: Login, url: str) -> None:
        self._url = url
        self._login = login
        self._idle: dict[Program, tuple[asyncio.subprocess.Process, asyncio.TimerHandle]] = {}

    async def advertise(self, program: Program) -> list[bytes]:
        """Start git's program on the remote, give its first packets, and keep it for the request to come."""
        process, packets = await self._connect(program)
        self._put_aside(program, process)
        return packets

    async def exchange(self, program: Program, request: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Send a request to git's program on the remote, and give its answer piece by piece."""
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
        """Ask the remote where its LFS server is, and how to log in there."""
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
        address = _parse_ssh_address(self._url)
        if not address:
            return ["git", program.removeprefix("git-"), self._url.removeprefix("file://"), *arguments]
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
