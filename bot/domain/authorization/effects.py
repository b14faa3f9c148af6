"""What the gate's "no" does to a handoff: most make it wait, and a few end it."""

from typing import Literal

from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.domain.authorization.gate import Decision
from bot.domain.authorization.request import SendRequest
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State

# `answer` only tells whoever asked. `redraft` supersedes it with a draft for the agent's new session, `unconfirm` makes
# it a draft again, and `drop` gives up its next follow-up.
Effect = Literal["wait", "answer", "cancel", "supersede", "redraft", "unconfirm", "drop"]

SOON = 0.25  # seconds
_ENDS: dict[Kind, Effect] = {
    Kind.AUTHORIZATION_MISSING: "cancel",
    Kind.INVALID_INPUT: "cancel",
    Kind.AUTHOR_MERGE: "cancel",
    Kind.APPROVAL_STALE: "supersede",
}
SESSION_CHANGED = (Kind.AGENT_CHANGED, Kind.AGENT_RESTARTED)


def main_reason(handoff: Handoff, decision: Decision) -> Reason | None:
    """The first, except that a draft that can never be sent is not left to wait for a confirmation or a hold."""
    first, session = decision.reason, decision.failed("session")
    session_changed = session and session.kind in SESSION_CHANGED and handoff.state in UNSENT
    return session if first and first.kind not in _ENDS and session_changed else first


def effect(
    handoff: Handoff, kind: Kind, request: SendRequest, *, someone_left: bool = False, unsigned: bool = False
) -> Effect:
    unsent = handoff.state in UNSENT and not handoff.in_flight
    if unsent and kind in SESSION_CHANGED:
        return "redraft" if handoff.shown and not handoff.is_round else "supersede"
    if request.way == "direct":  # its own mistake ends nothing
        return "answer" if handoff.shown or not unsent else "wait"
    if unsigned:
        return "drop" if handoff.follow_up else "wait"
    if kind is Kind.NOT_CONFIRMED and unsent and handoff.state is State.QUEUED and not handoff.is_part:
        return "unconfirm"
    if (
        kind is Kind.AUTHORIZATION_MISSING
        and handoff.follow_up
        and (someone_left or handoff.follow_up.needs_unattended)
    ):
        return "drop"
    may_yet_be_covered = handoff.state is not State.QUEUED and not handoff.is_label_made
    return _ENDS.get(kind, "wait") if unsent and not may_yet_be_covered else "wait"


def try_again_in(decision: Decision, reason: Reason) -> float | None:
    """Seconds, where no event will tell that the reason has passed."""
    if reason.kind is Kind.GH_ERROR:
        return 1
    age = decision.candidate.age if decision.candidate else MINIMUM_AGE
    return MINIMUM_AGE - age + SOON if age < MINIMUM_AGE else None
