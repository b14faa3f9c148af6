"""When not to ask GitHub. A wait is never slept out: the caller is told how long it lasts."""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime

import httpx

from bot.clock import Clock
from bot.domain.errors import Kind, Reason
from bot.domain.values import iso
from bot.github.errors import CHECK_URL, GitHubError, Trouble, explanation

_LIMITED = re.compile(r"rate limit|abuse detection|submitted too quickly", re.IGNORECASE)
_ON_CONTENT = re.compile(r"content creation|submitted too quickly", re.IGNORECASE)
_HELD = {"rest": "REST requests", "graphql": "GraphQL queries", "writes": "comments and labels", "all": "all requests"}
_FIRST_PAUSE = 60.0
_LONGEST_PAUSE = 3600.0
_LONGEST_QUEUE = 15.0
_OUTAGE = 5  # addresses that fail in a row. One item has four, and must not hold up the others
_LONGEST_BACK_OFF = 30.0


class Limits:
    """The limits of one installation, or of the App itself."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        # REST and GraphQL each have a primary limit. A secondary one is on all requests, or on making content.
        self._until = dict.fromkeys(_HELD, 0.0)
        self.left: dict[str, int] = {}  # of each primary limit, by GitHub's latest word
        self._pause = {"writes": _FIRST_PAUSE, "all": _FIRST_PAUSE}

    def trouble(self, *held: str) -> list[Trouble]:
        """The limits in force, the longest first."""
        with self._lock:
            ends = [(self._until[name], name) for name in held or _HELD if self._until[name] > self._clock.now()]
        return [Trouble("rate_limit", _limited(name, until), until) for until, name in sorted(ends, reverse=True)]

    def check(self, budget: str, *, write: bool, status: int | None = None) -> None:
        """Refuse a request while a rate limit holds it back."""
        if found := self.trouble(budget, "all", *(["writes"] if write else [])):
            raise found[0].refusal(self._clock.now(), write=write, status=status)

    def note(self, budget: str, response: httpx.Response, *, write: bool) -> bool:
        """Learns from a response, and says whether a limit refused the request."""
        spent = response.headers.get("x-ratelimit-remaining") == "0"
        told = _number(response, "retry-after")
        refused = _is_refusal(budget, response) or (response.status_code == 403 and spent)
        refused |= told is not None and response.status_code == 403
        reset = _number(response, "x-ratelimit-reset") if spent else None
        now, held = self._clock.now(), "writes" if write and refused and _ON_CONTENT.search(response.text) else "all"
        with self._lock:
            if (left := _number(response, "x-ratelimit-remaining")) is not None:
                self.left[budget] = int(left)
            if reset is not None:
                self._until[budget] = now + _bounded(reset - server_time(response, now))
            if told is not None and (refused or response.is_error):
                self._until[held] = max(self._until[held], now + _bounded(told))
            elif refused and reset is None and now >= self._until[held]:  # parallel refusals count once
                self._until[held] = now + self._pause[held]
                self._pause[held] = min(self._pause[held] * 2, _LONGEST_PAUSE)
            for name, pause in self._pause.items():
                if not refused and now >= self._until[name] + pause:
                    self._pause[name] = _FIRST_PAUSE
        return refused or (told is not None and response.is_error and response.request.method == "GET")


def _limited(name: str, until: float) -> Reason:
    advice = " If it happens often, raise COORDINATOR_POLL_SECONDS." if name == "rest" else ""
    message = f"GitHub's rate limit is reached: {_HELD[name]} wait until {iso(math.ceil(until))}."
    return Reason(Kind.GH_ERROR, message, f"Coordinator goes on by itself then.{advice}")


class BackOff:
    """One pause for the whole connection while GitHub fails whatever is asked. It doubles until an answer comes."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failing: set[str] = set()
        self._pause = 1.0
        self._latest: Trouble | None = None
        self._failures: list[str] = []  # the last few, since the last answer

    def trouble(self) -> list[Trouble]:
        """Give the outage for which requests are held back now, if there is one."""
        return [latest] if (latest := self._latest) and (latest.until or 0) > self._clock.now() else []

    def outage(self) -> Trouble | None:
        """Whether it has given no answer for several tries, paused or not."""
        if len(failures := self._failures) < 3:
            return None
        return Trouble("back_off", Reason(Kind.GH_ERROR, f"Every request fails ({failures[-1]}).", CHECK_URL))

    def check(self, *, write: bool) -> None:
        """Refuse a request while GitHub counts as down."""
        if found := self.trouble():
            raise found[0].refusal(self._clock.now(), write=write)

    def answered(self) -> None:
        """Note that GitHub has answered, which ends an outage."""
        with self._lock:
            self._failing, self._pause, self._latest, self._failures = set(), 1.0, None, []

    def failed(self, request: httpx.Request, how: str) -> None:
        """Note a failure. Several on different paths begin a pause, each longer than the last."""
        with self._lock:
            self._failures = [*self._failures[-2:], how]
            if not self.trouble():  # those that were under way count once
                self._failing.add(request.url.path)
            if len(self._failing) >= _OUTAGE:
                reason = Reason(Kind.GH_ERROR, f"GitHub fails every request ({how}), so Coordinator pauses.", CHECK_URL)
                self._latest = Trouble("back_off", reason, self._clock.now() + self._pause)
                self._failing, self._pause = set(), min(self._pause * 2, _LONGEST_BACK_OFF)


class Spacing:
    """Lets writes out one at a time, with a gap between them."""

    def __init__(self, seconds: float, clock: Clock) -> None:
        self._seconds, self._clock = seconds, clock
        self._lock = threading.Lock()
        self._next = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until the next write may go, and hold the others back meanwhile."""
        if not self._lock.acquire(timeout=_LONGEST_QUEUE):
            raise GitHubError(
                Kind.COMMAND_FAILED, "Too many writes to GitHub are waiting.", "Try again.", retry_after=_LONGEST_QUEUE
            )
        try:
            self._clock.sleep(max(0, self._next - self._clock.monotonic()))
            yield
        finally:
            self._next = self._clock.monotonic() + self._seconds
            self._lock.release()


def server_time(response: httpx.Response, own_time: float) -> float:
    """Give the time by GitHub's clock, which its deadlines are set by, or else `own_time`."""
    try:
        return parsedate_to_datetime(response.headers.get("date", "")).timestamp()
    except ValueError:
        return own_time


def _is_refusal(budget: str, response: httpx.Response) -> bool:
    may_be = response.status_code in (403, 422) or (budget == "graphql" and b'"RATE_LIMIT' in response.content)
    return response.status_code == 429 or (may_be and bool(_LIMITED.search(explanation(response))))


def _number(response: httpx.Response, header: str) -> float | None:
    try:
        value = float(response.headers.get(header, ""))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _bounded(seconds: float) -> float:
    return min(max(seconds, 1), _LONGEST_PAUSE)
