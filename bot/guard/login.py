"""The owner's ways to GitHub, as git and `gh` know them. Every command runs in the owner's clone."""

import asyncio
import base64
import netrc
import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from urllib.parse import urlsplit

import httpx

from bot.certificates import trusted_roots
from bot.domain.guard.settings import GuardSettings
from bot.guard.errors import UnavailableError

TIMEOUT = httpx.Timeout(600, connect=15, pool=600)
NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
_COMMAND_SECONDS = 30


class Login:
    def __init__(self, settings: GuardSettings) -> None:
        self.checkout = settings.checkout
        self._settings = settings
        self._api_token = ""
        self._basic: dict[str, str] = {}  # the Authorization header, by URL

    async def run(
        self, *argv: str, stdin: bytes = b"", variables: Mapping[str, str] = {}, seconds: float = _COMMAND_SECONDS
    ) -> str | None:
        """Return what a command prints, or None if it fails. Its errors go to the guard's log."""
        try:
            process = await self.start(*argv, variables=variables, stderr=None)
        except UnavailableError:
            return None
        try:
            output, _ = await asyncio.wait_for(process.communicate(stdin), seconds)
        except TimeoutError:
            return None
        finally:
            end_process(process)
        return None if process.returncode else output.decode(errors="replace").removesuffix("\n")

    async def start(
        self, *argv: str, variables: Mapping[str, str] = {}, stderr: int | None = DEVNULL
    ) -> asyncio.subprocess.Process:
        """Start a command with pipes to and from it."""
        environment = {**os.environ, **NO_PROMPTS, **variables}
        try:
            return await asyncio.create_subprocess_exec(
                *argv, cwd=self.checkout, env=environment, stdin=PIPE, stdout=PIPE, stderr=stderr
            )
        except OSError as error:
            message = f"Coordinator could not run `{argv[0]}` in the owner's clone ({error.strerror}); ask the owner."
            raise UnavailableError(message) from None

    async def find_remote_url(self, *, for_push: bool) -> str:
        """Return the address that the owner's own `git fetch` or `git push` would use."""
        url = await self.run("git", "remote", "get-url", *["--push"] * for_push, "--", self._settings.remote)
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

    async def find_basic_header(self, url: str) -> dict[str, str]:
        """Return the header with which the owner's git signs in at an HTTPS address, if it has a password."""
        if url not in self._basic:
            user, password = await self._fill_credential(url)
            if not password:
                return {}
            self._basic[url] = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
        return {"Authorization": self._basic[url]}

    def forget_credentials(self) -> None:
        """Look them up anew next time, as GitHub has refused one."""
        self._api_token = ""
        self._basic.clear()

    async def _fill_credential(self, url: str) -> tuple[str, str]:
        answer = await self.run("git", "credential", "fill", stdin=f"url={url}\n\n".encode())
        if answer:
            fields = dict(line.partition("=")[::2] for line in answer.splitlines())
            return fields.get("username", ""), fields.get("password", "")
        with suppress(OSError, netrc.NetrcParseError):  # git leaves this file to curl
            if entry := netrc.netrc().authenticators(urlsplit(url).hostname or ""):
                return entry[0], entry[2]
        return "", ""

    async def open_client(self, url: str) -> tuple[httpx.AsyncClient, list[tuple[str, str]]]:
        """Return a client with the proxy and certificates of the owner's git for an address, and git's own headers."""
        listed = await self.run("git", "config", "--get-urlmatch", "http", url) or ""
        config = dict(line.partition(" ")[::2] for line in listed.splitlines())
        try:
            context = _build_tls_context(config)
        except OSError as error:
            message = f"Coordinator could not load the certificates of the owner's git ({error}); ask the owner."
            raise UnavailableError(message) from None
        proxy = config.get("http.proxy") or None
        client = httpx.AsyncClient(
            verify=context,
            proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
            timeout=TIMEOUT,
            limits=httpx.Limits(keepalive_expiry=30),
        )
        name, colon, value = config.get("http.extraheader", "").partition(":")
        return client, [(name, value.strip())] if colon else []


def _build_tls_context(config: Mapping[str, str]) -> ssl.SSLContext:
    context = trusted_roots()
    if authorities := os.environ.get("GIT_SSL_CAINFO") or config.get("http.sslcainfo"):
        context.load_verify_locations(Path(authorities).expanduser())
    if certificate := config.get("http.sslcert"):
        key = config.get("http.sslkey") or certificate
        context.load_cert_chain(Path(certificate).expanduser(), Path(key).expanduser(), password="")
    return context


def end_process(process: asyncio.subprocess.Process) -> None:
    """Kill a command of the guard's own, if it still runs."""
    with suppress(ProcessLookupError):
        process.kill()
