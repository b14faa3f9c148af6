"""The sandbox as its users see it: people's acts, what was asked of it, its webhooks, and faults on request."""

import copy
import functools
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from email.utils import formatdate
from typing import Any, NamedTuple, Self

from bot.sandbox.github import api, git_http, versions
from bot.sandbox.github.acts import Acts
from bot.sandbox.github.auth import Auth, Token, narrow, private_key
from bot.sandbox.github.faults import Chaos, Fault, Faults, Plan, failure
from bot.sandbox.github.limits import Imposed, Limits
from bot.sandbox.github.messages import GIT_PATH, ApiError, Request, Response
from bot.sandbox.github.model import App, Comment, Installation, Item, Pull
from bot.sandbox.github.routing import Backend
from bot.sandbox.github.server import Server
from bot.sandbox.github.webhooks import Delivery, DeliveryChaos
from bot.sandbox.github.world import atomic

_CHANGES_NO_CONTENT = re.compile(
    r"/(app/installations/\d+/access_tokens|app-manifests/.*|apps/.*|.*settings/apps/new"
    r"|.*/git-upload-pack|.*/info/lfs/(objects/batch|locks/verify))"
)
_MUTATION = re.compile(r"\bmutation\b")


class Seen(NamedTuple):
    method: str
    path: str
    status: int  # 0: no answer


class Write(NamedTuple):
    method: str
    path: str
    status: int
    body: Any


