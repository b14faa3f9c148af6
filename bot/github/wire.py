"""Single exchanges with GitHub: signed, within the rate limits, and through the allow-list."""

import json
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from bot.domain.errors import Kind
from bot.github.allowlist import AllowList
from bot.github.cache import Cache
from bot.github.endpoint import HEADERS, TIMEOUT, Endpoint
from bot.github.errors import CHECK_URL, GitHubError, before_write, expecting, rejected, unreachable
from bot.github.identity import Identity

_MAX_REDIRECTS = 5


@dataclass(frozen=True)
class Page:
    data: Any
    next_page: httpx.URL | None
    unchanged: bool


class Wire:
    def __init__(self, endpoint: Endpoint, allow_list: AllowList) -> None:
        self._endpoint = endpoint
        self._cache = Cache()
        self._client = httpx.Client(
            transport=allow_list,
            headers={**HEADERS, "Cache-Control": "no-cache"},  # or a proxy may serve a reply that is a minute old
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            timeout=TIMEOUT,
            trust_env=False,
        )

    def close(self) -> None:
        self._client.close()

    def get(self, who: Identity, url: httpx.URL, *, conditional: bool = True) -> Page:
        """Always asks GitHub, conditionally where it can, and follows a rename or a transfer."""
        with expecting("a page of JSON"):
            for _ in range(_MAX_REDIRECTS):
                key = f"{who.name} {url}"
                known = self._cache.get(key) if conditional else None
                response = self._exchange(who, "GET", url, headers={"If-None-Match": known.etag} if known else {})
                if response.has_redirect_location:
                    url = self._follow(url, response.headers["location"])
                    continue
                link = response.links.get("next", {}).get("url")
                if known and response.status_code == 304:
                    content, link = known.content, link or known.next_page
                elif response.status_code == 200:
                    content = response.content
                    if etag := response.headers.get("etag"):
                        self._cache.put(key, etag, link, content)
                else:
                    raise rejected(response, write=False)
                next_page = self._follow(url, link) if link else None
                return Page(json.loads(content), next_page, unchanged=response.status_code == 304)
        raise GitHubError(Kind.GH_ERROR, f"GitHub redirects {url.path} without end.", CHECK_URL)

    def send(self, who: Identity, method: str, url: httpx.URL, body: object, *, write: bool) -> httpx.Response:
        """One request. A redirect is a failure: following it would write to a place that nobody checked."""
        if write:
            with before_write():
                who.token()
        content = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} if content else {}
        response = self._exchange(who, method, url, headers=headers, content=content, write=write)
        if not response.is_success:
            raise rejected(response, write=write)
        return response

    def _exchange(
        self,
        who: Identity,
        method: str,
        url: httpx.URL,
        *,
        headers: dict[str, str],
        content: bytes | None = None,
        write: bool = False,
    ) -> httpx.Response:
        if self._client.is_closed:
            raise GitHubError(
                Kind.COMMAND_FAILED if write else Kind.GH_ERROR, "Coordinator is stopping.", "Start it again."
            )
        budget = "graphql" if url == self._endpoint.graphql else "rest"
        who.limits.check(budget, write=write)
        token = who.token()
        headers = {**headers, "Authorization": f"Bearer {token}"}
        request = self._client.build_request(method, url, headers=headers, content=content)
        try:
            response = self._client.send(request)
        except httpx.RequestError as error:
            raise unreachable(request, error, write=write) from None
        if who.limits.note(budget, response):
            who.limits.check(budget, write=write, status=response.status_code)
        if response.status_code in (401, 403):  # revoked, or minted before a permission was granted
            who.discard(token)
        return response

    def _follow(self, url: httpx.URL, link: str) -> httpx.URL:
        if not self._endpoint.holds(target := url.join(link)):
            message = f"GitHub pointed to {target.scheme}://{target.netloc.decode()}, where no token is sent."
            raise GitHubError(Kind.GH_ERROR, message, CHECK_URL)
        return target
