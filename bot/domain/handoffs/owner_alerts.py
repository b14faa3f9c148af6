"""When the owner has to act."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import unattended
from bot.domain.handoffs.handoff import Handoff, Phase
from bot.domain.handoffs.lifecycle import ENDED, UNSENT, State

PATIENCE = 3600  # seconds that anything but the queue may hold a handoff up before the owner is called
KEY_PREFIX = "call:"

_AT_ONCE = frozenset(
    {
        Kind.AGENT_BLOCKED,
        Kind.AGENT_PROMPT_STALLED,
        Kind.AUDIT_CORRUPT,
        Kind.BOUNDARY_VIOLATION,
        Kind.CHECKS_FAILING,
        Kind.DUPLICATE,
        Kind.MERGE_CONFLICT,
        Kind.NEEDS_MERGE,
        Kind.PERMISSION_REQUEST,
        Kind.NO_REPORT,
        Kind.QUESTION,
        Kind.REVIEW_FAILED,
        Kind.UNKNOWN_DELIVERY,
        Kind.UNVERIFIED,
    }
)
_STOPS_THE_CLOCK = _AT_ONCE | {Kind.WORKER_UNAVAILABLE, Kind.UNOBSERVED, Kind.PAUSED}
_NO_CALL_FOR_TIME = (
    Kind.AGENT_BUSY,
    Kind.CONDITION_MET,
    Kind.DRY_RUN,
    Kind.ITEM_BUSY,  # the other handoff calls, if it needs to
    Kind.NOT_CONFIRMED,  # the draft has had its own comment
    Kind.PAUSED,  # the owner asked for it, or has been told once for the whole pool
    Kind.WORKER_UNAVAILABLE,  # unsent work goes when the limit resets
)


@dataclass(frozen=True)
class OwnerAlert:
    handoff: Handoff
    reason: Reason

    @property
    def holds_work(self) -> bool:
        """Whether work waits on the owner's act, which a hold label then shows."""
        return self.reason.kind not in (Kind.NEEDS_MERGE, Kind.UNVERIFIED)

    @property
    def key(self) -> str:
        """The owner is told once for each."""
        handoff = self.handoff
        turns = len(handoff.written) - handoff.messages.typed("commit")  # which changes nothing that the owner is asked
        key = f"{KEY_PREFIX}{handoff.id}:{self.reason.kind}:{turns}:{len(handoff.messages.questions)}"
        return ":".join([key, *(request.id for request in handoff.messages.open_requests[:1])])


def open_alerts(handoffs: Sequence[Handoff], *, item_is_open: bool = True) -> list[OwnerAlert]:
    """The alerts that stand on one task, given all its handoffs, oldest first. A closed task cannot be retried."""
    newest = max((handoff.created_at for handoff in handoffs if handoff.shown and not handoff.is_part), default=0)
    current = (handoff for handoff in handoffs if handoff.live or (item_is_open and handoff.created_at >= newest))
    return [OwnerAlert(handoff, handoff.reason) for handoff in current if handoff.reason and needs_owner(handoff)]


def needs_owner(handoff: Handoff) -> bool:
    if not handoff.reason or not handoff.shown or (handoff.wait.dismissed and not handoff.live):
        return False
    if unattended.needs_no_owner(handoff):
        return False
    if handoff.state in ENDED:
        stale = handoff.state is State.SUPERSEDED and handoff.waits_on(Kind.APPROVAL_STALE)
        gave_out = handoff.state in (State.REJECTED, State.FAILED, State.EXPIRED) and not handoff.is_part
        return stale or gave_out
    limited = handoff.waits_on(Kind.WORKER_UNAVAILABLE) and handoff.state not in UNSENT
    packet_held = handoff.waits_on(Kind.ON_HOLD) and bool(handoff.brief.packet and handoff.brief.packet.hold)
    lost_authority = handoff.waits_on(Kind.AUTHORIZATION_MISSING) and handoff.state not in UNSENT
    overdue = handoff.wait.overdue and not handoff.waits_on(*_NO_CALL_FOR_TIME)
    return handoff.reason.kind in _AT_ONCE or lost_authority or limited or packet_held or overdue


def awaits_verification(handoff: Handoff) -> bool:
    """Nothing but an owner's word is missing: no check is running, and no agent is its verifier."""
    is_done = handoff.state is State.COMPLETED and not handoff.is_part and not handoff.brief.verifier
    return is_done and not any(pull.is_open for pull in handoff.work.pulls)


def phase(handoff: Handoff) -> Phase | None:
    if not handoff.live or not handoff.shown:
        return None
    if needs_owner(handoff) or awaits_verification(handoff) or handoff.waits_on(Kind.NOT_CONFIRMED):
        return "waited"
    return "queued" if handoff.state in UNSENT or handoff.follow_up else "worked"


def whom_to_mention(last: str | None, known_as: Sequence[str], lists: Sequence[Sequence[str]]) -> str | None:
    """The last approver to act, unless one of the policy's `lists` has dropped them: then one whom all admit.

    `known_as` are the logins under which the policy has pinned that approver. A team or a role may hold anyone.
    """

    def is_admitted(*names: str) -> bool:
        return all(any(":" in entry or entry in names for entry in entries) for entries in lists)

    if last and is_admitted(last.lower(), *known_as):
        return last
    return next((entry for entries in lists for entry in entries if ":" not in entry and is_admitted(entry)), None)


def clock_stops(handoff: Handoff) -> bool:
    """An agent's time does not run while it is blocked, limited, unobserved or waiting for the owner."""
    is_kept_waiting = handoff.waits_on(*_STOPS_THE_CLOCK) or handoff.follow_up is not None or handoff.parked
    return handoff.state not in UNSENT and is_kept_waiting


def expiry(handoff: Handoff) -> Reason:
    """Why it expires now."""
    if handoff.state is State.ACCEPTED:
        message = f"The lease of `{handoff.agent}` lapsed with no sign of work."
    elif handoff.state in UNSENT:
        message = f"It waited too long, and was never sent. {handoff.reason.message if handoff.reason else ''}".strip()
    else:
        message = "It was not accepted in time."
    return Reason(Kind.EXPIRED, message, f"Start again with `/handoff retry {handoff.id}`.")


def due_at(handoff: Handoff) -> float | None:
    """When time alone next changes something."""
    times = [handoff.clock.deadline] if handoff.clock.deadline else []
    is_told = handoff.wait.overdue or needs_owner(handoff)
    if handoff.live and handoff.shown and handoff.reason and not is_told and not handoff.waits_on(*_NO_CALL_FOR_TIME):
        times.append(handoff.wait.since + PATIENCE)
    return min(times, default=None)
