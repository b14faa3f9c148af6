"""The sandbox's state: its clock, its App, and how names lead to users, repositories and items."""

import functools
import itertools
import tempfile
import threading
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from bot.github import site
from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import App, Comment, Event, Installation, Item, Push, Repo, User
from bot.sandbox.github.shapes import Shapes
from bot.sandbox.github.webhooks import Webhooks

_EVENT_PERMISSIONS = {
    "issues": "issues",
    "issue_comment": "issues",
    "label": "metadata",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "check_run": "checks",
    "check_suite": "checks",
    "status": "statuses",
    "repository": "metadata",
    "push": "contents",
}
_ALWAYS_SENT = ("installation", "installation_repositories", "ping")
_manifest = functools.cache(site.manifest)


class World:
    def __init__(self, url: str, clock: Callable[[], float]) -> None:
        self.url = url
        self.clock = clock
        self.lock = threading.RLock()
        self.shapes = Shapes(url)
        self.webhooks = Webhooks(lambda: int(self.now()))
        self.users: dict[str, User] = {}
        self.repos: dict[str, Repo] = {}  # by every name that still leads there, in lower case
        self.installations: dict[int, Installation] = {}
        self.teams: dict[str, dict[User, str]] = {}
        self.comments_by_id: dict[int, Comment] = {}
        self.pushes: list[Push] = []
        self.event_delay = 0.0
        self._cleanup = ExitStack()
        self._offset = 0.0
        self._user_ids: set[int] = set()
        self._ids = itertools.count(3_000_000_001)  # past GraphQL's Int, as GitHub's are
        self._small_ids = itertools.count(1001)
        permissions, events = dict(_manifest()["default_permissions"]), list(_manifest()["default_events"])
        self.app = App(4242, "Coordinator", self.user("octo-owner"), permissions, events)

    @functools.cached_property
    def folder(self) -> Path:
        """Make a temporary folder for bare repositories and the Unix socket, whose path must be short."""
        folder = tempfile.TemporaryDirectory(prefix="github-", dir="/tmp", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder))

    def now(self) -> float:
        """Return the sandbox's time, in seconds since the epoch."""
        return self.clock() + self._offset

    def advance(self, seconds: float) -> None:
        """Move the sandbox's clock forward."""
        with self.lock:
            self._offset += seconds

    @property
    def bot_login(self) -> str:
        """Return the login under which the App acts."""
        return f"{self.app.slug}[bot]"

    def user(self, login: str) -> User:
        """Return the account of a login.

        Made on first use. A login has the same id in every sandbox, unless an earlier account took that id.
        """
        with self.lock:
            if (key := login.lower()) not in self.users:
                number = next(n for n in itertools.count(zlib.crc32(key.encode()) >> 2) if n not in self._user_ids)
                self._user_ids.add(number)
                self.users[key] = User(number, login, "Bot" if key.endswith("[bot]") else "User")
            return self.users[key]

    def repo(self, name: str) -> Repo:
        """Return the repository of that name, or of that earlier name."""
        if name.lower() not in self.repos:
            raise LookupError(f"The sandbox has no repository {name}; call add_repo first")
        return self.repos[name.lower()]

    def find(self, ref: str) -> Item | None:
        """Find an item, wherever a rename or a transfer has taken it."""
        name, _, number = ref.partition("#")
        if not (repo := self.repos.get(name.lower())) or not number.isdecimal():
            return None
        moved = repo.gone.get(int(number))
        return self.find(moved.ref) if moved else repo.items.get(int(number))

    def item(self, ref: str) -> Item:
        """Return the item of that reference, which must exist."""
        if not (item := self.find(ref)):
            raise LookupError(f"The sandbox has no item {ref}")
        return item

    def installation_on(self, account: User) -> Installation | None:
        """Return the App's installation on an account, if there is one."""
        return next((each for each in self.installations.values() if each.account is account), None)

    def installation_for(self, repo: Repo) -> Installation | None:
        """Return the installation that covers a repository, if there is one."""
        installation = self.installation_on(repo.owner)
        return installation if installation and repo in installation.repos else None

    def shown_events(self, item: Item) -> list[Event]:
        """Return those of an item's events that the API shows by now."""
        now = self.now()
        return [event for event in item.events if not self.event_delay or event.shows_at <= now]

    def _actor(self, repo: Repo, login: str | None) -> User:
        """Who acts in the repository. Nobody can in an archived one."""
        if repo.archived:
            raise ValueError(f"{repo.full_name} is archived, so it is read-only")
        return self.user(login) if login else repo.owner

    def _via(self, actor: User, slug: str | None = None) -> App | None:
        """The App through which someone acts: a bot's own, or the one named."""
        slug = slug or (actor.login.removesuffix("[bot]") if actor.type == "Bot" else None)
        return self._app_named(slug) if slug else None

    def _app_named(self, slug: str) -> App:
        return self.app if slug == self.app.slug else App(zlib.crc32(slug.encode()) >> 12, slug, self.user(slug))

    def _emit(self, event: str, action: str | None, repo: Repo, sender: User, **parts: object) -> None:
        if (installation := self.installation_for(repo)) and _EVENT_PERMISSIONS[event] in installation.permissions:
            place: Json = {"id": installation.id, "node_id": f"IN_{installation.id}"}
            self._send(event, action, sender, **parts, repository=self.shapes.repo(repo), installation=place)

    def _send(self, event: str, action: str | None, sender: User, /, **parts: object) -> None:
        if event in self.app.events or event in _ALWAYS_SENT:
            payload = {**({"action": action} if action else {}), **parts, "sender": self.shapes.user(sender)}
            self.webhooks.emit(event, payload, self.app.id)


W = TypeVar("W", bound=World)
P = ParamSpec("P")
R = TypeVar("R")


def atomic(method: Callable[Concatenate[W, P], R]) -> Callable[Concatenate[W, P], R]:
    """Make a method hold the lock, so that no request sees half of the act."""

    @functools.wraps(method)
    def locked(world: W, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with world.lock:
            return method(world, *args, **kwargs)

    return locked
