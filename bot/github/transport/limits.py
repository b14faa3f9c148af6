"""GitHub's rate limits. A limit is never slept out: the caller is told how long it lasts."""

import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime

import httpx

from bot.domain.errors import Kind
from bot.github.errors import GitHubError, explanation

_LIMITED = re.compile(r"rate limit|abuse detection|submitted too quickly", re.IGNORECASE)
_FIRST_PAUSE = 60.0
_LONGEST_PAUSE = 3600.0
_LONGEST_QUEUE = 15.0


class Limits:
    """The limits of one installation, or of the App itself."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spent_until: dict[str, float] = {}  # primary limits: REST and GraphQL each have a budget
        self._paused_until = 0.0  # the secondary limit covers both
        self._pause = _FIRST_PAUSE

    def check(self, budget: str, *, write: bool, status: int | None = None) -> None:
        with self._lock:
            wait = max(self._spent_until.get(budget, 0), self._paused_until) - time.time()
        if wait > 0:
            raise GitHubError(
                Kind.COMMAND_FAILED if write else Kind.GH_ERROR,
                "GitHub's rate limit is reached.",
                "Wait until it lifts, within the hour. If it happens often, raise COORDINATOR_POLL_SECONDS.",
                status=status,
                retry_after=wait,
            )

    def note(self, budget: str, response: httpx.Response) -> bool:
        """Learns from a response, and says whether a limit refused the request."""
        spent = response.headers.get("x-ratelimit-remaining") == "0"
        told = _number(response, "retry-after")
        refused = _is_refusal(budget, response) or (response.status_code == 403 and spent)
        refused |= told is not None and response.status_code == 403
        reset = _number(response, "x-ratelimit-reset") if spent else None
        now = time.time()
        with self._lock:
            if reset is not None:
                self._spent_until[budget] = now + _bounded(reset - server_time(response))
            if told is not None and (refused or response.is_error):
                self._paused_until = max(self._paused_until, now + _bounded(told))
            elif refused and reset is None and now >= self._paused_until:  # parallel refusals count once
                self._paused_until = now + self._pause
                self._pause = min(self._pause * 2, _LONGEST_PAUSE)
            elif not refused and now >= self._paused_until + self._pause:
                self._pause = _FIRST_PAUSE
        return refused or (told is not None and response.is_error and response.request.method == "GET")


class Spacing:
    """Lets writes out one at a time, with a gap between them."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._next = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        if not self._lock.acquire(timeout=_LONGEST_QUEUE):
            raise GitHubError(
                Kind.COMMAND_FAILED, "Too many writes to GitHub are waiting.", "Try again.", retry_after=_LONGEST_QUEUE
            )
        try:
            time.sleep(max(0, self._next - time.monotonic()))
            yield
        finally:
            self._next = time.monotonic() + self._seconds
            self._lock.release()


def server_time(response: httpx.Response) -> float:
    """Now by GitHub's clock, which its deadlines are set by."""
    try:
        return parsedate_to_datetime(response.headers.get("date", "")).timestamp()
    except ValueError:
        return time.time()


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
