"""One more message for the agent that has a handoff: an answer, rework, or fixed words about a stall."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.domain.agents import Sighting
from bot.domain.authorization import agent_checks, gate
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.authorization.request import SendRequest
from bot.domain.briefs import pane_text
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.evidence import authorship
from bot.domain.evidence.reviews import listed, quoted, standing
from bot.domain.handoffs import permissions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.domain.handoffs.messages import FollowUp, FollowUpKind
from bot.domain.items import PullRequest, Review
from bot.domain.operations import steps
from bot.domain.passkeys.acts import HeldAct
from bot.domain.roles import SERVICE, Caller
from bot.domain.values import canonical, sha256
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.passkeys import holding
from bot.flows.policy.approvers import Approvers
from bot.flows.sending.dispatch import item_lease
from bot.flows.sending.gate_inputs import facts_of, read_authority
from bot.flows.service import Service
from bot.flows.steps import agent_steps, evidence
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

_REWORK = "An approver asks for changes. Make them, and push to the same pull request:"


def reply(service: Service, caller: Caller, given: steps.Reply) -> Handoff:
    if not (text := clean("text", given.text)):
        raise invalid("The reply is empty.")
    with service.store.read() as tx:
        handoff = agent_steps.load(tx, caller, given.id)
    is_limited = handoff.state is State.QUEUED and handoff.waits_on(Kind.WORKER_UNAVAILABLE)
    if is_limited and text.casefold().strip(".!") == "continue":
        return _try_past_limit(service, caller, handoff.id)
    agent_steps.require(handoff, caller, "reply")
    _refuse_during_dialog(service, handoff)
    with agent_steps.stepping(service, caller, given.id, "reply") as (tx, handoff):
        if handoff.is_loop or (handoff.is_part and not handoff.live):
            raise invalid("It has no conversation to reply to.", "Reply to the handoff that is under way.")
        if not any(message.pending and message.source == sha256(text) for message in handoff.messages.follow_ups):
            _queue(service, tx, handoff, "reply", caller, "The owner replies:", text)
    return handoff


def _refuse_during_dialog(service: Service, handoff: Handoff) -> None:
    """A reply is typed as a new turn, so a "y" that was meant for a dialog would come later and mean something else."""
    if reason := handoff.messages.open_requests and permissions.reason_now(handoff):
        raise Refusal.of(replace(reason, message=f"{reason.message} A reply cannot answer that."))
    is_its_pane = handoff.holds_agent or (handoff.window and handoff.window.stage == "open")
    seen = lookup.look(service, handoff.agent or "") if is_its_pane else None
    if isinstance(seen, Sighting) and (reason := agent_checks.unfit_target(handoff.agent or "", seen)):
        raise Refusal.of(replace(reason, message=f"{reason.message} A reply cannot answer a dialog."))


def _try_past_limit(service: Service, caller: Caller, handoff_id: str) -> Handoff:
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff_id)
        handoff.target.past_limit = True
        transitions.take(service, tx, handoff, "continue", caller.name)
        tx.jobs.add(Job("item", handoff.task))
    return handoff


def revise(service: Service, caller: Caller, given: steps.Revise) -> Handoff:
    if caller.signature:  # its text holds the reviews as they were signed, and no others go with it
        with agent_steps.stepping(service, caller, given.id, "reply") as (tx, handoff):
            _queue(service, tx, handoff, "rework", caller, _REWORK, given.text, handoff.work.pulls)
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
        if not text and not quoted(reviews, pulls):
            raise invalid(
                "There are no new review comments and no failed checks to send back.",
                f"Say what to change: `revise {handoff.id} TEXT`.",
            )
        needs_passkey = holding.is_needed(service, handoff)
        with agent_steps.stepping(service, caller, handoff.id, "revise") as (tx, handoff):
            held = rework(service, tx, handoff, caller, reviews, pulls, text, needs_passkey=needs_passkey)
            if not held and (reason := gate.lacks_authority(facts_of(service, tx, handoff, external))):
                raise Refusal.of(reason)  # which takes the rework back
    if held:
        raise holding.waits(service, held)
    return handoff


def approvers_reviews(
    service: Service, snapshot: ItemSnapshot, handoff: Handoff, pulls: Sequence[PullRequest]
) -> Iterator[Review]:
    """Those not yet passed on, and made since the brief was sent or on the pull request that it goes on with."""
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
    *,
    needs_passkey: bool,
) -> HeldAct | None:
    """Gives the act that waits for a passkey, if it has to."""
    record = tx.items.get(handoff.task)
    record.handled |= {f"review:{review.id}" for review in reviews}
    tx.items.save(record)
    said = "\n\n".join(filter(None, [text, quoted(reviews, pulls)]))
    if needs_passkey:
        return holding.hold(service, tx, by.name, steps.Revise(id=handoff.id, text=said), handoff)
    _queue(service, tx, handoff, "rework", by, _REWORK, said, pulls)
    return None


def fix_checks(service: Service, tx: Transaction, handoff: Handoff, pull: PullRequest, *, needs_passkey: bool) -> None:
    """Whoever can push can name a check, so no passkey covers the names."""
    lead = f"These checks failed on {pull.url} at commit {pull.head}. Find out why, fix it, and push:"
    names = "Those that are red on the pull request." if needs_passkey else listed(pull.deciding_checks("failed"))
    _queue(service, tx, handoff, "ci", None, lead, names, [pull])


def fixed_words(
    service: Service, tx: Transaction, handoff: Handoff, kind: FollowUpKind, pulls: Sequence[PullRequest] = ()
) -> None:
    _queue(service, tx, handoff, kind, None, pane_text.FIXED_WORDS[kind], "", pulls)


def _queue(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    kind: FollowUpKind,
    caller: Caller | None,
    lead: str,
    said: str,
    pulls: Sequence[PullRequest] = (),
) -> None:
    messages, question = handoff.messages, None
    by, signature = (caller.name, caller.signature) if caller else (SERVICE, None)
    if caller:  # the owner's word answers what was asked, and takes the place of any prompt in fixed words
        question, messages.asking = messages.questions[-1] if messages.asking else None, False
        for message in messages.follow_ups:
            message.pending = message.pending and (not message.needs_unattended or message.kind == "conflict")
    follow_up_id = sha256(canonical([handoff.id, len(messages.follow_ups), kind, said]))[:16]
    about = pane_text.standing_alone(handoff.task, handoff.brief, [pull.url for pull in handoff.work.pulls], question)
    text = pane_text.follow_up(follow_up_id, handoff.id, about, lead, said)
    if handoff.written:  # or else its agent is named once the brief has gone to one
        text = pane_text.fill(text, handoff.id, handoff.agent_name)
    messages.follow_ups.append(
        FollowUp(id=follow_up_id, kind=kind, text=text, by=by, source=sha256(said), signature=signature)
    )
    handoff.work.reworked_heads += [pull.head for pull in pulls]
    if handoff.state not in UNSENT:
        needs_place = handoff.window and not handoff.takes_place
        queues = [handoff.agent, handoff.window.pool if handoff.window and needs_place else None]
        handoff.target.waiting_for = list(filter(None, queues))  # at once, or the next brief could slip ahead
    if handoff.state not in UNSENT and not handoff.unsettled:
        handoff.wait.change(permissions.reason_now(handoff), tx.now)
    if handoff.state is State.COMPLETED:
        handoff.target.released = True  # its agent may be at other work, and is held again when the message goes
        transitions.take(service, tx, handoff, "revise", by, follow_up=follow_up_id, follow_up_kind=kind)
    else:
        step = "revise" if kind in ("rework", "ci", "conflict") else kind
        transitions.record(tx, handoff, step, by, follow_up=follow_up_id, follow_up_kind=kind)
        transitions.save(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
