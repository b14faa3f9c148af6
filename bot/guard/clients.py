"""The guard's HTTP clients, which keep their connections open between an agent's requests."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path

import httpx

from bot.certificates import trusted_roots
from bot.domain.errors import Refusal
from bot.guard.errors import UnavailableError
from bot.guard.login import Login

_TIMEOUT = httpx.Timeout(600, connect=15)


class Clients:
    def __init__(self, login: Login) -> None:
        self._login = login
        self._clients: dict[httpx.URL | None, httpx.AsyncClient] = {}

    def get_for_api(self) -> httpx.AsyncClient:
        """Return the client for GitHub's API. Like `gh`, it goes by the system's certificates and proxy."""
        if None not in self._clients:
            self._clients[None] = _open_client({})
        return self._clients[None]

    async def get_for_git(self, url: str) -> httpx.AsyncClient:
        """Return a client with the proxy and the certificates that the owner's git has for a server."""
        server = httpx.URL(url).join("/")
        if server not in self._clients:
            self._clients[server] = _open_client(await self._login.read_http_config(url.partition("?")[0]))
        return self._clients[server]


def _open_client(config: Mapping[str, str]) -> httpx.AsyncClient:
    proxy = config.get("http.proxy") or None
    try:
        return httpx.AsyncClient(
            verify=_build_tls_context(config),
            proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
            timeout=_TIMEOUT,
            limits=httpx.Limits(keepalive_expiry=30),
        )
    except (OSError, ValueError, ImportError, Refusal) as error:
        message = f"Coordinator cannot use the proxy or the certificates ({type(error).__name__}); ask the owner."
        raise UnavailableError(message) from None


def _build_tls_context(config: Mapping[str, str]) -> ssl.SSLContext:
    context = trusted_roots()
    if authorities := os.environ.get("GIT_SSL_CAINFO") or config.get("http.sslcainfo"):
        context.load_verify_locations(Path(authorities).expanduser())
    if certificate := config.get("http.sslcert"):
        key = config.get("http.sslkey") or certificate
        context.load_cert_chain(Path(certificate).expanduser(), Path(key).expanduser(), password="")
    return context
