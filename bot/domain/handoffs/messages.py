"""What is typed for a handoff: its follow-ups, and each attempt to type a message."""

from itertools import takewhile
from typing import Literal

from pydantic import BaseModel

from bot.domain.agents import NOTHING_WRITTEN, Mark, Outcome, Receipt, Session
from bot.domain.roles import Signature

# An owner writes the first two. The others are fixed words, which the label covers.
FollowUpKind = Literal["reply", "rework", "ci", "nudge", "commit", "continue", "conflict"]


class FollowUp(BaseModel):
    id: str
    kind: FollowUpKind
    text: str
    by: str
    source: str = ""  # the digest of what it quotes
    pending: bool = True
    signature: Signature | None = None

    @property
    def is_owners(self) -> bool:
        return self.kind in ("reply", "rework")

    @property
    def needs_unattended(self) -> bool:
        return not self.is_owners and self.kind != "ci"


class PermissionRequest(BaseModel):
    """What an agent program asks leave to do. Its hook waits for the answer."""

    id: str
    tool: str
    text: str  # exact, but for masked secrets
    at: float
    polled_at: float
    state: Literal["open", "allowed", "denied", "lapsed"] = "open"
    on_screen: bool = False  # its dialog has been seen, so the person at the terminal can answer it too
    closed_at: float | None = None
    by: str | None = None
    reason: str = ""  # of a denial, for the agent


class Attempt(BaseModel):
    """One try at typing a message. It is stored before the first key."""

    audit_id: str
    message_id: str
    at: float
    session: Session
    replica: str = ""  # that made it
    mark: Mark = {}
    state_change_seq: int | None = None
    outcome: Outcome | None = None
    receipt: Receipt | None = None
    settled: bool = False
    moved: bool = False  # the agent has left idle since
    turn_observed: bool = False
    turn_ended_at: float | None = None
    last_words: str = ""  # of that turn, with secrets masked

    @property
    def may_have_written(self) -> bool:
        return self.outcome not in NOTHING_WRITTEN


class Messages(BaseModel):
    attempts: list[Attempt] = []
    follow_ups: list[FollowUp] = []
    questions: list[str] = []  # the agent's
    asking: bool = False  # the last of them has no answer yet
    requests: list[PermissionRequest] = []
    limits: int = 0  # how often its agent has met a usage limit
    rounds: int = 0  # of a loop, each of which is a handoff of its own

    @property
    def open_requests(self) -> list[PermissionRequest]:
        return [request for request in self.requests if request.state == "open"]

    def count(self, kind: FollowUpKind) -> int:
        return sum(message.kind == kind for message in self.follow_ups)

    def typed(self, kind: FollowUpKind) -> int:
        ids = {message.id for message in self.follow_ups if message.kind == kind}
        return sum(attempt.message_id in ids and attempt.may_have_written for attempt in self.attempts)

    def sent_since_owner(self, kind: FollowUpKind) -> bool:
        """Whether one of this kind has followed the owner's last message, or the brief."""
        automatic = takewhile(lambda message: not message.is_owners, reversed(self.follow_ups))
        return any(message.kind == kind for message in automatic)

    def settle(self) -> None:
        """No delivery is in doubt any more."""
        for attempt in self.attempts:
            attempt.settled = attempt.settled or attempt.may_have_written

    def drop_follow_ups(self) -> None:
        """Nothing more is said to the agent, and nothing that it asked is answered."""
        for message in self.follow_ups:
            message.pending = False
        self.asking = False
        for request in self.open_requests:
            request.state = "lapsed"
