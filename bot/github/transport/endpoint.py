"""Where GitHub's API is, and how names become its paths."""

from typing import Any, TypeVar
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import httpx
from githubkit import BaseAuthStrategy, GitHub

from bot.certificates import trusted_roots
from bot.domain import refs
from bot.domain.errors import invalid
from bot.urls import plain_url, web_url

_VERSION = {"X-GitHub-Api-Version": "2022-11-28"}  # which every supported Enterprise Server has too
A = TypeVar("A", bound=BaseAuthStrategy)


class Endpoint:
    """github.com's API, or an Enterprise Server's under /api/v3 and /api/graphql."""

    def __init__(self, base_url: str) -> None:
        try:
            base = httpx.URL(plain_url(base_url))
        except (ValueError, httpx.InvalidURL):
            raise invalid(
                "COORDINATOR_GITHUB_URL is not the plain address of an API.",
                "Use https://api.github.com, or https://HOST/api/v3 for GitHub Enterprise Server.",
            ) from None
        self._base = base
        self.prefix = base.path.rstrip("/")
        self.graphql = base.copy_with(path=f"{self.prefix}/graphql".replace("/api/v3/graphql", "/api/graphql"))

    @property
    def site(self) -> httpx.URL:
        """The address of its web pages."""
        return httpx.URL(web_url(str(self._base)))

    def url(self, path: str, **params: str | int) -> httpx.URL:
        """Give the address of a path in the API."""
        url = self._base.copy_with(raw_path=f"{self.prefix}{path}".encode())
        return url.copy_merge_params(params) if params else url

    def holds(self, url: httpx.URL) -> bool:
        """Tell whether an address is on this GitHub."""
        return (url.scheme, url.host, url.port) == (self._base.scheme, self._base.host, self._base.port)

    def client(self, auth: A, transport: httpx.BaseTransport, **options: Any) -> GitHub[A]:
        """Make a client that sends through this transport, and neither caches nor retries by itself."""
        return GitHub(
            auth,
            base_url=self._base,
            user_agent="handoff-coordinator",
            transport=transport,
            timeout=httpx.Timeout(15, connect=5),  # GitHub gives up on a request after 10 s
            trust_env=False,
            http_cache=False,
            auto_retry=False,  # it would repeat a write, and sleep out a rate limit
            event_hooks={"request": [lambda request: request.headers.update(_VERSION)]},
            **options,
        )

    def transport(self) -> httpx.BaseTransport:
        """Kept-alive connections. httpx's own handling of HTTPS_PROXY would route around a wrapped transport."""
        proxy = None if proxy_bypass(self._base.host) else getproxies().get("https")
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        limits = httpx.Limits(max_connections=50, max_keepalive_connections=20, keepalive_expiry=30)
        return httpx.HTTPTransport(
            verify=trusted_roots(), limits=limits, proxy=proxy if self._base.scheme == "https" else None
        )


def segment(name: str) -> str:
    """A name as one part of a path."""
    if not name.strip("."):
        raise invalid(f"{name!r} is not a name on GitHub.")
    return quote(name, safe="", errors="replace")


def repo_path(repo: str) -> str:
    """Give a repository's path in the API."""
    owner, _, name = repo.partition("/")
    return f"/repos/{segment(owner)}/{segment(name)}"


def issue_path(ref: str) -> str:
    """Give an item's path in the API."""
    return f"{repo_path(refs.repo_of(ref))}/issues/{refs.number_of(ref)}"
