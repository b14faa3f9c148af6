"""The transport that githubkit sends through, one for the App and one for each installation."""

from collections.abc import Callable
from dataclasses import dataclass, field

import httpx

from bot.domain.errors import Kind
from bot.github.allowlist import AllowList
from bot.github.errors import CHECK_URL, GitHubError, rejected, stopping, unreachable
from bot.github.transport.cache import Cache
from bot.github.transport.limits import Limits

UNCONDITIONAL = {"Pragma": "no-cache"}


@dataclass
class Exchange(httpx.BaseTransport):
    """Raises every failure as a `GitHubError`. githubkit closes it after each request, which leaves the pool open."""

    allow_list: AllowList
    cache: Cache
    name: str
    discard: Callable[[str], None]  # is told of a token that GitHub refused
    limits: Limits = field(default_factory=Limits)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not self.allow_list.endpoint.holds(url := request.url):
            message = f"GitHub pointed to {url.scheme}://{url.netloc.decode()}, where no token is sent."
            raise GitHubError(Kind.GH_ERROR, message, CHECK_URL)
        return self._get(request) if request.method == "GET" else self._send(request)

    def _get(self, request: httpx.Request) -> httpx.Response:
        """Always asks GitHub, conditionally where it can. A 304 becomes the earlier reply, marked as unchanged."""
        key = f"{self.name} {request.url}"
        etag, next_page, text = ("pragma" not in request.headers and self.cache.get(key)) or ("", "", "")
        if etag:
            headers = {**request.headers, "If-None-Match": etag}
            request = httpx.Request("GET", request.url, headers=headers, extensions=request.extensions)
        if (response := self._send(request)).has_redirect_location:
            return response
        link = response.links.get("next", {}).get("url", "")
        if etag and response.status_code == 304:
            link = link or next_page
        elif response.status_code != 200:
            raise rejected(response, write=False)
        elif "etag" in response.headers:
            self.cache.put(key, response.headers["etag"], link, response.text)
        headers = {"Link": f'<{request.url.join(link)}>; rel="next"'} if link else {}
        content = text if (unchanged := response.status_code == 304) else response.content
        return httpx.Response(200, headers=headers, content=content, extensions={"unchanged": unchanged})

    def _send(self, request: httpx.Request) -> httpx.Response:
        """Only a GET may be redirected: following a write would change a place that nobody checked."""
        budget = "graphql" if request.url == self.allow_list.endpoint.graphql else "rest"
        write = request.method != "GET" and budget == "rest" and self.name != "app"  # the App itself only mints
        if self.allow_list.closed:
            raise stopping(write=write)
        self.limits.check(budget, write=write)
        try:
            response = self.allow_list.handle_request(request)
            response.request = request
            response.read()
        except httpx.RequestError as error:
            raise unreachable(request, error, write=write) from None
        if self.limits.note(budget, response):
            self.limits.check(budget, write=write, status=response.status_code)
        if response.status_code in (401, 403):  # revoked, or minted before a permission was granted
            self.discard(request.headers["authorization"].partition(" ")[2])
        if response.status_code == 404 and budget == "graphql":  # a missing item is a 200 there
            message = f"There is no GraphQL API at {request.url}, and only that tells who edited a text."
            raise GitHubError(Kind.GH_ERROR, message, CHECK_URL)
        if not (response.is_success or (response.is_redirect and request.method == "GET")):
            raise rejected(response, write=write)
        return response
