"""A handoff's requests as they are shown, on GitHub and in every list alike."""

from bot.domain.errors import WaitKind
from bot.domain.handoffs import calls
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.store.database import Transaction


def is_current(tx: Transaction, request: OwnerRequest, handoff: Handoff) -> bool:
    """Tell whether an open request still needs anyone.

    One about a handoff that has ended does not once another has followed that, or its item is closed or unlabelled.
    """
    if handoff.live or request.act:
        return True
    record = tx.items.get(handoff.task)
    can_be_retried = record.is_open and (record.labelled or not handoff.is_label_made)
    return calls.is_current(handoff, tx.handoffs.of_task(handoff.task), can_be_retried=can_be_retried)


def with_text(tx: Transaction, request: OwnerRequest, handoff: Handoff) -> OwnerRequest:
    """Give a review or a stall with the words that explain it: what the agent said last, or what its packet says."""
    if request.kind not in (RequestKind.REVIEW, RequestKind.STALL):
        return request
    kind, text = request.reason.kind, ""
    if kind is WaitKind.ON_HOLD and handoff.brief.packet:
        text = handoff.brief.packet.hold or ""
    elif kind is WaitKind.NO_REPORT and handoff.last_attempt:
        text = handoff.last_attempt.last_words
    elif (kind is WaitKind.REVIEW_FAILED or not handoff.live) and (note := tx.notes.last_summary(handoff.id)):
        text = note.text
    elif handoff.state is State.COMPLETED and handoff.work.evidence:
        text = handoff.work.evidence.summary
    return request.model_copy(update={"text": text})
