"""When a handoff needs its owner, and the request that then stands for that."""

from collections.abc import Sequence

from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.handoffs import completed_work, moves, waiting
from bot.domain.handoffs.clocks import Phase
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, UNSENT, State
from bot.domain.handoffs.messages import FollowUpKind
from bot.domain.owner_requests import OwnerRequest, RequestKind, request_id

KEY_PREFIX = "call:"

_ASKS_NOTHING_NEW: tuple[FollowUpKind, ...] = ("commit", "reopen")
_ASKS_FOR_REVIEW = (WaitKind.NEEDS_MERGE, Kind.UNVERIFIED)
_CALLS_AT_ONCE = frozenset(
    {
        Kind.AGENT_BLOCKED,
        Kind.AGENT_PROMPT_STALLED,
        Kind.AUDIT_CORRUPT,
        Kind.DUPLICATE,
        Kind.INVALID_POLICY,
        Kind.UNKNOWN_DELIVERY,
        WaitKind.BASE_CHANGED,
        WaitKind.BASE_LOST,
        WaitKind.BOUNDARY_VIOLATION,
        WaitKind.CHECKS_FAILING,
        WaitKind.CHECKS_STOPPED,
        WaitKind.MERGE_CONFLICT,
        WaitKind.MERGE_DROPPED,
        WaitKind.NO_REPORT,
        WaitKind.OVER_TIME,
        WaitKind.REVIEW_FAILED,
        *_ASKS_FOR_REVIEW,
    }
)
# A brief that has not been sent can still go to another agent, or be covered anew.
_CALLS_ONCE_SENT = (
    Kind.AUTHORIZATION_MISSING,
    WaitKind.CONTEXT_FULL,
    WaitKind.MODEL_FAULT,
    WaitKind.WORKER_UNAVAILABLE,
)


def update_request(handoff: Handoff, now: float) -> None:
    """Open, keep or close the request that follows from the handoff's facts. It has at most one such."""
    wanted, standing = _wanted_request(handoff, now), _derived_request(handoff)
    if standing and wanted and _identify_topic(standing) == _identify_topic(wanted):
        standing.reason = wanted.reason
        return
    if standing:
        standing.resolve("lapsed", now)
    if wanted:
        handoff.add_request(wanted)


def _derived_request(handoff: Handoff) -> OwnerRequest | None:
    asked = (RequestKind.QUESTION, RequestKind.PERMISSION)
    return next((each for each in handoff.open_requests if each.kind not in asked and not each.act), None)


def _identify_topic(request: OwnerRequest) -> object:
    return request.kind, request.reason.kind, request.call


def _wanted_request(handoff: Handoff, now: float) -> OwnerRequest | None:
    def request(kind: RequestKind, reason: Reason, call: str = "") -> OwnerRequest:
        new_id = request_id(handoff.id, kind, reason.kind, now)
        return OwnerRequest(id=new_id, kind=kind, reason=reason, at=now, call=call)

    if not handoff.shown:
        return None
    if reason := _reason_to_call(handoff):
        kind = RequestKind.REVIEW if reason.kind in _ASKS_FOR_REVIEW else RequestKind.STALL
        return request(kind, reason, _call_key(handoff, reason))
    if (reason := waiting.refusal(handoff)) and reason.kind is Kind.NOT_CONFIRMED:
        return request(RequestKind.SIGN if handoff.lacks_signature else RequestKind.CONFIRM, reason)
    if completed_work.awaits_verification(handoff):
        choice = f"`/handoff verify {handoff.id} all` or `/handoff revise {handoff.id} TEXT`"
        reason = Reason(Kind.UNVERIFIED, "It is completed, and not verified.", f"Check it, then use {choice}.")
        return request(RequestKind.REVIEW, reason)
    return None


def _reason_to_call(handoff: Handoff) -> Reason | None:
    if handoff.state in ENDED:
        is_stale = handoff.state is State.SUPERSEDED and handoff.waits_on(Kind.APPROVAL_STALE)
        gave_out = handoff.state in (State.REJECTED, State.FAILED, State.EXPIRED) and not handoff.is_part
        is_news = (is_stale or gave_out) and not handoff.dismissed and not moves.needs_no_owner(handoff)
        return handoff.ending if is_news else None
    reason = waiting.obstacle(handoff)
    if not reason or handoff.patience.is_spent:
        return reason
    packet_is_held = reason.kind is WaitKind.ON_HOLD and bool(handoff.brief.packet and handoff.brief.packet.hold)
    stops_sent_work = reason.kind in _CALLS_ONCE_SENT and handoff.state not in UNSENT
    is_urgent = reason.kind in _CALLS_AT_ONCE or packet_is_held or stops_sent_work
    return reason if is_urgent and not moves.needs_no_owner(handoff) else None


def _call_key(handoff: Handoff, reason: Reason) -> str:
    """Name the comment that calls about this. The owner is told once for each cause, message and question."""
    topic = f"{KEY_PREFIX}{handoff.id}:{reason.kind}"
    if reason.kind is WaitKind.BASE_LOST and handoff.stack:  # whatever its agent goes on to do meanwhile
        return f"{topic}:{handoff.stack.footing.state}:{handoff.stack.built_on[:12]}"
    if reason.kind is WaitKind.MERGE_DROPPED:
        return f"{topic}:{completed_work.dropped_out_at(handoff):.0f}"
    # None of these changes what is asked, unless it is the one that did not work.
    restacks = 0 if reason.kind is WaitKind.BASE_CHANGED else handoff.messages.count_typed("restack")
    turns = len(handoff.written) - sum(map(handoff.messages.count_typed, _ASKS_NOTHING_NEW)) - restacks
    return f"{topic}:{turns}:{len(handoff.questions)}"


def is_current(handoff: Handoff, of_its_task: Sequence[Handoff], *, can_be_retried: bool) -> bool:
    """Tell whether its requests still need anyone. Those of one that has ended do not, once another has followed it."""
    newest = max((each.created_at for each in of_its_task if each.shown and not each.is_part), default=0)
    return handoff.live or (can_be_retried and handoff.created_at >= newest)


def phase(handoff: Handoff) -> Phase | None:
    """Say what its time is spent on now."""
    if not handoff.live or not handoff.shown:
        return None
    if handoff.needs_owner:
        return "waited"
    return "queued" if handoff.next_message_id else "worked"


def whom_to_mention(last: str | None, known_as: Sequence[str], lists: Sequence[Sequence[str]]) -> str | None:
    """Give the last approver to act, unless one of the policy's `lists` has dropped them: then one whom all admit.

    `known_as` are the logins under which the policy has pinned that approver. A team or a role may hold anyone.
    """

    def is_admitted(*names: str) -> bool:
        return all(any(":" in entry or entry in names for entry in entries) for entries in lists)

    if last and is_admitted(last.lower(), *known_as):
        return last
    return next((entry for entries in lists for entry in entries if ":" not in entry and is_admitted(entry)), None)
