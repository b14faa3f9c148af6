"""The ways in which a handoff measures time."""

from typing import Literal

from pydantic import BaseModel

Phase = Literal["queued", "worked", "waited"]  # the last is for the owner


class Countdown(BaseModel):
    """The time that is left to accept a handoff, or of its agent's lease."""

    expires_at: float | None = None
    paused_at: float | None = None

    @property
    def deadline(self) -> float | None:
        """When it runs out, or None while it stands still."""
        return self.expires_at if self.paused_at is None else None

    def pause(self, now: float) -> None:
        """Stop it, if it runs."""
        if self.deadline:
            self.paused_at = now

    def resume(self, now: float) -> None:
        """Let it run again, with the time that was left when it stopped."""
        if self.expires_at and self.paused_at:
            self.expires_at += now - self.paused_at
            self.paused_at = None


class TurnTime(BaseModel):
    """The time that an agent has spent in turns on a handoff. `max_minutes` caps that of one brief or one rework."""

    earlier: float = 0  # seconds before the cap last began anew
    spent: float = 0  # seconds since then, up to `running_since`
    running_since: float | None = None
    is_over: bool = False  # it has reached the cap

    def total(self, now: float) -> float:
        """Give the seconds of all its turns so far."""
        return self.earlier + self.spent + (now - self.running_since if self.running_since else 0)

    def begin_anew(self, now: float) -> None:
        """Give the agent the whole of its cap again."""
        self.earlier = self.total(now)
        self.spent, self.running_since, self.is_over = 0, None, False

    def run(self, now: float) -> None:
        """Count the time from now on."""
        self.running_since = self.running_since or now

    def stop(self, now: float) -> None:
        """Count no more time."""
        if self.running_since:
            self.spent += now - self.running_since
            self.running_since = None


class Patience(BaseModel):
    """For how long a handoff has stood where it stands now."""

    standing: str = ""  # changes whenever the handoff moves, or waits for something else
    since: float = 0
    is_spent: bool = False  # it has stood there for so long that the owner is called


class Times(BaseModel):
    """How a handoff's time was spent, in seconds."""

    spent: dict[Phase, float] = {}
    phase: Phase | None = None
    since: float = 0

    def enter(self, phase: Phase | None, now: float) -> None:
        """Count the time from now on under this phase."""
        if phase != self.phase:
            self.spent = self.up_to(now)
            self.phase, self.since = phase, now

    def up_to(self, now: float) -> dict[Phase, float]:
        """Give the seconds of each phase, with those of the present one so far."""
        return self.spent | ({self.phase: self.spent.get(self.phase, 0) + now - self.since} if self.phase else {})
