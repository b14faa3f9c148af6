"""The transport that githubkit sends through, one for the App and one for each installation."""

from collections.abc import Callable
from dataclasses import dataclass

import httpx

from bot.domain.errors import Kind
from bot.github.allowlist import AllowList
from bot.github.errors import (
    CHECK_URL,
    NO_PERMISSION,
    GitHubError,
    Trouble,
    explanation,
    rejected,
    stopping,
    unreachable,
)
from bot.github.transport.cache import Cache
from bot.github.transport.hidden_links import without_hidden_links
from bot.github.transport.limits import BackOff, Limits

UNCONDITIONAL = {"Pragma": "no-cache"}


@dataclass
class Exchange(httpx.BaseTransport):
    """Raises every failure as a `GitHubError`. githubkit closes it after each request, which leaves the pool open."""

    allow_list: AllowList
    cache: Cache
    back_off: BackOff
    limits: Limits
    name: str
    discard: Callable[[str], None]  # is told of a token that GitHub refused
    gained_permission: Callable[[str], bool] = lambda token: False
    unauthorized: Trouble | None = None  # while the latest answer is a 401

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        """Send a request to GitHub, and refuse one that a redirect has pointed elsewhere."""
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
        response = self._ask(request, write=write)
        if self.limits.note(budget, response, write=write):
            self.limits.check(budget, write=write, status=response.status_code)
        if budget == "graphql":
            response = without_hidden_links(response)
        self._check_token(response, write=write)
        if response.status_code == 404 and budget == "graphql":  # a missing item is a 200 there
            message = f"There is no GraphQL API at {request.url}, and only that tells who edited a text."
            raise GitHubError(Kind.GH_ERROR, message, CHECK_URL)
        if not (response.is_success or (response.is_redirect and request.method == "GET")):
            raise rejected(response, write=write)
        return response

    def _ask(self, request: httpx.Request, *, write: bool) -> httpx.Response:
        self.back_off.check(write=write)
        try:
            response = self.allow_list.handle_request(request)
            response.request = request
            response.read()
        except httpx.RequestError as error:
            self.back_off.failed(request, "no answer")
            raise unreachable(request, error, write=write) from None
        if response.is_server_error:
            self.back_off.failed(request, f"status {response.status_code}")
        else:
            self.back_off.answered()
        return response

    def _check_token(self, response: httpx.Response, *, write: bool) -> None:
        """A new token empties the cache of ETags, so one is minted only where it would help."""
        token, is_revoked = response.request.headers["authorization"].partition(" ")[2], response.status_code == 401
        self.unauthorized = Trouble("unauthorized", rejected(response, write=False).reason) if is_revoked else None
        if is_revoked:
            self.discard(token)
        elif _lacks_permission(response) and self.gained_permission(token):
            self.discard(token)
            kind = Kind.COMMAND_FAILED if write else Kind.GH_ERROR
            raise GitHubError(kind, "The App has only just been given a permission.", "Try again.", transient=True)


def _lacks_permission(response: httpx.Response) -> bool:
    """GraphQL says so with status 200."""
    return NO_PERMISSION.encode() in response.content and NO_PERMISSION in explanation(response)
