"""What the gate's "no" does to a handoff: most make it wait, and a few end it."""

from typing import Literal

from bot.domain.agents import Sighting
from bot.domain.authorization import agent_checks
from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.domain.authorization.gate import Decision, Facts
from bot.domain.authorization.request import SendRequest
from bot.domain.errors import AnyKind, Kind, Reason, WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, UNSENT, State

# `answer` only tells whoever asked. `redraft` supersedes it with a draft for the agent's new session, `unconfirm` makes
# it a draft again, and `drop` gives up its next follow-up.
Effect = Literal["wait", "answer", "cancel", "supersede", "redraft", "unconfirm", "drop"]

SOON = 0.25  # seconds
_ENDS: dict[AnyKind, Effect] = {
    Kind.AUTHORIZATION_MISSING: "cancel",
    Kind.INVALID_INPUT: "cancel",
    Kind.AUTHOR_MERGE: "cancel",
    Kind.APPROVAL_STALE: "supersede",
}
SESSION_CHANGED = (Kind.AGENT_CHANGED, Kind.AGENT_RESTARTED)


def main_reason(handoff: Handoff, decision: Decision) -> Reason | None:
    """Choose the gate's reason to act on, which is usually the first.

    A changed session goes before a reason that only waits, so that a draft that can never be sent is not left to wait
    for a confirmation or a hold.
    """
    first, session = decision.reason, decision.failed("session")
    session_changed = session and session.kind in SESSION_CHANGED and handoff.state in UNSENT
    return session if first and first.kind not in _ENDS and session_changed else first


def effect(
    handoff: Handoff, kind: AnyKind, request: SendRequest, *, someone_left: bool = False, unsigned: bool = False
) -> Effect:
    """Decide what a refusal of this kind does to the handoff."""
    unsent = handoff.state in UNSENT and not handoff.in_flight
    if unsent and kind in SESSION_CHANGED:
        return "redraft" if handoff.shown and not handoff.is_round else "supersede"
    if request.way == "direct":  # its own mistake ends nothing
        return "answer" if handoff.shown or not unsent else "wait"
    if kind is Kind.APPROVAL_STALE and handoff.follow_up and handoff.follow_up.is_owners:
        return "drop"
    if unsigned:
        return "drop" if handoff.follow_up else "wait"
    if kind is Kind.NOT_CONFIRMED and unsent and handoff.state is State.QUEUED and not handoff.is_part:
        return "unconfirm"
    if kind is Kind.AUTHORIZATION_MISSING and handoff.follow_up and (someone_left or handoff.follow_up.needs_key):
        return "drop"
    may_yet_be_covered = handoff.state is not State.QUEUED and not handoff.is_label_made
    return _ENDS.get(kind, "wait") if unsent and not may_yet_be_covered else "wait"


def ends_by_itself(facts: Facts, decision: Decision, reason: Reason) -> bool:
    """Tell whether what the message waits for moves on with no owner, or has an owner request of its own."""
    candidate = decision.candidate
    seen = candidate.sighting if candidate and isinstance(candidate.sighting, Sighting) else None
    place = candidate.place if candidate else None
    match reason.kind:
        case WaitKind.PAUSED | Kind.NOT_CONFIRMED | Kind.DRY_RUN:
            return True
        case WaitKind.ITEM_BUSY:
            return any(other.state in UNFINISHED - {State.DRAFTED} for other in facts.siblings)
        case WaitKind.WORKER_UNAVAILABLE:
            return bool(seen.limited_until) if seen else bool(place and place.limited)
        case WaitKind.AGENT_BUSY if candidate:
            is_behind_others = bool(candidate.holding) or candidate.ahead
            lacks_room = place is not None and reason == agent_checks.room(place, starts=False)
            return is_behind_others or lacks_room or facts.handoff.is_at_work
    return False


def try_again_in(decision: Decision, reason: Reason) -> float | None:
    """Return the seconds until the gate is asked again, where no event will tell that the reason has passed."""
    if reason.kind is Kind.GH_ERROR:
        return 1
    age = decision.candidate.age if decision.candidate else MINIMUM_AGE
    return MINIMUM_AGE - age + SOON if age < MINIMUM_AGE else None
