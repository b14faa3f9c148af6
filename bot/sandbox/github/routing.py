"""The table of routes, and what a handler is given."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TypeVar
from urllib.parse import urlencode

from bot.sandbox.github import versions
from bot.sandbox.github.acts import Acts
from bot.sandbox.github.auth import Auth, Token, UserToken
from bot.sandbox.github.limits import Limits
from bot.sandbox.github.messages import ApiError, Json, Request, Response, invalid
from bot.sandbox.github.model import Item, Repo, User
from bot.sandbox.github.shapes import Shapes

T = TypeVar("T")

_PARTS = {
    "repo": r"(?P<place>/repos/(?P<repo>[^/]+/[^/]+)|/repositories/(?P<repo_id>\d{1,18}))",
    "number": r"(?P<number>\d{1,18})",
    "branch": r"(?P<branch>.+)",
    "id": r"(?P<id>\d{1,19})",
}


@dataclass
class Backend:
    world: Acts
    auth: Auth
    limits: Limits
    manifests: dict[str, tuple[Json, str, float]] = field(default_factory=dict)  # by code: manifest, owner, time
    api_versions: list[str] = field(default_factory=lambda: list(versions.ALL))
    links_issues: bool = True  # older Enterprise Servers have no sub-issues and no blocked-by links
    refuses_hidden_links: bool = False  # a mention from a repository that the caller cannot see is an error
    failing_fields: dict[str, str] = field(default_factory=dict)  # GraphQL fields, each with its error's type


@dataclass
class Call:
    backend: Backend
    request: Request
    params: dict[str, str]
    headers: dict[str, str] = field(default_factory=dict)  # for the reply

    @property
    def world(self) -> Acts:
        """Return the sandbox's state and acts."""
        return self.backend.world

    @cached_property
    def shapes(self) -> Shapes:
        """Return the maker of JSON whose links suit this request."""
        shapes = Shapes(self.world.url, self.request.prefix)
        if self.request.headers.get("host") == "127.0.0.1":  # gh, on the Unix socket, has no login for a port
            shapes.api = f"https://127.0.0.1{self.request.prefix}"
        return shapes

    @cached_property
    def token(self) -> Token | UserToken:
        """Return the request's valid token, or refuse the request."""
        return self.backend.auth.token(self.request)

    @property
    def installation_token(self) -> Token:
        """Return the token, for a route that only an installation may use."""
        if not isinstance(self.token, Token):
            raise ApiError(403, "You must authenticate with an installation access token.")
        return self.token

    @property
    def user(self) -> User | None:
        """Return the person who asks, or None if the App does."""
        return self.token.user if isinstance(self.token, UserToken) else None

    @property
    def login(self) -> str:
        """Return the login in whose name a write is made."""
        return self.user.login if self.user else self.world.bot_login

    @cached_property
    def any_repo(self) -> Repo:
        """Return the repository of the path, whoever asks. An old name redirects."""
        if name := self.params.get("repo"):
            repo = self.world.repos.get(name.lower())
        else:
            repo = next((each for each in self.world.repos.values() if each.id == int(self.params["repo_id"])), None)
        if not repo:
            raise ApiError()
        if name and name.lower() != repo.full_name.lower():
            raise self.redirect(f"/repositories/{repo.id}{self.request.path.removeprefix(self.params['place'])}")
        return repo

    @cached_property
    def repo(self) -> Repo:
        """Return the repository of the path, if the token may use it for this request."""
        repo, reading = self.any_repo, self.request.method == "GET"
        if not self.can_see(repo):
            raise ApiError()
        if not reading and not self.user and repo not in self.token.repos:
            raise ApiError(403, "Resource not accessible by integration")
        if not reading and repo.archived:
            raise ApiError(403, "Repository was archived so is read-only.")
        return repo

    @cached_property
    def item(self) -> Item:
        """Return the issue or pull request of the path, if the token may use it."""
        number = int(self.params["number"])
        if item := self.repo.items.get(number):
            return self.permitted(item)
        if number in self.repo.gone and self.repo.gone[number] is None:
            raise ApiError(410, "This issue was deleted")
        raise ApiError()

    def permitted(self, item: Item) -> Item:
        """Return the item, or refuse the request if the token lacks its permission."""
        self.require(item.permission)
        return item

    def require(self, permission: str) -> None:
        """Refuse the request unless the token has the permission. Reading a public repository takes none."""
        reading, repo = self.request.method == "GET", self.repo if "place" in self.params else None
        if not (reading and repo and not repo.private):
            self.token.require(permission, "read" if reading else "write")

    def authorize_write(self, repo: Repo, permission: str, role: str) -> None:
        """Refuse a write unless the App has the permission in that repository, or the user has the role."""
        if self.user and not repo.has_role(self.user, role):
            raise ApiError(403, f"{self.login} does not have the correct permissions")
        if not self.user and repo not in self.token.repos:
            raise ApiError(403, "Resource not accessible by integration")
        self.token.require(permission, "write")
        if repo.archived:
            raise ApiError(403, "Repository was archived so is read-only.")

    def can_see(self, repo: Repo) -> bool:
        """Say whether the repository exists as far as this token is concerned."""
        return not repo.private or repo in self.token.repos

    def redirect(self, path: str) -> ApiError:
        """Return a redirect to this path, with the same query."""
        url = self.shapes.api + path + (f"?{urlencode(self.request.query)}" if self.request.query else "")
        status, message = (301, "Moved Permanently") if self.request.method == "GET" else (307, "Temporary Redirect")
        return ApiError(status, message, {"Location": url}, url=url)

    def count(self, name: str, default: int) -> int:
        """Return a positive number from the query, or else the default."""
        text = self.request.query.get(name, "")
        return (text.isdecimal() and int(text[:19])) or default

    def since(self) -> float:
        """Return the time that the query gives as `since`."""
        try:
            return datetime.fromisoformat(self.request.query.get("since", "1970-01-01T00:00:00Z")).timestamp()
        except ValueError:
            raise invalid("Issue", "since", "invalid") from None

    @property
    def page_size(self) -> int:
        """Return how many rows a page has."""
        return min(self.count("per_page", 30), 100)

    def page(self, rows: Sequence[T]) -> Sequence[T]:
        """Return the page of `rows` that is asked for, and link to the others."""
        size, page = self.page_size, self.count("page", 1)
        last = math.ceil(len(rows) / size)
        pages = {"next": page + 1, "last": last} if page < last else {}
        pages |= {"prev": page - 1, "first": 1} if page > 1 else {}
        self.link("page", pages)
        return rows[(page - 1) * size : page * size]

    def link(self, parameter: str, targets: dict[str, int]) -> None:
        """Set the Link header, with a value of `parameter` for each relation."""
        path = self.request.path
        if place := self.params.get("place"):  # GitHub's links name a repository by its id
            path = f"/repositories/{self.repo.id}{path.removeprefix(place)}"
        if targets:
            self.headers["Link"] = ", ".join(
                f'<{self.shapes.api}{path}?{urlencode({**self.request.query, parameter: value})}>; rel="{relation}"'
                for relation, value in targets.items()
            )


Handler = Callable[[Call], Response | Json | list[Json]]


@dataclass
class Route:
    method: str
    path: re.Pattern[str]
    needs: str
    handler: Handler


ROUTES: list[Route] = []


def route(method: str, path: str, needs: str) -> Callable[[Handler], Handler]:
    """Return a decorator that enters a handler in the table.

    `needs` is the name of a permission, or one of these.

    "nothing": credentials are not looked at. "anyone": none, or a valid token. "app": a JSON Web Token.
    "token": any installation's or user's.
    """
    pattern = re.sub(r"\{(\w+)\}", lambda part: _PARTS.get(part[1], f"(?P<{part[1]}>[^/]+)"), path)

    def register(handler: Handler) -> Handler:
        ROUTES.append(Route(method, re.compile(pattern), needs, handler))
        return handler

    return register