class Sandbox(Acts):
    """`with Sandbox() as github:` serves at `github.url`. People's acts are not checked against their roles."""

    def __init__(
        self, *, clock: Callable[[], float] = time.time, webhook_url: str | list[str] | None = None, port: int = 0
    ) -> None:
        self._server = Server(port, self._answer)
        super().__init__(f"http://127.0.0.1:{self._server.port}", clock)
        self.webhook_url = webhook_url
        self.limits = Limits(self.now)
        self.requests: list[Seen] = []
        self.writes: list[Write] = []  # refused ones too: it matters that they were asked for
        self.versions_asked: set[str | None] = set()  # of the REST API; None for a request that names none
        self.down = False
        self.latency = 0.0
        self.on_request: Callable[[Request], Response | None] | None = None
        self._faults = Faults()
        self._backend = Backend(self, Auth(self), self.limits)
        self.api_versions = self._backend.api_versions

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        self.webhooks.stop()
        self._faults.clear()
        self._cleanup.close()

    @functools.cached_property
    def socket_path(self) -> str:
        """Listen on a Unix socket too, and return its path for gh's `http_unix_socket`."""
        path = str(self.folder / "github.sock")
        server = Server(path, self._answer)
        server.start()
        self._cleanup.callback(server.stop)
        return path

    @property
    def app_id(self) -> int:
        """Return the App's id."""
        return self.app.id

    @property
    @atomic
    def private_key(self) -> str:
        """Return the App's key in PEM form."""
        return private_key()

    @property
    def webhook_secret(self) -> str:
        """Return the secret with which deliveries are signed."""
        return self.webhooks.secret

    @property
    def webhook_url(self) -> str | list[str] | None:
        """Give or set where deliveries go.

        With a list, deliveries go to each URL in turn, as through a load balancer.
        """
        urls = self.webhooks.urls
        return urls if len(urls) > 1 else next(iter(urls), None)

    @webhook_url.setter
    def webhook_url(self, url: str | list[str] | None) -> None:
        """Give or set where deliveries go."""
        self.webhooks.urls = [url] if isinstance(url, str) else list(url or [])

    @atomic
    def token(self, repo: str) -> str:
        """Make an installation token, for calling the API without a client of the App."""
        if not (installation := self.installation_for(self.repo(repo))):
            raise LookupError(f"The App is not installed on {repo}")
        return self._backend.auth.mint(installation, dict(installation.permissions), None).text

    @atomic
    def user_token(self, login: str) -> str:
        """Make a token that acts as the user in the API, git and LFS."""
        return self._backend.auth.mint_for_user(self.user(login)).text

    @atomic
    def set_permission(self, name: str, level: str | None, *, accepted: bool = True) -> None:
        """Change one of the App's permissions.

        Less holds at once. More holds once the installations have accepted it, and for new tokens only.
        """
        holders: list[App | Installation | Token] = [self.app, *self.installations.values()]
        holders += self._backend.auth.tokens.values()
        for holder in holders:
            narrow(holder.permissions, name, level)
        if level:
            self.app.permissions[name] = level
            for installation in self.installations.values() if accepted else ():
                installation.permissions[name] = level
                self._notify_installation("new_permissions_accepted", installation)

    @atomic
    def url_of(self, ref: str) -> str:
        """Return the address of an item's page."""
        return self.item(ref).url

    @atomic
    def labels(self, ref: str) -> list[str]:
        """Return the names of an item's labels."""
        return [label.name for label in self.item(ref).labels]

    @atomic
    def comments(self, ref: str, *, by: str | None = None) -> list[Comment]:
        """Return copies of an item's comments, so that a later edit does not change them."""
        return [copy.copy(comment) for comment in self.item(ref).comments if by in (None, comment.by)]

    @atomic
    def issues(self, repo: str) -> list[Item]:
        """Return a repository's issues, without its pull requests."""
        return [item for item in self.repo(repo).items.values() if not isinstance(item, Pull)]

    @property
    def deliveries(self) -> list[Delivery]:
        """Return every delivery, also those made while there was no `webhook_url` to send them to."""
        return self.webhooks.deliveries

    def flush(self, timeout: float = 60) -> None:
        """Wait until every delivery on its way has been answered, or has failed."""
        self.webhooks.flush(timeout)

    @atomic
    def redeliver(self, *deliveries: Delivery, failed_only: bool = False) -> list[Delivery]:
        """Send these again, or else all, each with its GUID. `failed_only` leaves out those that ever got a 2xx."""
        chosen = deliveries or [each for each in self.deliveries if not each.redelivery]
        received = {each.guid for each in self.deliveries if failed_only and each.ok}
        return [self.webhooks.redeliver(each) for each in chosen if each.guid not in received]

    @contextmanager
    def webhooks_held(self) -> Iterator[None]:
        """Hold deliveries back until the block ends."""
        self.webhooks.hold(True)
        try:
            yield
        finally:
            self.webhooks.hold(False)

    @contextmanager
    def webhooks_dropped(self) -> Iterator[None]:
        """Lose the deliveries for what happens in the block."""
        self.webhooks.dropping = True
        try:
            yield
        finally:
            self.webhooks.dropping = False

    def fail(
        self,
        method: str,
        path_pattern: str,
        status: int,
        *,
        times: int | None = 1,
        after_storing: bool = False,
        message: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> Plan:
        """Make matching requests fail with a status.

        `method` may be "*"; the pattern is searched for in the path; status 0 hangs up; `times=None` is for ever.
        """
        return self._plan(method, path_pattern, Fault(failure(status, message, headers), after_storing), times)

    def hang(
        self,
        method: str,
        path_pattern: str,
        seconds: float = 600,
        *,
        times: int | None = 1,
        after_storing: bool = False,
    ) -> Plan:
        """Say nothing for `seconds`, or until `heal`. Then answer if the request was carried out, or else hang up."""
        fault = Fault(None if after_storing else failure(0), after_storing, seconds)
        return self._plan(method, path_pattern, fault, times)

    @atomic
    def without_issue_links(self) -> None:
        """Act as an Enterprise Server from before sub-issues and blocked-by links."""
        self._backend.links_issues = False

    def refuse_hidden_links(self) -> None:
        """Have GraphQL list a mention from a repository that the App cannot see, with an error in its place."""
        self._backend.refuses_hidden_links = True

    def fail_field(self, name: str, kind: str = "SERVICE_UNAVAILABLE") -> None:
        """Until `heal`, GraphQL gives an error of this type for the field, beside the rest of the data."""
        self._backend.failing_fields[name] = kind

    @atomic
    def rate_limit(
        self,
        seconds: float = 60,
        *,
        secondary: bool = False,
        retry_after: bool = True,
        writes_only: bool = False,
        status: int = 403,
    ) -> None:
        """Refuse installations' requests for so long, by the sandbox's clock. A limit on writes is a secondary one."""
        self.limits.imposed = Imposed(self.now() + seconds, secondary or writes_only, retry_after, writes_only, status)

    def late_events(self, seconds: float) -> None:
        """Make each label show `seconds` before its event does. 0 shows all events at once."""
        self.event_delay = seconds

    @atomic
    def revoke_tokens(self) -> None:
        """End every installation token."""
        self._backend.auth.tokens.clear()

    def chaos(
        self,
        seed: int,
        *,
        errors: float = 0,
        limits: float = 0,
        timeouts: float = 0,
        hang_seconds: float = 1,
        dropped: float = 0,
        doubled: float = 0,
        reordered: float = 0,
    ) -> None:
        """Make requests and deliveries fail by chance.

        Each figure is a share of requests or of deliveries. Half the errors and time-outs come after storing.
        """
        self._faults.chaos = Chaos(random.Random(seed), errors, limits, timeouts, hang_seconds)
        self.webhooks.chaos = DeliveryChaos(random.Random(f"webhooks {seed}"), dropped, doubled, reordered)

    def heal(self) -> None:
        """End every fault."""
        self.down, self.latency, self.webhooks.chaos = False, 0, DeliveryChaos()
        self._faults.clear()
        self._backend.failing_fields.clear()
        self.rate_limit(0)
        self.late_events(0)

    def _plan(self, method: str, path_pattern: str, fault: Fault, times: int | None) -> Plan:
        plan = Plan(method.upper(), re.compile(path_pattern), fault, times)
        self._faults.plans.append(plan)
        return plan

    def _answer(self, request: Request) -> Response:
        self._faults.wait(self.latency)
        own = self.on_request(request) if self.on_request else None
        fault = Fault(failure(0)) if self.down else Fault(own) if own else self._faults.draw(request) or Fault(None)
        is_git = GIT_PATH.match(request.path)
        answer = git_http.answer if is_git else api.answer
        # Whoever sees what a request to the API did finds it in `requests` too. A push may be slow, so it has no lock.
        with nullcontext() if is_git else self.lock:
            if fault.response and fault.after_storing:
                answer(self._backend, request)
            response = fault.response or answer(self._backend, request)
            self._note(request, response.status)
        self._faults.wait(fault.seconds)
        return replace(response, headers={"Date": formatdate(self.now(), usegmt=True), **response.headers})

    def _note(self, request: Request, status: int) -> None:
        self.requests.append(Seen(request.method, request.path, status))
        if request.path != "/graphql" and not GIT_PATH.match(request.path):
            self.versions_asked.add(request.headers.get(versions.HEADER))
        if request.method == "GET" or _CHANGES_NO_CONTENT.fullmatch(request.path):
            return
        try:
            body = request.json() if request.body else None
        except ApiError:
            body = request.body
        query = str(body.get("query")) if isinstance(body, dict) else ""
        if request.path != "/graphql" or _MUTATION.search(query):
            self.writes.append(Write(request.method, request.path, status, body))
