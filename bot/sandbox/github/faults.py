"""Faults on request: planned ones for matching requests, and seeded chaos for any."""

import random
import re
import threading
from dataclasses import dataclass, field
from http import HTTPStatus

from bot.sandbox.github.limits import secondary_limit
from bot.sandbox.github.messages import Request, Response


@dataclass
class Fault:
    response: Response | None  # None: the true answer
    after_storing: bool = False
    seconds: float = 0


@dataclass
class Plan:
    method: str
    path: re.Pattern[str]
    fault: Fault
    times: int | None  # how many more; None for ever

    def matches(self, request: Request) -> bool:
        """Say whether the plan still applies, and to this request."""
        return self.times != 0 and self.method in ("*", request.method) and bool(self.path.search(request.path))


@dataclass
class Chaos:
    """The share of requests that gets each fault."""

    rng: random.Random = field(default_factory=random.Random)
    errors: float = 0
    limits: float = 0
    timeouts: float = 0
    hang_seconds: float = 0

    def draw(self) -> Fault | None:
        """Draw a fault by chance, or none."""
        roll, stored = self.rng.random(), self.rng.random() < 0.5
        if roll < self.errors:
            return Fault(failure(self.rng.choice([500, 502, 503, 504])), stored)
        if roll < self.errors + self.limits:
            return Fault(secondary_limit(1))
        if roll < self.errors + self.limits + self.timeouts:
            return Fault(failure(0), stored, self.hang_seconds)
        return None


def failure(status: int, message: str | None = None, headers: dict[str, str] | None = None) -> Response:
    """Return an error of this status. Status 0 hangs up."""
    return Response.error(status, message or HTTPStatus(status).phrase, headers) if status else Response(0)


class Faults:
    def __init__(self) -> None:
        self.plans: list[Plan] = []
        self.chaos = Chaos()
        self._lock = threading.Lock()
        self._released = threading.Event()

    def draw(self, request: Request) -> Fault | None:
        """Return the fault that this request gets, if any."""
        with self._lock:
            for plan in self.plans:
                if plan.matches(request):
                    plan.times = plan.times and plan.times - 1
                    return plan.fault
            return self.chaos.draw()

    def wait(self, seconds: float) -> None:
        """Wait for so long, or until the faults are cleared."""
        if seconds:
            self._released.wait(seconds)

    def clear(self) -> None:
        """Remove every fault, and end the hangs in progress."""
        with self._lock:
            self.plans, self.chaos = [], Chaos()
            self._released.set()
            self._released = threading.Event()
