"""The App's connection to GitHub. Reads are tried again; a write is sent once."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import httpx
from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_after_delay, wait_random_exponential

from bot.domain.errors import Kind
from bot.github.allowlist import AllowList
from bot.github.endpoint import Endpoint, repo_path
from bot.github.errors import CHECK_INSTALLATION, CHECK_URL, GitHubError, before_write, expecting, explanation
from bot.github.identity import Identity, app_token
from bot.github.keys import signing_key
from bot.github.limits import Spacing, server_time
from bot.github.shapes import seconds
from bot.github.wire import Wire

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
    ) -> None:
        self._app = Identity("app", partial(app_token, app_id, signing_key(private_key)))
        self._endpoint = Endpoint(base_url)
        self._allow_list = AllowList(transport or self._endpoint.transport(), self._endpoint, read_only=read_only)
        self._wire = Wire(self._endpoint, self._allow_list)
        self._spacing = Spacing(write_spacing)
        self._installations: dict[int, Identity] = {}
        self._installed: dict[str, int] = {}
        self._pool = ThreadPoolExecutor(24, thread_name_prefix="github")

    @property
    def delegated_labels(self) -> frozenset[str]:
        """The authorizing labels that may be added, though never removed."""
        return self._allow_list.delegated_labels

    @delegated_labels.setter
    def delegated_labels(self, labels: frozenset[str]) -> None:
        self._allow_list.delegated_labels = frozenset(labels)

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        self._wire.close()

    def get(self, scope: Scope, path: str, **params: str | int) -> Any:
        return self._read(scope, partial(self._wire.get, url=self._endpoint.url(path, **params))).data

    def rows(
        self, scope: Scope, path: str, *, within: str | None = None, per_page: int = 100, **params: str | int
    ) -> Iterator[Any]:
        """The rows of a list, or of the list `within` each page. A page is fetched when it is reached."""
        url = self._endpoint.url(path, **params, per_page=per_page)
        for _ in range(MAX_PAGES):
            page = self._read(scope, partial(self._wire.get, url=url))
            with expecting("a list"):
                if not isinstance(rows := page.data[within] if within else page.data, list):
                    raise TypeError
            yield from rows
            if page.unchanged and not page.next_page and len(rows) >= per_page:
                # An ETag covers the rows alone: a full last page stays "not modified" when another appears after it.
                # Only GitHub can name that page, as some lists go by cursor.
                page = self._read(scope, partial(self._wire.get, url=url, conditional=False))
            if not page.next_page:
                return
            url = page.next_page
        raise GitHubError(
            Kind.GH_ERROR, f"{path} has more than {MAX_PAGES} pages.", "Use a smaller item or repository."
        )

    def query(self, repo: str, document: str, **variables: object) -> Any:
        """The `repository` of a GraphQL reply. A reply with any error is refused whole, as its gaps look like nulls."""
        owner, _, name = repo.partition("/")
        body = {"query": document, "variables": {"owner": owner, "name": name, **variables}}

        def ask(who: Identity) -> Any:
            who.token()  # a 404 for the token is about the installation
            try:
                response = self._wire.send(who, "POST", self._endpoint.graphql, body, write=False)
            except GitHubError as error:
                if error.kind != Kind.NOT_FOUND:  # a missing item is a 200 here
                    raise
                message = f"There is no GraphQL API at {self._endpoint.graphql}, and only that tells who edited a text."
                raise GitHubError(Kind.GH_ERROR, message, CHECK_URL) from None
            with expecting("a GraphQL result"):
                if not (errors := response.json().get("errors")):
                    return response.json()["data"]["repository"]
                message = f"GitHub could not answer a query about {repo}: {explanation(response)}."
                if all(error.get("type") == "NOT_FOUND" and len(error.get("path", ())) <= 2 for error in errors):
                    raise GitHubError(Kind.NOT_FOUND, message, CHECK_INSTALLATION, status=404)
                raise GitHubError(Kind.GH_ERROR, message, "Run `coordinator doctor` to check the App's permissions.")

        return self._read(repo, ask)

    def write(self, repo: str, method: str, path: str, body: object = None) -> httpx.Response:
        with before_write():
            who = self._read(repo, _with_token)
        with self._spacing.turn():
            return self._wire.send(who, method, self._endpoint.url(path), body, write=True)

    def start(self, repo: str, *reads: Callable[[], Any]) -> list[Future[Any]]:
        """Begins reads of one repository side by side."""
        self._read(repo, _with_token)
        try:
            return [self._pool.submit(read) for read in reads]
        except RuntimeError:
            raise GitHubError(Kind.GH_ERROR, "Coordinator is stopping.", "Start it again.") from None

    def installation_of(self, repo: str) -> int:
        return self._installed.get(repo) or self._look_up(repo)

    def note_installation(self, repo: str, installation_id: int) -> None:
        self._installed[repo] = installation_id

    def _look_up(self, repo: str) -> int:
        try:
            found = self.get(None, f"{repo_path(repo)}/installation")
        except GitHubError as error:
            if error.kind != Kind.NOT_FOUND:
                raise
            self._installed.pop(repo, None)
            message = f"The App is not installed on {repo}, or there is no such repository."
            raise GitHubError(Kind.NOT_FOUND, message, CHECK_INSTALLATION, status=error.status) from None
        with expecting("an installation"):
            installation_id = self._installed[repo] = int(found["id"])
        return installation_id

    def _read(self, scope: Scope, read: Callable[[Identity], T]) -> T:
        if not isinstance(scope, str):
            return _patiently(partial(read, self._app if scope is None else self._identity(scope)))
        known = self._installed.get(scope)
        try:
            return self._read(known or self._look_up(scope), read)
        except GitHubError as error:
            # The App may have been installed anew, or the repository given to another owner.
            if known and error.status == 404 and (current := self._look_up(scope)) != known:
                return self._read(current, read)
            raise

    def _identity(self, installation_id: int) -> Identity:
        return self._installations.get(installation_id) or self._installations.setdefault(
            installation_id, Identity(str(installation_id), partial(self._mint, installation_id))
        )

    def _mint(self, installation_id: int) -> tuple[str, float]:
        url = self._endpoint.url(f"/app/installations/{installation_id}/access_tokens")
        response = self._wire.send(self._app, "POST", url, None, write=False)
        with expecting("an installation token"):
            reply = response.json()
            if not re.fullmatch(r"[!-~]+", reply["token"]):
                raise ValueError
            return reply["token"], seconds(reply["expires_at"]) - server_time(response)


def _with_token(who: Identity) -> Identity:
    who.token()
    return who


def _patiently(read: Callable[[], T]) -> T:
    return Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, GitHubError) and _may_pass(error)),
        stop=stop_after_attempt(3) | stop_after_delay(10),
        wait=RETRY_WAIT,
        reraise=True,
    )(read)


def _may_pass(error: GitHubError) -> bool:
    return error.transient or error.status == 401  # a refused token has been discarded
