"""The acts with which an owner can settle each kind of request."""

from bot.domain.errors import WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.domain.owner_requests import OwnerRequest, RequestKind

# Each is a command, but for "sign", which takes a passkey.
_ACTS = {
    RequestKind.QUESTION: ["reply", "cancel"],
    RequestKind.PERMISSION: ["allow", "deny"],
    RequestKind.CONFIRM: ["confirm", "cancel"],
    RequestKind.SIGN: ["sign", "cancel"],
    RequestKind.WRITE: ["confirm", "cancel"],
}
_ENDED_BY_A_REPLY = (
    WaitKind.CONTEXT_FULL,
    WaitKind.MODEL_FAULT,
    WaitKind.NO_PROGRESS,
    WaitKind.NO_REPORT,
    WaitKind.OVER_TIME,
    WaitKind.WORKER_UNAVAILABLE,
)


def acts_for(request: OwnerRequest, handoff: Handoff | None) -> list[str]:
    """List the acts that deal with a request, the likeliest first. For a review or a stall, its handoff decides."""
    if request.kind in _ACTS:
        return _ACTS[request.kind]
    if not handoff:
        return ["pause"] if request.reason.kind is WaitKind.PAUSED else []
    if handoff.state is State.COMPLETED:
        return [] if any(pull.is_open for pull in handoff.work.pulls) else ["verify"]
    if not handoff.live:
        return ["retry", "cancel"]
    listens = request.reason.kind in _ENDED_BY_A_REPLY and handoff.state not in UNSENT
    return ["reply", "cancel"] if listens else ["cancel"]
