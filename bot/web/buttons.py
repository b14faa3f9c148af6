"""The button of each step that an owner is offered: its words, and what it asks before it acts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bot.domain.errors import WaitKind
from bot.domain.handoffs.offered_acts import Choice, Offer


class Words(NamedTuple):
    """A field for the owner's own words."""

    name: str
    label: str
    is_required: bool = False


@dataclass(frozen=True)
class Button:
    """How one step is shown. One with a `warning` or with `words` opens a sheet, and acts only from there."""

    label: str
    result: str
    warning: str = ""  # of a step that cannot be undone
    words: Words | None = None
    can_lead: bool = False  # it is the main button if it comes first
    is_destructive: bool = False


_MENDED_BY_THE_AGENT = (WaitKind.CHECKS_FAILING, WaitKind.MERGE_CONFLICT)
_VERIFIED = "Work that waits for it then starts, and this cannot be undone."
BUTTONS: dict[Choice, Button] = {
    "answer": Button("Answer", "Answered.", words=Words("text", "Your answer", True), can_lead=True),
    "allow": Button("Allow", "Allowed.", can_lead=True),
    "deny": Button("Deny", "Denied."),
    "deny_with_reason": Button("Deny and say why", "Denied.", words=Words("reason", "What to tell the agent")),
    "confirm": Button("Confirm", "Confirmed.", can_lead=True),
    "sign": Button("Read and sign", "", can_lead=True),
    "discard": Button("Discard", "Discarded.", "It is not carried out, and its text is lost.", is_destructive=True),
    "resume": Button(
        "Go on", "Work goes on.", "Every paused pool tries again, and a pause of your own ends too.", can_lead=True
    ),
    "continue": Button("Continue", "Told to continue.", can_lead=True),
    "move": Button(
        "Move its commits",
        "Its commits are to be moved.",
        "Its agent moves them onto the base as that is now, without the work that the base has lost.",
    ),
    "tell": Button("Message", "Your message is queued.", words=Words("text", "What to tell the agent", True)),
    "revise": Button(
        "Send back",
        "Sent back.",
        words=Words("text", "What to change. New review comments and failed checks go with it."),
    ),
    "verify": Button("Verify", "Verified.", f"You state that every criterion is met. {_VERIFIED}", can_lead=True),
    "verify_anyway": Button(
        "Verify anyway",
        "Verified, on the record.",
        f"You verify it in spite of what its entry says, and the audit log will show that. {_VERIFIED}",
    ),
    "resend": Button(
        "Type it again",
        "Typed again.",
        "Look at the agent's screen first. If the message did arrive, the agent gets it twice.",
    ),
    "waive": Button(
        "Start without waiting", "It no longer waits.", "It starts although what it depends on is not done."
    ),
    "retry": Button("Retry", "Retried, as a new handoff.", can_lead=True),
    "dismiss": Button("Dismiss", "Dismissed."),
    "cancel": Button(
        "Cancel work",
        "Cancelled.",
        "This ends the handoff for good. Its branch is kept, and a retry starts a new one.",
        is_destructive=True,
    ),
}


def leading_choice(offers: Sequence[Offer], reason_kind: str | None) -> Choice | None:
    """Give the step that gets the main button, if one is plainly the next."""
    if not offers:
        return None
    is_to_be_mended = offers[0].choice == "revise" and reason_kind in _MENDED_BY_THE_AGENT
    return offers[0].choice if BUTTONS[offers[0].choice].can_lead or is_to_be_mended else None


def needs_advice(leading: Choice | None) -> bool:
    """Tell whether the next step is also put in words: no button takes it, or something may have to be mended first."""
    return leading in (None, "continue", "resume")
