"""The App's connection to GitHub, by githubkit. Reads are tried again; a write is sent once."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar, cast

import httpx
from githubkit import AppAuthStrategy, GitHub
from githubkit.cache import MemCacheStrategy
from githubkit.exception import GraphQLMissingPageInfo
from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_after_delay, wait_random_exponential

from bot.clock import SYSTEM_CLOCK, Clock
from bot.domain.errors import Kind
from bot.github.allowlist import AllowList
from bot.github.answers import parse
from bot.github.errors import (
    CHECK_INSTALLATION,
    GitHubError,
    Trouble,
    before_write,
    expecting,
    stopping,
    unless_missing,
)
from bot.github.keys import signing_key
from bot.github.transport.cache import Cache
from bot.github.transport.endpoint import Endpoint, repo_path
from bot.github.transport.exchange import UNCONDITIONAL, Exchange
from bot.github.transport.limits import BackOff, Limits, Spacing
from bot.github.transport.tokens import InstallationAuth

T = TypeVar("T")
Scope = str | int | None  # whose token to use: a repository's installation, an installation by id, or the App

MAX_PAGES = 500
RETRY_WAIT = wait_random_exponential(multiplier=0.2, max=1)


class Connection:
    def __init__(
        self,
        app_id: int | str,
        private_key: str,
        base_url: str,
        *,
        write_spacing: float = 1.0,
        read_only: bool = False,
        transport: httpx.BaseTransport | None = None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.clock = clock
        # githubkit only hands the key on to be signed with, and as text it would be checked anew each time.
        auth = AppAuthStrategy(app_id, cast(str, signing_key(private_key)))
        self._endpoint, self._cache, signed = Endpoint(base_url), Cache(), MemCacheStrategy()
        self.delegated_labels: frozenset[str] = frozenset()  # authorizing labels that may be added, never removed
        network = transport or self._endpoint.transport()
        self._allow_list = AllowList(network, self._endpoint, read_only, lambda: self.delegated_labels)
        self._back_off = BackOff(clock)
        self._as_app = Exchange(
            self._allow_list, self._cache, self._back_off, Limits(clock), "app", lambda _: signed.cleanup()
        )
        self._app = self._endpoint.client(auth, self._as_app, cache_strategy=signed)
        self._spacing = Spacing(write_spacing, clock)
        self._clients: dict[int, GitHub[InstallationAuth]] = {}
        self.installed: dict[str, int] = {}  # each repository's installation, as last seen
        self._pool = ThreadPoolExecutor(24, thread_name_prefix="github")

    def close(self) -> None:
        """End its threads and its connections."""
        self._pool.shutdown(wait=False)
        self._allow_list.close()

    @property
    def endpoint(self) -> Endpoint:
        """Where this GitHub is."""
        return self._endpoint

    def trouble(self) -> list[Trouble]:
        """What keeps it from GitHub now. An installation's 401 is none, as a new token follows."""
        installations = [cast(Exchange, client.config.transport) for client in self._clients.copy().values()]
        limits = [found for exchange in (self._as_app, *installations) for found in exchange.limits.trouble()]
        return [*filter(None, [self._as_app.unauthorized]), *self._back_off.trouble(), *limits]

    def outage(self) -> Trouble | None:
        """GitHub refuses the App, or does not answer."""
        return self._as_app.unauthorized or self._back_off.outage()

    def requests_left(self) -> dict[str, int]:
        """For `rest` and `graphql`, of the installation that has the fewest."""
        known = [dict(cast(Exchange, client.config.transport).limits.left) for client in self._clients.copy().values()]
        return {name: min(each[name] for each in known if name in each) for name in {*chain(*known)}}

    def get(self, scope: Scope, path: str, shape: type[T], within: str | None = None, **params: str | int) -> T:
        """The reply as a `shape`, or one field `within` it."""
        url = self._endpoint.url(path, **params)
        return parse(shape, self._read(scope, lambda github: github.request("GET", url)).raw_response, within)

    def rows(
        self, scope: Scope, path: str, row: type[T], within: str | None = None, per_page: int = 100, **params: str
    ) -> Iterator[T]:
        """The rows of a list, or of the list `within` each page. A page is fetched when it is reached."""
        shape = list[row]  # type: ignore[valid-type]
        url = self._endpoint.url(path, **params, per_page=per_page)
        for page in self._pages(scope, partial(_rest_pages, url, {})):
            yield from (rows := parse(shape, page, within))
        if page.extensions["unchanged"] and len(rows) >= per_page:
            # An ETag covers the rows alone: a full last page stays "not modified" when another appears after it.
            # Only GitHub can name that page, as some lists go by cursor.
            for later in islice(self._pages(scope, partial(_rest_pages, page.url, UNCONDITIONAL)), 1, None):
                yield from parse(shape, later, within)

    def query(self, repo: str, document: str, shape: type[T], **variables: object) -> list[T]:
        """The `repository` of each page. githubkit pages by `$cursor`, through the first object at each level."""
        owner, _, name = repo.partition("/")
        variables = {"owner": owner, "name": name, **variables}
        pages = self._pages(repo, lambda github: github.graphql.paginate(document, variables))
        return [parse(shape, page, "repository") for page in pages]

    def query_field(self, repo: str, document: str, field: str, shape: type[T], **variables: object) -> T:
        """Run a query that has no pages, and return one field of its answer."""
        return parse(shape, self._read(repo, lambda github: github.graphql(document, variables)), field)

    def mint_read_token(self, repo: str, permissions: Iterable[str]) -> tuple[str, float]:
        """Return a token that can only read this repository, and the seconds for which it lasts.

        It has those of `permissions` that the installation has been granted.
        """

        def mint(github: GitHub[InstallationAuth]) -> tuple[str, float]:
            return github.auth.mint_for_reading(repo.partition("/")[2], permissions)

        return self._read(repo, mint)

    def write(self, repo: str, method: str, path: str, body: object = None) -> httpx.Response:
        """Send one write under the repository's installation. It is never repeated here."""
        with before_write():
            github = self._read(repo, _with_token)
        content = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} if content else {}
        with self._spacing.turn(), expecting(write=True):
            return github.request(method, self._endpoint.url(path), content=content, headers=headers).raw_response

    def start(self, repo: str, read: Callable[[], T]) -> Future[T]:
        """Begins a read of a repository beside others."""
        self._read(repo, _with_token)
        try:
            return self._pool.submit(read)
        except RuntimeError:
            raise stopping(write=False) from None

    def installation_of(self, repo: str) -> int:
        """Give the App's installation that covers a repository."""
        return self.installed.get(repo) or self._look_up(repo)

    def _look_up(self, repo: str) -> int:
        with unless_missing():
            found = self.installed[repo] = self.get(None, f"{repo_path(repo)}/installation", int, "id")
            return found
        self.installed.pop(repo, None)
        message = f"The App is not installed on {repo}, or there is no such repository."
        raise GitHubError(Kind.NOT_FOUND, message, CHECK_INSTALLATION, status=404)

    def _pages(self, scope: Scope, paginate: Callable[[GitHub[Any]], Iterator[T]]) -> Iterator[T]:
        pages, (page, more) = self._read(scope, lambda github: (begun := paginate(github), _next_page(begun)))
        for _ in range(MAX_PAGES):
            if page is not None:
                yield page
            if not more:
                return
            page, more = _patiently(partial(_next_page, pages), self.clock)
        raise GitHubError(Kind.GH_ERROR, f"A list has more than {MAX_PAGES} pages.", "Use a smaller repository.")

    def _read(self, scope: Scope, read: Callable[[GitHub[Any]], T]) -> T:
        if not isinstance(scope, str):
            return _patiently(partial(read, self._app if scope is None else self._client(scope)), self.clock)
        known = self.installed.get(scope)
        try:
            return self._read(known or self._look_up(scope), read)
        except GitHubError as error:
            # The App may have been installed anew, or the repository given to another owner.
            if known and error.status == 404 and (current := self._look_up(scope)) != known:
                return self._read(current, read)
            raise

    def _client(self, installation_id: int) -> GitHub[InstallationAuth]:
        if installation_id not in self._clients:
            auth = InstallationAuth(self._app, installation_id, self.clock)
            exchange = Exchange(
                self._allow_list,
                self._cache,
                self._back_off,
                Limits(self.clock),
                str(installation_id),
                auth.discard,
                auth.gained_permission,
            )
            self._clients.setdefault(installation_id, self._endpoint.client(auth, exchange))
        return self._clients[installation_id]


def _rest_pages(url: httpx.URL, headers: dict[str, str], github: GitHub[Any]) -> Iterator[httpx.Response]:
    pages = github.rest.paginate(partial(github.request, "GET", url), lambda page: [page.raw_response], headers=headers)
    return cast(Iterator[httpx.Response], pages)


def _next_page(pages: Iterator[Any]) -> tuple[Any, bool]:
    try:
        return (page := next(pages, None)), page is not None
    except GraphQLMissingPageInfo as whole:  # an answer with nothing to page through
        return whole.response.data, False


def _with_token(github: GitHub[Any]) -> GitHub[Any]:
    github.auth.get_auth_flow(github)
    return github


def _patiently(read: Callable[[], T], clock: Clock) -> T:
    """Read, and try again after a passing fault. A 401 may pass too, as the refused token has been discarded."""
    return Retrying(
        retry=retry_if_exception(lambda e: isinstance(e, GitHubError) and (e.transient or e.status == 401)),
        stop=stop_after_attempt(3) | stop_after_delay(10),
        wait=RETRY_WAIT,
        sleep=clock.sleep,
        reraise=True,
    )(expecting()(read))
