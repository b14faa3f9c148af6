"""Closing what a handoff can no longer use. An owner whose words are not passed on is told so."""

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import questions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, UNFINISHED
from bot.domain.handoffs.messages import FollowUp
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.passkeys import acts
from bot.domain.posts import comments
from bot.domain.posts.write import own_comment
from bot.domain.roles import SERVICE, Written
from bot.store.database import Transaction

_OUTDATED = Reason(
    Kind.INVALID_STATE,
    "What it was written for has changed or is over, so it no longer waits for a passkey.",
    "Look at the status, and write it again if it still applies.",
)


def close(tx: Transaction, handoff: Handoff) -> None:
    """Let each request and follow-up lapse that its handoff's state has left behind.

    A handoff that has lost its session or its lease keeps its questions and their answers for the retry.
    """
    if not handoff.live or (handoff.window and not handoff.window.is_active):
        for request in handoff.open_permission_requests:
            request.resolve("lapsed", tx.now)
    if handoff.state not in UNFINISHED:
        for message in handoff.messages.follow_ups:
            message.pending = message.pending and message.is_owners
    if handoff.state not in UNFINISHED and not (handoff.state in ENDED and handoff.awaits_evidence):
        why = f"The handoff was {handoff.state} before its agent could be told."
        next_step = "Write it again" if handoff.live else f"Write it again after `/handoff retry {handoff.id}`"
        for message in handoff.messages.untyped():
            drop_follow_up(tx, handoff, message, Reason(Kind.INVALID_STATE, why, f"{next_step} if it still applies."))
        for question in handoff.open_questions:
            question.resolve("lapsed", tx.now)
    for request in handoff.requests_of(RequestKind.SIGN):
        if request.is_open and request.act and not acts.still_fits(request.act, handoff):
            drop_unsigned(tx, handoff, request, _OUTDATED)


def drop_follow_up(tx: Transaction, handoff: Handoff, message: FollowUp, why: Reason) -> None:
    """Give up a message that has not been typed. A question that it answered is open again."""
    message.pending, message.dropped = False, why
    for head in message.heads:
        handoff.work.reworked_heads.remove(head)
    _audit_drop(tx, handoff, why)
    if not message.is_owners:
        return
    _tell_author(tx, handoff, message.id, message.by, message.sources, why)
    question = handoff.request(message.answers)
    was_typed = any(each.answers == message.answers and not each.dropped for each in handoff.messages.follow_ups)
    if question and not was_typed and handoff.state in UNFINISHED:
        handoff.add_request(questions.new_question(handoff, question.text, tx.now, question.call))


def drop_unsigned(tx: Transaction, handoff: Handoff, request: OwnerRequest, why: Reason) -> None:
    """Give up an act that waits for a passkey."""
    assert request.act
    request.resolve("lapsed", tx.now)
    _audit_drop(tx, handoff, why)
    _tell_author(tx, handoff, f"{request.id}:{request.at}", request.act.by, request.act.sources, why)


def _audit_drop(tx: Transaction, handoff: Handoff, why: Reason) -> None:
    tx.audit.append(
        "refused", item=handoff.task, handoff_id=handoff.id, actor=SERVICE, kind=why.kind, message=why.message
    )


def _tell_author(
    tx: Transaction, handoff: Handoff, key: str, by: str, sources: tuple[Written, ...], why: Reason
) -> None:
    """Tell an owner, where they wrote them, that their words were not passed on.

    The words are not repeated, as they may have been deleted, or never been public.
    """
    item = sources[0].item if sources and not sources[0].is_review else handoff.task
    text = comments.not_passed_on(by, why, handoff)
    tx.writes.add_once(own_comment(f"dropped:{key}", item, text, handoff_id=handoff.id), tx.jobs)
