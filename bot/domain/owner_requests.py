"""The owner request: the one kind of thing that waits for an owner's word.

The dashboard, `report`, the summary and the comments all list these, and an answer names the one that it is for.
"""

from enum import StrEnum, auto
from typing import Any, Literal

from pydantic import BaseModel

from bot.domain.errors import Reason
from bot.domain.roles import SERVICE, Written
from bot.domain.values import Value, canonical, sha256

SHORT_ID = 8  # characters of an id that a comment shows


class RequestKind(StrEnum):
    """What is asked of the owner."""

    QUESTION = auto()  # answer an agent
    PERMISSION = auto()  # let an agent program use a tool
    CONFIRM = auto()  # confirm a draft
    SIGN = auto()  # sign a brief or an act with a passkey
    WRITE = auto()  # allow a coordinator's write to GitHub
    REVIEW = auto()  # review or verify completed work
    STALL = auto()  # look at something that does not go on by itself


Outcome = Literal[
    "granted",  # it was answered, allowed, signed or confirmed
    "refused",  # it was denied or discarded
    "lapsed",  # what it was about is over
    "cut_off",  # the hook that asked stopped waiting. If that hook comes back, it asks anew
]


class Resolution(Value):
    """How a request ended."""

    outcome: Outcome
    at: float
    by: str = SERVICE
    words: str = ""  # an answer, or the reason of a denial


class Hook(BaseModel):
    """The agent program's hook that waits for the answer to a permission request."""

    tool: str
    polled_at: float
    has_dialog: bool = True  # or it is the guard that asks, of which the screen shows nothing
    on_screen: bool = False  # its dialog has been seen, so the person at the terminal can answer it too


class Act(Value):
    """What is carried out when a request is granted: an operation that is to be signed, or a write."""

    command: str
    fields: dict[str, Any]
    by: str
    situation: str = ""  # a digest of what must still be so when it is signed
    sources: tuple[Written, ...] = ()


class OwnerRequest(BaseModel):
    """One thing that needs an owner's word. It gets at most one resolution."""

    id: str
    kind: RequestKind
    reason: Reason  # what is needed, and the next step
    at: float
    text: str = ""  # what there is to decide: the question, the tool's input, the words to sign
    item: str | None = None
    handoff_id: str | None = None
    call: str = ""  # the key of the comment that mentions an approver about it, if it has such a comment
    hook: Hook | None = None
    act: Act | None = None
    resolution: Resolution | None = None

    @property
    def is_open(self) -> bool:
        """Whether it can still be answered."""
        return self.resolution is None

    @property
    def short_id(self) -> str:
        """The start of its id, which is enough to name it in a command."""
        return self.id[:SHORT_ID]

    def resolve(self, outcome: Outcome, now: float, by: str = SERVICE, words: str = "") -> None:
        """Give it its one resolution."""
        assert self.is_open
        self.resolution = Resolution(outcome=outcome, at=now, by=by, words=words)


def request_id(*parts: object) -> str:
    """Make the id of the request that these values identify."""
    return sha256(canonical(parts))[:16]
