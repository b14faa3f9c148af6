"""One more message for the agent that has a handoff: an answer, rework, or fixed words about a stall."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.domain.agents import Sighting
from bot.domain.authorization import agent_checks, gate
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.authorization.request import SendRequest
from bot.domain.briefs import pane_text
from bot.domain.briefs.brief import clean
from bot.domain.errors import Refusal, WaitKind, invalid
from bot.domain.evidence import authorship
from bot.domain.evidence.reviews import listed, quoted, standing
from bot.domain.handoffs import completed_work, questions, stacked_work, waiting
from bot.domain.handoffs.follow_up_text import new_follow_up
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.domain.handoffs.messages import REWORK, FollowUp, FollowUpKind
from bot.domain.items import PullRequest, Review
from bot.domain.operations import steps
from bot.domain.owner_requests import OwnerRequest
from bot.domain.roles import Caller
from bot.flows.agents import lookup
from bot.flows.handoffs import naming, transitions
from bot.flows.items import pull_comments, written
from bot.flows.items.pull_comments import PullComment
from bot.flows.passkeys import unsigned_acts
from bot.flows.policy.approvers import Approvers
from bot.flows.sending.dispatch import item_lease
from bot.flows.sending.gate_inputs import facts_of, read_authority
from bot.flows.service import Service
from bot.flows.steps import agent_steps, evidence
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def reply(service: Service, caller: Caller, given: steps.Reply) -> Handoff:
    """Queue an owner's words for an agent. If `given` names a question, they are the answer to that and no other."""
    if not (text := clean("text", given.text)):
        raise invalid("The reply is empty.")
    with service.store.read() as tx:
        handoff, question = naming.with_request(tx, given.id)
    awaits_a_go_ahead = waiting.is_queued_at_a_limit(handoff) or stacked_work.awaits_release(handoff)
    if awaits_a_go_ahead and not question and text.casefold().strip(".!") == "continue":
        return _let_go_on(service, caller, handoff.id)
    if not question:
        agent_steps.require(handoff, caller, "reply")
        _refuse_during_dialog(service, handoff)
    with service.store.write() as tx:
        handoff, question = naming.with_request(tx, given.id)
        if any(
            message.said == text and message.answers == (question and question.id)
            for message in _pending_follow_ups(handoff)
        ):
            return handoff
        if question:
            questions.require_answerable(handoff, question, is_correction=bool(caller.sources))
        else:
            agent_steps.require(handoff, caller, "reply")
        if handoff.is_loop or (handoff.is_part and not handoff.live):
            raise invalid("It has no conversation to reply to.", "Reply to the handoff that is under way.")
        if question and question.is_open:
            question.resolve("granted", tx.now, caller.name)
        _queue_follow_up(service, tx, handoff, new_follow_up(handoff, "reply", text, question), caller)
    return handoff


def _pending_follow_ups(handoff: Handoff) -> list[FollowUp]:
    return [message for message in handoff.messages.follow_ups if message.pending]


def _refuse_during_dialog(service: Service, handoff: Handoff) -> None:
    """Refuse a reply that may be meant for a dialog. It would be typed as a new turn, and mean something else then."""
    for request in handoff.open_permission_requests:
        raise Refusal.of(replace(request.reason, message=f"{request.reason.message} A reply cannot answer that."))
    is_its_pane = handoff.holds_agent or (handoff.window and handoff.window.stage == "open")
    seen = lookup.agent_of(service, handoff).look() if is_its_pane else None
    if isinstance(seen, Sighting) and (reason := agent_checks.unfit_target(handoff.agent or "", seen)):
        raise Refusal.of(replace(reason, message=f"{reason.message} A reply cannot answer a dialog."))


def _let_go_on(service: Service, caller: Caller, handoff_id: str) -> Handoff:
    """Let a brief past a usage limit, or stacked work past the loss of its base. The word itself goes to no agent."""
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff_id)
        if handoff.stack and stacked_work.awaits_release(handoff):
            handoff.stack.is_released = True
        else:
            handoff.target.past_limit = True
        transitions.take(service, tx, handoff, "continue", caller.name)
        tx.jobs.add(Job("item", handoff.task))
    return handoff


