"""GitHub's primary and secondary rate limits."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from bot.sandbox.github.messages import ApiError, Response

_SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."


@dataclass
class _Window:
    reset: int
    used: int = 0


def secondary_limit(seconds: float | None) -> ApiError:
    return ApiError(403, _SECONDARY, None if seconds is None else {"Retry-After": str(math.ceil(seconds))})


class Limits:
    def __init__(self, now: Callable[[], float]) -> None:
        self.quota = 5000  # an hour, for each installation; REST and GraphQL are counted apart
        self.writes_per_minute: int | None = None  # GitHub allows 80
        self.spent = 0
        self._now = now
        self._windows: dict[tuple[int, str], _Window] = {}
        self._writes: deque[float] = deque()
        self._primary_until = self._secondary_until = 0.0
        self._says_retry_after = True

    def impose(self, seconds: float, secondary: bool, retry_after: bool) -> None:
        until = self._now() + seconds
        self._primary_until, self._secondary_until = (0, until) if secondary else (until, 0)
        self._says_retry_after = retry_after

    def state(self, installation: int, resource: str) -> dict[str, int]:
        window = self._window(installation, resource)
        if self._now() < self._primary_until:
            window = _Window(math.ceil(self._primary_until), self.quota)
        return {"limit": self.quota, "remaining": max(self.quota - window.used, 0), **vars(window)}

    def admit(self, installation: int, resource: str, is_write: bool) -> Response | None:
        """The refusal, if there is one. GraphQL reports its primary limit with status 200."""
        now = self._now()
        if not self.state(installation, resource)["remaining"]:
            message = f"API rate limit exceeded for installation ID {installation}."
            if resource == "graphql":
                return Response.json({"errors": [{"type": "RATE_LIMITED", "message": message}]})
            return Response.error(403, message)
        if now < self._secondary_until:
            return secondary_limit(self._secondary_until - now if self._says_retry_after else None).response
        if is_write and self.writes_per_minute:
            while self._writes and self._writes[0] <= now - 60:
                self._writes.popleft()
            if len(self._writes) >= self.writes_per_minute:
                return secondary_limit(self._writes[0] + 60 - now).response
            self._writes.append(now)
        return None

    def charge(self, installation: int, resource: str) -> None:
        self._window(installation, resource).used += 1
        self.spent += 1

    def headers(self, installation: int, resource: str) -> dict[str, str]:
        state = {**self.state(installation, resource), "resource": resource}
        return {f"X-RateLimit-{name.title()}": str(value) for name, value in state.items()}

    def _window(self, installation: int, resource: str) -> _Window:
        window = self._windows.get((installation, resource))
        if not window or window.reset <= self._now():
            window = self._windows[installation, resource] = _Window(int(self._now()) + 3600)
        return window
