"""The steps that an agent takes on its handoff, and `cancel`."""

from collections.abc import Iterator
from contextlib import contextmanager

from bot.domain.briefs.brief import clean
from bot.domain.errors import EndKind, Kind, Reason, Refusal, invalid
from bot.domain.handoffs import lifecycle, questions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, State, StepName
from bot.domain.handoffs.work import Evidence, Note
from bot.domain.operations import steps
from bot.domain.roles import Caller
from bot.flows.agents import artifacts
from bot.flows.handoffs import transitions
from bot.flows.sending import delivery, inbox_agents
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def load(tx: Transaction, caller: Caller, handoff_id: str) -> Handoff:
    """An agent sees only its own handoffs, and one that is meant for it only once that has passed the gate."""
    handoff = tx.handoffs.get(handoff_id)
    if caller.role == "agent" and not handoff.parties(caller):
        raise Refusal(
            Kind.FORBIDDEN, f"Handoff {handoff.id} has not been sent to you.", "`inbox` lists what waits for you."
        )
    return handoff


def require(handoff: Handoff, caller: Caller, step: StepName) -> None:
    """A call from the agent shows that the brief arrived, even before the send has recorded its outcome."""
    arriving = handoff.state is State.QUEUED and handoff.in_flight and "target" in handoff.parties(caller)
    try:
        lifecycle.require(handoff.id, State.SENT if arriving else handoff.state, step, handoff.parties(caller))
    except Refusal as refusal:
        if refusal.kind == Kind.INVALID_STATE and handoff.state in ENDED and handoff.reason:
            message = f"{refusal.reason.message} {handoff.reason.message}"
            raise Refusal(refusal.kind, message, refusal.reason.next_step, **refusal.details) from None
        raise


@contextmanager
def stepping(
    service: Service, caller: Caller, handoff_id: str, step: StepName
) -> Iterator[tuple[Transaction, Handoff]]:
    """Open a transaction on a handoff in which this caller may take that step."""
    with service.store.write() as tx:
        handoff = load(tx, caller, handoff_id)
        require(handoff, caller, step)
        note_call_as_receipt(service, tx, handoff, caller)
        if step in ("accept", "heartbeat") and handoff.last_attempt:
            handoff.last_attempt.is_silent = False
        yield tx, handoff


def note_call_as_receipt(service: Service, tx: Transaction, handoff: Handoff, caller: Caller) -> None:
    """Take an agent's call about its handoff as proof that the brief arrived."""
    attempt = handoff.unsettled
    if attempt and attempt.message_id == handoff.id and caller.agent == handoff.agent:
        delivery.receive(service, tx, handoff, attempt, "call")


def _note(tx: Transaction, handoff: Handoff, caller: Caller, kind: str, text: str) -> None:
    if text:
        tx.notes.add(None, handoff.id, Note(kind=kind, text=text, by=caller.name, at=tx.now))


def accept(service: Service, caller: Caller, given: steps.Accept) -> Handoff:
    """Record that the agent has taken the work on."""
    summary = clean("summary", given.summary)
    if given.override and not caller.is_owner:
        raise Refusal(Kind.FORBIDDEN, "Only an owner may override.", "Ask the owner, or reject the handoff.")
    inbox_agents.if_waiting(service, caller, given.id)
    with service.store.read() as tx:
        handoff = load(tx, caller, given.id)
    require(handoff, caller, "accept")
    changes = artifacts.differences(service, handoff.brief.artifacts)
    if changes and not given.override:
        next_step = f"Put them back, or reject it; or an owner runs `coordinator accept {handoff.id} --override`."
        raise Refusal(Kind.ARTIFACTS_CHANGED, f"Since the offer, {'; '.join(changes)}.", next_step, differences=changes)
    with stepping(service, caller, given.id, "accept") as (tx, handoff):
        handoff.messages.settle()
        _note(tx, handoff, caller, "accept", summary)
        transitions.take(service, tx, handoff, "accept", caller.name, summary=summary, override=changes)
    return handoff


def heartbeat(service: Service, caller: Caller, given: steps.Heartbeat) -> Handoff:
    """Record a sign of life, which renews the agent's lease."""
    summary = clean("summary", given.summary)
    with stepping(service, caller, given.id, "heartbeat") as (tx, handoff):
        _note(tx, handoff, caller, "progress", summary)
        transitions.take(service, tx, handoff, "heartbeat", caller.name, summary=summary)
    return handoff


def give_up(service: Service, caller: Caller, given: steps.Reject | steps.Fail) -> Handoff:
    """Record that the agent rejects the work, or has failed at it."""
    summary = clean("summary", given.summary)
    step: StepName = "reject" if isinstance(given, steps.Reject) else "fail"
    if step == "reject":
        inbox_agents.if_waiting(service, caller, given.id)
    with stepping(service, caller, given.id, step) as (tx, handoff):
        _note(tx, handoff, caller, step, summary)
        kind, words = (EndKind.REJECTED, "declined it") if step == "reject" else (EndKind.FAILED, "could not finish it")
        message = f"`{handoff.agent}` {words}."
        reason = Reason(kind, message, f"Use `/handoff retry {handoff.id}`, or change the item and label it again.")
        transitions.take(service, tx, handoff, step, caller.name, reason, summary=summary)
    return handoff


