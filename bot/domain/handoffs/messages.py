"""What is typed for a handoff: its follow-ups, and each attempt to type a message."""

from typing import Literal

from pydantic import BaseModel

from bot.domain.agents import NOTHING_WRITTEN, Mark, Outcome, Receipt, Session


class FollowUp(BaseModel):
    id: str
    kind: Literal["reply", "rework", "ci"]
    text: str
    by: str
    source: str = ""  # the digest of what it quotes
    pending: bool = True


class Attempt(BaseModel):
    """One try at typing a message. It is stored before the first key."""

    audit_id: str
    message_id: str
    at: float
    session: Session
    mark: Mark = {}
    state_change_seq: int | None = None
    outcome: Outcome | None = None
    receipt: Receipt | None = None
    settled: bool = False
    moved: bool = False  # the agent has left idle since
    turn_observed: bool = False
    turn_ended_at: float | None = None

    @property
    def may_have_written(self) -> bool:
        return self.outcome not in NOTHING_WRITTEN


class Messages(BaseModel):
    attempts: list[Attempt] = []
    follow_ups: list[FollowUp] = []
    questions: list[str] = []  # the agent's
    rounds: int = 0  # of a loop, each of which is a handoff of its own

    def settle(self) -> None:
        """No delivery is in doubt any more."""
        for attempt in self.attempts:
            attempt.settled = attempt.settled or attempt.may_have_written

    def drop_follow_ups(self) -> None:
        for message in self.follow_ups:
            message.pending = False
