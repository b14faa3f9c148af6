"""What is typed for a handoff: its follow-ups, and each attempt to type a message."""

from itertools import takewhile
from typing import Literal

from pydantic import BaseModel

from bot.domain.agents import NOTHING_WRITTEN, Mark, Outcome, Receipt, Session
from bot.domain.errors import Reason
from bot.domain.roles import Signature, Written

# An owner writes the first two. The others are fixed words, which the label covers.
FollowUpKind = Literal[
    "reply", "rework", "ci", "nudge", "commit", "continue", "resume", "reopen", "conflict", "restack"
]
REWORK = ("rework", "ci", "conflict", "restack")  # these send completed work back


class FollowUp(BaseModel):
    """A further message to the agent that has a handoff."""

    id: str
    kind: FollowUpKind
    text: str
    by: str
    said: str = ""  # the words that `text` quotes
    answers: str | None = None  # the id of the question that it is the answer to
    sources: tuple[Written, ...] = ()
    heads: list[str] = []  # the commits that it sends back
    onto: str = ""  # the footing to which it has stacked work moved
    was_needless: bool = False  # its cause went away before it was typed, so it counts against no limit
    reopens: bool = False  # the work was completed until this was queued
    pending: bool = True
    dropped: Reason | None = None  # why it will never be typed
    signature: Signature | None = None

    @property
    def is_owners(self) -> bool:
        """Whether it has an owner's own words, rather than fixed ones."""
        return self.kind in ("reply", "rework")

    @property
    def needs_key(self) -> Literal["unattended", "stack"] | None:
        """The key that must be true in the rule for the label to cover it, if there is one."""
        if self.kind == "restack":
            return "stack"
        return None if self.is_owners or self.kind == "ci" else "unattended"


class Attempt(BaseModel):
    """One try at typing a message, and the turn that it started. It is stored before the first key."""

    audit_id: str
    message_id: str
    at: float
    session: Session
    replica: str = ""  # that made it
    mark: Mark = {}
    state_change_seq: int | None = None
    outcome: Outcome | None = None
    detail: str = ""  # of the outcome
    receipt: Receipt | None = None
    settled: bool = False
    moved: bool = False  # the agent has left idle since
    turn_observed: bool = False
    turn_ended_at: float | None = None
    last_words: str = ""  # of that turn, with secrets masked
    hit_limit: bool = False  # the turn stopped at a usage limit, and has not gone on
    is_silent: bool = False  # GitHub was read after the turn, and showed no report
    freed_agent: bool = False  # since then the agent, or its place in a pool, has been given over to other work

    @property
    def may_have_written(self) -> bool:
        """Whether any key may have reached the agent. That is so from the start, until an outcome says otherwise."""
        return self.outcome not in NOTHING_WRITTEN


class Messages(BaseModel):
    """All that has been typed for one handoff, or is yet to be."""

    attempts: list[Attempt] = []
    follow_ups: list[FollowUp] = []
    restored: Reason | None = None  # a backup was restored, so what was yet to be typed may have been typed
    limits: int = 0  # how often its agent has met a usage limit
    rounds: int = 0  # of a loop, each of which is a handoff of its own

    def count(self, kind: FollowUpKind) -> int:
        """Count the follow-ups of this kind that have been queued, but for those that turned out to be needless."""
        return sum(message.kind == kind and not message.was_needless for message in self.follow_ups)

    def count_typed(self, kind: FollowUpKind) -> int:
        """Count the attempts that may have typed a follow-up of this kind."""
        ids = {message.id for message in self.follow_ups if message.kind == kind}
        return sum(attempt.message_id in ids and attempt.may_have_written for attempt in self.attempts)

    def count_since_owner(self, kind: FollowUpKind) -> int:
        """Count the follow-ups of this kind that have followed the owner's last message, or else the brief."""
        automatic = takewhile(lambda message: not message.is_owners, reversed(self.follow_ups))
        return sum(message.kind == kind for message in automatic)

    def untyped(self) -> list[FollowUp]:
        """List the follow-ups that wait, and of which no key has been pressed."""
        begun = {attempt.message_id for attempt in self.attempts if attempt.may_have_written}
        return [message for message in self.follow_ups if message.pending and message.id not in begun]

    def settle(self) -> None:
        """Put an end to every doubt about a delivery."""
        self.restored = None
        for attempt in self.attempts:
            attempt.settled = attempt.settled or attempt.may_have_written