def complete(service: Service, caller: Caller, given: steps.Complete) -> Handoff:
    """Record that the work is done, with its evidence."""
    summary, source_refs = clean("summary", given.summary), artifacts.cleaned_refs(given.source_refs)
    with service.store.read() as tx:
        handoff = load(tx, caller, given.id)
    _completion_step(handoff, caller)
    if not source_refs and not given.artifacts:
        raise invalid(
            "Completion needs evidence.", "Give an --artifact, or a pull request, commit or link as --source-ref."
        )
    artifacts.require_within_reach(service, caller, given.artifacts)
    made = artifacts.fingerprints(service, artifacts.machine_of(service, caller), given.artifacts)
    with service.store.write() as tx:
        handoff = load(tx, caller, given.id)
        step = _completion_step(handoff, caller)
        earlier = handoff.work.evidence.source_refs if handoff.work.evidence and step == "amend" else ()
        handoff.work.evidence = Evidence(
            summary=summary, artifacts=made, source_refs=tuple(dict.fromkeys((*earlier, *source_refs))), reported=True
        )
        handoff.work.reported_at = tx.now
        handoff.messages.settle()
        take = transitions.take if caller.is_owner else transitions.take_report
        take(service, tx, handoff, step, caller.name, evidence=handoff.work.evidence.model_dump(mode="json"))
        tx.jobs.add(Job("item", handoff.task))
    return handoff


def _completion_step(handoff: Handoff, caller: Caller) -> StepName:
    """A report is welcome late, and after the agent's pull request has completed the handoff for it."""
    if not handoff.parties(caller).isdisjoint(("target", "owner")):
        if handoff.state in ENDED and handoff.awaits_evidence:
            return "evidence"
        if handoff.state is State.COMPLETED and handoff.work.evidence and not handoff.work.evidence.reported:
            return "amend"
    require(handoff, caller, "complete")
    return "complete"


def ask(service: Service, caller: Caller, given: steps.Ask) -> Handoff:
    """Put an agent's question to the owner. Several can be open at once."""
    if not (text := clean("text", given.text)):
        raise invalid("The question is empty.")
    with stepping(service, caller, given.id, "ask") as (tx, handoff):
        if any(question.text == text for question in handoff.open_questions):
            return handoff
        if len(handoff.questions) >= questions.MOST_QUESTIONS:
            message = f"A handoff may ask {questions.MOST_QUESTIONS} questions."
            raise invalid(message, "Fail it, and say what is unclear.")
        question = questions.new_question(handoff, text, tx.now)
        handoff.add_request(question)
        tx.jobs.add(Job("item", handoff.task))
        transitions.take(
            service, tx, handoff, "ask", caller.name, question.reason, summary=text, request_id=question.id
        )
    return handoff


def cancel(service: Service, caller: Caller, given: steps.Cancel) -> Handoff:
    """End a handoff at an owner's word, or dismiss the call about one that has ended."""
    summary = clean("summary", given.summary)
    with service.store.write() as tx:
        handoff = load(tx, caller, given.id)
        is_open = handoff.unsettled or (not handoff.dismissed and handoff.state is not State.VERIFIED)
        if caller.is_owner and handoff.state in ENDED and is_open:
            step: StepName = "dismiss"
            reason = None
        else:
            require(handoff, caller, "cancel")
            next_step = f"Stop work on it. An owner starts again with `/handoff retry {handoff.id}`, or a new label."
            step, reason = "cancel", Reason(EndKind.CANCELLED, f"`{caller.name}` cancelled it.", next_step)
        if caller.is_owner:
            for settled in (handoff, *handoff.parts_among(tx.handoffs.of_task(handoff.task))):
                _settle(service, tx, settled)
        _note(tx, handoff, caller, "cancel", summary)
        transitions.take(service, tx, handoff, step, caller.name, reason, summary=summary)
        tx.jobs.add(Job("item", handoff.task))
    return handoff


def _settle(service: Service, tx: Transaction, handoff: Handoff) -> None:
    handoff.dismissed = True
    handoff.messages.settle()
    transitions.save(service, tx, handoff)


def waive(service: Service, caller: Caller, given: steps.Waive) -> Handoff:
    """Let a handoff go ahead of the work that it depends on."""
    with stepping(service, caller, given.id, "waive") as (tx, handoff):
        handoff.waived_by = caller.name
        transitions.take(
            service, tx, handoff, "waive", caller.name, override=handoff.at_gate.blocked_by or handoff.brief.depends_on
        )
        tx.jobs.add(Job("item", handoff.task))
    return handoff
