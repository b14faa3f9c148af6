"""The steps that an owner may take now: on one request, and on a handoff as a whole."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from bot.domain.agents import AgentState
from bot.domain.errors import Kind, WaitKind
from bot.domain.handoffs import completed_work, lifecycle, stacked_work, waiting
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, UNSENT
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.values import canonical, sha256

Choice = (
    Literal["answer", "allow", "deny", "deny_with_reason", "confirm", "sign", "discard", "resume"]  # on a request
    | Literal["continue", "move", "tell", "revise", "verify", "verify_anyway"]
    | Literal["resend", "waive", "retry", "dismiss", "cancel"]
)

_ENDED_BY_A_REPLY = (
    WaitKind.CONTEXT_FULL,
    WaitKind.MODEL_FAULT,
    WaitKind.NO_PROGRESS,
    WaitKind.NO_REPORT,
    WaitKind.OVER_TIME,
    WaitKind.WORKER_UNAVAILABLE,
)


class Offer(NamedTuple):
    """A step that an owner may take, with the act that takes it. `sign` is no act, as it takes a passkey."""

    choice: Choice
    command: str
    fields: dict[str, object]  # all but the owner's own words


def offers_for(request: OwnerRequest | None, handoff: Handoff | None, *, can_be_retried: bool = True) -> list[Offer]:
    """List the steps that settle a request, and then those on its handoff. The likeliest comes first."""
    offers = list(_offer_on_request(request)) if request else []
    if handoff and not (request and request.act):
        offers += _offer_on_handoff(handoff, can_be_retried=can_be_retried)
    return offers


def what_was_shown(handoff: Handoff) -> str:
    """Give a digest of the work as an owner judges it. A step that was offered for other work is not taken."""
    lacks_base = stacked_work.awaits_release(handoff)
    if handoff.state in UNFINISHED:  # a message would be taken for the answer, and "continue" for a release
        return "asking" if handoff.open_questions else "baseless" if lacks_base else "unfinished"
    pulls = [(pull.head, sorted(pull.deciding_checks("failed"))) for pull in handoff.work.pulls]
    return sha256(canonical([handoff.state, len(handoff.messages.follow_ups), pulls, lacks_base]))[:16]


def _offer_on_request(request: OwnerRequest) -> Iterator[Offer]:
    own: dict[str, object] = {"id": request.id}
    if request.kind is RequestKind.QUESTION:
        yield Offer("answer", "reply", own)
    elif request.kind is RequestKind.PERMISSION:
        yield from (Offer("allow", "allow", own), Offer("deny", "deny", own), Offer("deny_with_reason", "deny", own))
    elif request.kind is RequestKind.SIGN:
        yield Offer("sign", "sign", {})
    elif request.kind is RequestKind.WRITE:
        yield Offer("confirm", "confirm", own | {"target": request.item})
    elif request.reason.kind is WaitKind.PAUSED:
        yield Offer("resume", "pause", {"off": True})
    if request.act:
        yield Offer("discard", "cancel", own)


def _offer_on_handoff(handoff: Handoff, *, can_be_retried: bool) -> Iterator[Offer]:
    """Yield the life cycle's steps for an owner, without those that would be refused or would change nothing."""
    possible = lifecycle.possible(handoff.state, {"owner"})
    own: dict[str, object] = {"id": handoff.id}
    if "confirm" in possible and handoff.confirm_target and not handoff.lacks_signature:
        yield Offer("confirm", "confirm", own | {"target": handoff.confirm_target})
    if waiting.doubt(handoff) and (attempt := handoff.last_attempt):
        yield Offer("resend", "resend", {"id": attempt.audit_id})
    if "reply" in possible and stacked_work.awaits_release(handoff):
        yield Offer("move", "reply", own | {"text": "continue"})
    if "reply" in possible and _waits_for_a_word(handoff):
        yield Offer("continue", "reply", own | {"text": "continue"})
    if "reply" in possible and _listens(handoff):
        yield Offer("tell", "reply", own)
    if "verify" in possible and not handoff.is_part and not _awaits_a_merge(handoff):
        is_red = any(pull.outcome_of_checks not in ("passed", "none") for pull in handoff.work.pulls)
        override = is_red or stacked_work.trouble(handoff) is not None
        fields = own | {"accept_all_criteria": True, "override": override}
        yield Offer("verify_anyway" if override or completed_work.violation(handoff) else "verify", "verify", fields)
    if "revise" in possible and not handoff.is_part and not handoff.is_loop:
        yield Offer("revise", "revise", own)
    if "waive" in possible and handoff.at_gate.blocked_by and not handoff.waived_by:
        yield Offer("waive", "waive", own)
    needs_new_label = handoff.is_label_made and handoff.waits_on(Kind.APPROVAL_STALE)
    if "retry" in possible and can_be_retried and not handoff.is_round and not needs_new_label:
        yield Offer("retry", "retry", own)
    if "cancel" in possible and handoff.live:
        yield Offer("cancel", "cancel", own)
    elif not handoff.live and (handoff.unsettled or (handoff.needs_owner and not handoff.dismissed)):
        yield Offer("dismiss", "cancel", own)


def _listens(handoff: Handoff) -> bool:
    """Tell whether a message would reach its agent as a message, and not as the answer to a question or a dialog."""
    shows_dialog = handoff.look is not None and handoff.look.state is AgentState.BLOCKED
    return handoff.state in UNFINISHED and not (handoff.is_loop or handoff.is_asking or shows_dialog)


def _awaits_a_merge(handoff: Handoff) -> bool:
    return any(pull.is_open for pull in handoff.work.pulls) or bool(handoff.work.pulls and handoff.merge_after)


def _waits_for_a_word(handoff: Handoff) -> bool:
    if not _listens(handoff):
        return False
    if handoff.state in UNSENT:
        return waiting.is_queued_at_a_limit(handoff)
    return handoff.waits_on(*_ENDED_BY_A_REPLY) and not handoff.follow_up
