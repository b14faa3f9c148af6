"""GitHub's primary and secondary rate limits."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from bot.sandbox.github.messages import Response

_SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
_CONTENT_CREATION = (
    "You have exceeded a secondary rate limit and have been temporarily blocked from content creation. "
    "Please retry your request again later."
)


@dataclass
class _Window:
    reset: int
    used: int = 0


@dataclass
class Imposed:
    """A limit that holds until a given time, whatever has been used."""

    until: float = 0
    secondary: bool = False
    retry_after: bool = True
    writes_only: bool = False
    status: int = 403


def secondary_limit(seconds: float | None, *, on_writes: bool = False, status: int = 403) -> Response:
    """Return the refusal for a secondary rate limit."""
    headers = None if seconds is None else {"Retry-After": str(math.ceil(seconds))}
    return Response.error(status, _CONTENT_CREATION if on_writes else _SECONDARY, headers)


class Limits:
    def __init__(self, now: Callable[[], float]) -> None:
        self.quota = 5000  # an hour, for each installation; REST and GraphQL are counted apart
        self.writes_per_minute: int | None = None  # GitHub allows 80
        self.spent = 0
        self.imposed = Imposed()
        self._now = now
        self._windows: dict[tuple[int, str], _Window] = {}
        self._writes: deque[float] = deque()

    def state(self, installation: int, resource: str) -> dict[str, int]:
        """Return the limit, what is used and left of it, and when it resets."""
        window = self._window(installation, resource)
        if self._now() < self.imposed.until and not self.imposed.secondary:
            window = _Window(math.ceil(self.imposed.until), self.quota)
        return {"limit": self.quota, "remaining": max(self.quota - window.used, 0), **vars(window)}

    def admit(self, installation: int, resource: str, is_write: bool) -> Response | None:
        """Return the refusal, if there is one. GraphQL reports its primary limit with status 200."""
        now, imposed = self._now(), self.imposed
        if not self.state(installation, resource)["remaining"]:
            message = f"API rate limit exceeded for installation ID {installation}."
            if resource == "graphql":
                return Response.json({"errors": [{"type": "RATE_LIMITED", "message": message}]})
            return Response.error(imposed.status if now < imposed.until else 403, message)
        if now < imposed.until and (is_write or not imposed.writes_only):
            seconds = imposed.until - now if imposed.retry_after else None
            return secondary_limit(seconds, on_writes=imposed.writes_only, status=imposed.status)
        if is_write and self.writes_per_minute:
            while self._writes and self._writes[0] <= now - 60:
                self._writes.popleft()
            if len(self._writes) >= self.writes_per_minute:
                return secondary_limit(self._writes[0] + 60 - now, on_writes=True)
            self._writes.append(now)
        return None

    def charge(self, installation: int, resource: str) -> None:
        """Count one request against a limit."""
        self._window(installation, resource).used += 1
        self.spent += 1

    def headers(self, installation: int, resource: str) -> dict[str, str]:
        """Return the X-RateLimit headers of a reply."""
        state = {**self.state(installation, resource), "resource": resource}
        return {f"X-RateLimit-{name.title()}": str(value) for name, value in state.items()}

    def _window(self, installation: int, resource: str) -> _Window:
        window = self._windows.get((installation, resource))
        if not window or window.reset <= self._now():
            window = self._windows[installation, resource] = _Window(int(self._now()) + 3600)
        return window
