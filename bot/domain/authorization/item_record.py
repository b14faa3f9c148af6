"""What Coordinator remembers of an item between two readings of it."""

from typing import Literal

from pydantic import BaseModel

from bot.domain.errors import Reason
from bot.domain.handoffs.observations import Check
from bot.domain.values import Value

HoldPurpose = Literal["call", "asked"]


class LabelNotice(Value):
    """A label change that a webhook reported. It never authorizes; it can only make the gate wait for the history."""

    label: str
    action: str
    actor_id: int
    at: float
    received_at: float


class Delegated(BaseModel):
    """A label that Coordinator added on the strength of an owner's decision. It stands for one event."""

    decision: str
    at: float
    event_id: int | None = None


class LiftedHold(Value):
    """A hold label that Coordinator has taken off: why it was there, and when it went."""

    purpose: HoldPurpose
    at: float


class ItemRecord(BaseModel):
    """What Coordinator has stored about one issue or pull request."""

    ref: str
    github_id: int | None = None
    former_refs: list[str] = []
    url: str = ""
    title: str = ""
    is_open: bool = True
    is_private: bool = False  # its repository is known to be
    labelled: bool = False  # an authorizing label is on it
    others_holds: list[str] = []  # the hold labels on it that Coordinator did not place

    audited: set[int] = set()  # label events
    authorized: set[int] = set()  # those of them whose record says so
    refused: dict[int, Reason] = {}  # a label event that did not count when it was first seen never will
    started: set[int] = set()  # label events that have made their handoff
    label_ids: dict[int, int] = {}  # by event, as events do not carry one
    unexplained_since: dict[str, float] = {}  # labels of which the item and its history tell different things
    delegated: dict[str, Delegated] = {}
    holds: dict[str, HoldPurpose] = {}  # the hold labels that Coordinator placed, and why
    lifted: dict[str, LiftedHold] = {}  # those that it has taken off again
    handled: set[str] = set()  # commands, reviews and edited comments that have been acted on
    calls: set[str] = set()  # the calls that the present hold label stands for

    reason: Reason | None = None  # why the label on it has made no handoff
    unasked: bool = False  # that label is a bot's, or older than its rule, so its reason is not posted
    checks: list[Check] = []
    approver: str | None = None  # whom to mention

    @property
    def names(self) -> list[str]:
        """Its present name, and then those from before its repository was renamed."""
        return [self.ref, *self.former_refs]

    def lift(self, label: str, now: float) -> None:
        """Note that a hold label of Coordinator's has been taken off, if it had placed that one."""
        if purpose := self.holds.pop(label, None):
            self.lifted[label] = LiftedHold(purpose=purpose, at=now)

    def hold_since(self, label: str, moment: float) -> HoldPurpose | None:
        """Return why Coordinator placed this hold label, if it stands or was lifted after `moment`.

        A reading of the item that began at `moment` may still show a hold that has been lifted since.
        """
        lifted = self.lifted.get(label)
        return self.holds.get(label) or (lifted.purpose if lifted and moment < lifted.at else None)
