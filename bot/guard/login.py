"""The owner's ways to GitHub, as git and `gh` know them. Every command runs in the owner's clone."""

import asyncio
import base64
import netrc
import os
from collections.abc import Mapping
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from urllib.parse import urlsplit

from bot.domain.guard.settings import GuardSettings
from bot.guard.errors import UnavailableError

_LONGEST_OUTPUT = 1 << 20
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
_COMMAND_SECONDS = 30


class Login:
    def __init__(self, settings: GuardSettings) -> None:
        self.checkout, self.remote = settings.checkout, settings.remote
        self._settings = settings
        self._api_token = ""
        self._git_headers: dict[str, dict[str, str]] = {}  # by URL

    async def run(
        self, *argv: str, stdin: bytes = b"", variables: Mapping[str, str] = {}, seconds: float = _COMMAND_SECONDS
    ) -> str | None:
        """Return the first MiB that a command prints, or None if it fails. Its errors go to the guard's log."""
        try:
            process = await self.start(*argv, variables=variables, stderr=None)
        except UnavailableError:
            return None
        assert process.stdin and process.stdout
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(stdin)
                process.stdin.close()
                output = await process.stdout.readexactly(_LONGEST_OUTPUT)
        except asyncio.IncompleteReadError as whole:
            output = whole.partial
            if await process.wait():
                return None
        except TimeoutError:
            return None
        finally:
            end_process(process)
        return output.decode(errors="replace").removesuffix("\n")

    async def start(
        self, *argv: str, variables: Mapping[str, str] = {}, stderr: int | None = DEVNULL
    ) -> asyncio.subprocess.Process:
        """Start a command with pipes to and from it."""
        environment = {**os.environ, **_NO_PROMPTS, **variables}
        try:
            return await asyncio.create_subprocess_exec(
                *argv, cwd=self.checkout, env=environment, stdin=PIPE, stdout=PIPE, stderr=stderr
            )
        except OSError as error:
            message = f"Coordinator could not run `{argv[0]}` in the owner's clone ({error.strerror}); ask the owner."
            raise UnavailableError(message) from None

    async def find_remote_url(self, *, for_push: bool) -> str:
        """Return the address that the owner's own `git fetch` or `git push` would use."""
        url = await self.run("git", "remote", "get-url", *["--push"] * for_push, "--", self.remote)
        if not url:
            raise UnavailableError(
                "Coordinator found no remote for this repository in the owner's clone; ask the owner."
            )
        return url

    async def find_api_token(self) -> str:
        """Return the token of the owner's `gh`, or else the one with which their git pushes over HTTPS."""
        web = self._settings.web_url
        host = urlsplit(web).hostname or ""
        if not self._api_token:
            self._api_token = await self.run("gh", "auth", "token", "--hostname", host) or ""
        if not self._api_token:
            self._api_token = (await self._fill_credential(f"{web}/{self._settings.repo}.git"))[1]
        if not self._api_token:
            raise UnavailableError(
                "Coordinator found no GitHub login on this machine; ask the owner to run `gh auth login`."
            )
        return self._api_token

    async def find_git_headers(self, url: str) -> dict[str, str]:
        """Return the headers with which the owner's git signs in at an HTTPS address."""
        if url in self._git_headers:
            return self._git_headers[url]
        name, colon, value = (await self.read_http_config(url)).get("http.extraheader", "").partition(":")
        headers = {name.title(): value.strip()} if colon else {}
        if "Authorization" not in headers:
            user, password = await self._fill_credential(url)
            if not password:
                return headers
            headers["Authorization"] = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
        self._git_headers[url] = headers
        return headers

    def forget_credentials(self) -> None:
        """Look them up anew next time, as GitHub has refused one."""
        self._api_token = ""
        self._git_headers.clear()

    async def _fill_credential(self, url: str) -> tuple[str, str]:
        answer = await self.run("git", "credential", "fill", stdin=f"url={url}\n\n".encode())
        if answer:
            fields = dict(line.partition("=")[::2] for line in answer.splitlines())
            return fields.get("username", ""), fields.get("password", "")
        with suppress(OSError, netrc.NetrcParseError):  # git leaves this file to curl
            if entry := netrc.netrc().authenticators(urlsplit(url).hostname or ""):
                return entry[0], entry[2]
        return "", ""

    async def read_http_config(self, url: str) -> dict[str, str]:
        """Return the `http.*` settings of the owner's git for an address, with their names in lower case."""
        listed = await self.run("git", "config", "--get-urlmatch", "http", url) or ""
        return dict(line.partition(" ")[::2] for line in listed.splitlines())


def end_process(process: asyncio.subprocess.Process) -> None:
    """Kill a command of the guard's own, if it still runs."""
    with suppress(ProcessLookupError):
        process.kill()