def revise(service: Service, caller: Caller, given: steps.Revise) -> Handoff:
    """Send work back with the owner's words, approvers' new reviews and comments, and the failed checks."""
    if caller.signature:  # its text holds the reviews as they were signed, and no others go with it
        with agent_steps.stepping(service, caller, given.id, "reply") as (tx, handoff):
            _queue_follow_up(
                service, tx, handoff, new_follow_up(handoff, "rework", given.text, pulls=handoff.work.pulls), caller
            )
        return handoff
    text = clean("text", given.text)
    with service.store.read() as tx:
        handoff = tx.handoffs.get(given.id)
        siblings = tx.handoffs.of_task(handoff.task)
    agent_steps.require(handoff, caller, "revise")
    if handoff.is_part or handoff.is_loop:
        raise invalid("A loop, a round or a review is not sent back.", "Label the item again for a new one.")
    with item_lease(service, handoff.task):
        external = read_authority(service, handoff, SendRequest(by=caller.name))
        snapshot = external.task
        pulls = evidence.examine(service, handoff, snapshot.item, siblings).pulls
        unsent = approvers_reviews(service, snapshot, handoff, pulls)
        reviews = [review for review in unsent if review.author and caller.login in (None, review.author.login)]
        comments = pull_comments.read_unsent(service, snapshot, handoff, pulls, caller.login)
        if not text and handoff.waits_on(WaitKind.MERGE_CONFLICT):
            text = pane_text.FIXED_WORDS["conflict"]
        if not text and not comments and not quoted(reviews, pulls):
            raise invalid(
                "There are no new comments on its pull request and no failed checks to send back.",
                f"Say what to change: `revise {handoff.id} TEXT`.",
            )
        needs_passkey = unsigned_acts.is_needed(service, handoff)
        with agent_steps.stepping(service, caller, handoff.id, "revise") as (tx, handoff):
            held = rework(service, tx, handoff, caller, reviews, pulls, text, comments, needs_passkey=needs_passkey)
            if not held and (reason := gate.lacks_authority(facts_of(service, tx, handoff, external))):
                raise Refusal.of(reason)  # which takes the rework back
    if held and held.act:
        raise unsigned_acts.waits(service, held, is_unread=held.act.fields["text"] != clean("text", given.text))
    return handoff


def approvers_reviews(
    service: Service, snapshot: ItemSnapshot, handoff: Handoff, pulls: Sequence[PullRequest]
) -> Iterator[Review]:
    """Yield the approvers' reviews that have not been passed on yet.

    Those count that were made since the brief was sent, or on the pull request that it goes on with.
    """
    if not handoff.approval or not handoff.written:
        return
    approvers = Approvers(service, snapshot.repo)
    for pull in pulls:
        earlier = handoff.brief.continues if authorship.is_continued(handoff, pull) else None
        for review in standing(pull):
            if f"review:{review.id}" in snapshot.record.handled or (earlier and review.id in earlier.reviews):
                continue
            basis = approvers.basis(handoff.approval.label, review.author)
            if basis and review.at >= int(max(basis.since, 0 if earlier else handoff.written[0].at)):
                yield review


def rework(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    by: Caller,
    reviews: Sequence[Review],
    pulls: Sequence[PullRequest],
    text: str = "",
    comments: Sequence[PullComment] = (),
    *,
    needs_passkey: bool,
) -> OwnerRequest | None:
    """Queue reviews and comments as rework. If that needs a passkey it is kept, and the request to sign it is given."""
    record = tx.items.get(handoff.task)
    record.handled |= {f"review:{review.id}" for review in reviews} | {comment.key for comment in comments}
    tx.items.save(record)
    said = "\n\n".join(filter(None, [text, quoted(reviews, pulls, comments=[each.text for each in comments])]))
    sources = (written.of_review(pull, review) for pull in pulls for review in reviews if review in pull.reviews)
    by = replace(by, sources=(*by.sources, *sources, *(comment.source for comment in comments)))
    if needs_passkey:
        return unsigned_acts.keep(service, tx, by, steps.Revise(id=handoff.id, text=said), handoff)
    _queue_follow_up(service, tx, handoff, new_follow_up(handoff, "rework", said, pulls=pulls), by)
    return None


def fix_checks(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Send the failed checks back. Whoever can push can name a check, so no passkey covers their names."""
    pull = completed_work.failing_pull(handoff)
    outlook = handoff.work.outlook
    assert pull and outlook
    names = (
        "Those that are red on the pull request." if outlook.needs_passkey else listed(pull.deciding_checks("failed"))
    )
    _queue_follow_up(service, tx, handoff, new_follow_up(handoff, "ci", names, pulls=[pull]))


def queue_fixed_words(
    service: Service, tx: Transaction, handoff: Handoff, kind: FollowUpKind, pulls: Sequence[PullRequest] = ()
) -> None:
    """Queue one of the messages that the label covers under `unattended` or `stack`."""
    _queue_follow_up(service, tx, handoff, new_follow_up(handoff, kind, pulls=pulls))


def _queue_follow_up(
    service: Service, tx: Transaction, handoff: Handoff, message: FollowUp, by: Caller | None = None
) -> None:
    if by:
        message.by, message.signature, message.sources = by.name, by.signature, by.sources
        for earlier in handoff.messages.follow_ups:  # an owner's word takes the place of a prompt in fixed words
            earlier.pending = earlier.pending and (earlier.is_owners or earlier.kind in REWORK)
        if handoff.turn_time.is_over:
            handoff.turn_time.begin_anew(tx.now)
    handoff.messages.follow_ups.append(message)
    handoff.work.reworked_heads += message.heads
    details = {"follow_up": message.id, "follow_up_kind": message.kind}
    if handoff.state is State.COMPLETED:
        message.reopens = True
        handoff.free_agent()  # which may be at other work, and is held again when the message goes
    if handoff.state not in UNSENT:  # at once, or the next brief could slip ahead
        pool = handoff.window.pool if handoff.window and not handoff.takes_place else None
        handoff.target.waiting_for = list(filter(None, [handoff.agent, pool]))
    if message.reopens:
        transitions.take(service, tx, handoff, "revise", message.by, None, **details)
    else:
        answered = {"request_id": message.answers} if message.answers else {}
        step = "revise" if message.kind in REWORK else message.kind
        transitions.record(tx, handoff, step, message.by, **details, **answered)
        transitions.save(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
