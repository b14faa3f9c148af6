"""The one path to a pane. An attempt is on disk before the first key, and its outcome after."""

import secrets
from dataclasses import dataclass
from typing import Any

import structlog

from bot.domain.agents import Delivery, Mark, Receipt, Session, Sighting
from bot.domain.authorization import agent_checks
from bot.domain.authorization.gate import Facts
from bot.domain.briefs import pane_text
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.handoffs import waiting
from bot.domain.handoffs.handoff import Approval, Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.handoffs.messages import REWORK, Attempt
from bot.domain.operations import results
from bot.domain.roles import SERVICE, Signature
from bot.domain.values import iso, sha256
from bot.flows.agents.kinds import Agent
from bot.flows.documents import attachments
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

log = structlog.get_logger()
DOUBTS = (Kind.UNKNOWN_DELIVERY, Kind.AGENT_PROMPT_STALLED)


@dataclass(frozen=True)
class Sending:
    """A message whose attempt is stored, and which is yet to be handed to its agent."""

    before: Handoff
    attempt: Attempt
    agent: Agent
    sighting: Sighting
    text: str


def pane_lease(session: Session) -> str:
    """Name the lease that whoever types into a session's pane must hold."""
    return f"pane:{session.pane_key}"


def begin(
    service: Service, tx: Transaction, facts: Facts, agent: Agent, sighting: Sighting, mark: Mark
) -> Sending | None:
    """Bind the handoff to the agent, and store the attempt. A loop as a whole is only bound: its rounds are typed."""
    handoff = facts.handoff
    before = facts.handoff.clone()
    by = facts.request.by
    name = agent.name
    handoff.approval = handoff.approval if facts.follow_up else facts.approval
    handoff.target.agent, handoff.target.session, handoff.shown = name, sighting.session, True
    handoff.at_gate.refusal = handoff.look = None
    handoff.stack = facts.stack
    if handoff.window and handoff.window.agent == name:
        handoff.window.starts = 0
    else:
        handoff.window = None  # a pool could not start it, and another agent has it now
        handoff.pictures = handoff.pictures if handoff.is_round else []
    assert handoff.approval
    if not before.shown:
        attachments.publish_packets(service, tx, handoff)
    if handoff.state is State.DRAFTED:
        transitions.take(service, tx, handoff, "queue", by)
    if handoff.is_loop:
        if not agent.can_reset(sighting):
            raise invalid(
                f"`{name}` cannot be given a fresh context, which a loop needs.", "Set `reset` for its harness."
            )
        transitions.take(service, tx, handoff, "start_loop", authorized_by=authorized_by(handoff.approval, tx.now))
        tx.jobs.add(Job("item", handoff.task))
        return None
    repeats = handoff.last_attempt if facts.request.resend else None
    if repeats:
        repeats.settled = True
    attempt = Attempt(
        audit_id=secrets.token_hex(10),
        message_id=facts.message_id,
        at=tx.now,
        session=sighting.session,
        replica=service.store.backend.replica,
        mark=mark,
        state_change_seq=sighting.state_change_seq,
    )
    tx.handoffs.add_attempt(handoff, attempt)
    if facts.follow_up and facts.follow_up.kind == "reply":  # what is there already is not its answer
        handoff.work.reworked_heads += [pull.head for pull in handoff.work.pulls if not pull.is_draft]
    if handoff.turn_time.is_over or (facts.follow_up and facts.follow_up.kind in REWORK):
        handoff.turn_time.begin_anew(tx.now)
    handoff.messages.restored = None
    text = handoff.message(attempt.message_id)
    follow_up = facts.follow_up and facts.follow_up.model_dump(include={"id", "kind", "by"})
    fields = _audit_fields(service, handoff, attempt)
    tx.audit.append(
        "attempt",
        actor=by,
        follow_up=follow_up,
        resend_of=repeats and repeats.audit_id,
        text=text,
        title=handoff.brief.headline,
        **fields,
    )
    transitions.save(service, tx, handoff)
    return Sending(before, attempt, agent, sighting, text)


def finish(service: Service, sending: Sending) -> tuple[Handoff, Attempt]:
    """Hand the message to its agent, and store the outcome."""
    session = sending.sighting.session
    if not session.has_pane or service.store.leases.stands(pane_lease(session)):
        delivery = sending.agent.send(sending.sighting, sending.text, sending.attempt.mark)
    else:
        delivery = Delivery(outcome="unknown_delivery", detail="the pane's lease lapsed")
    log.info("attempt", handoff_id=sending.before.id, audit_id=sending.attempt.audit_id, outcome=delivery.outcome)
    with service.store.write() as tx:
        handoff = tx.handoffs.get(sending.before.id)
        attempt = handoff.attempt(sending.attempt.audit_id)
        assert attempt
        if attempt.outcome is None:
            conclude(service, tx, handoff, attempt, delivery, sending.before)
    return handoff, attempt


def conclude(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    attempt: Attempt,
    delivery: Delivery,
    before: Handoff | None = None,
) -> None:
    """Record an attempt's outcome, and move the handoff on. If nothing was written, undo what `begin` did."""
    if attempt.receipt:  # the agent has called about it already
        delivery = Delivery(outcome="delivered", receipt=attempt.receipt)
    attempt.outcome, attempt.receipt, attempt.detail = delivery.outcome, delivery.receipt, delivery.detail
    attempt.settled = attempt.settled or delivery.outcome not in DOUBTS
    attempt.turn_observed = delivery.receipt == "state"
    attempt.turn_ended_at = None if attempt.session.has_pane else tx.now
    tx.audit.append("outcome", actor=SERVICE, **_audit_fields(service, handoff, attempt), **delivery.model_dump())
    if not attempt.may_have_written:
        return _undo_attempt(service, tx, handoff, attempt, delivery, before)
    for message in handoff.messages.follow_ups:  # one may have come before the brief went
        message.text = pane_text.fill(message.text, handoff.id, handoff.agent_name)
        if message.id == attempt.message_id:
            message.pending = False
    doubt = waiting.doubt_about(handoff, attempt) if not attempt.settled else None
    if handoff.state in (State.QUEUED, State.UNCERTAIN):
        transitions.take(service, tx, handoff, "doubt" if doubt else "deliver", reason=doubt)
    else:
        transitions.restart_countdown(service, tx, handoff)  # or it could run out before the new turn is seen
        transitions.save(service, tx, handoff)
    if not handoff.live:  # it was cancelled while it was being typed
        tx.jobs.add(Job("stop", handoff.task))
    if (doubt and (handoff.is_round or handoff.window)) or handoff.follow_up:
        tx.jobs.add(Job("item", handoff.task))
    return None


def _undo_attempt(
    service: Service, tx: Transaction, handoff: Handoff, attempt: Attempt, delivery: Delivery, before: Handoff | None
) -> None:
    """Put a handoff back as it was, since nothing was written: free to go to another agent, or a draft again."""
    transitions.reopen_for_unheard(service, tx, handoff)  # it may have been completed meanwhile, without this message
    if before and handoff.state is State.QUEUED:
        handoff.target.agent, handoff.target.session = before.agent, before.session
        handoff.approval, handoff.shown, handoff.stack = before.approval, before.shown, before.stack
        if before.state is State.DRAFTED:
            transitions.take(service, tx, handoff, "unqueue")
    elif handoff.state is State.QUEUED and not handoff.window and not handoff.is_round:
        handoff.target.agent, handoff.target.session = handoff.draft.agent, handoff.draft.target
    if before and handoff.state in WITH_AGENT:
        for old, new in zip(before.messages.attempts, handoff.messages.attempts, strict=False):
            new.settled = old.settled or bool(new.receipt)
    if before:
        handoff.look, handoff.messages.restored = before.look, before.messages.restored
    if handoff.next_message_id and not handoff.unsettled:
        detail = f" ({delivery.detail})" if delivery.detail else ""
        message = f"At the last look the agent was not ready{detail}. Nothing was typed."
        transitions.note_refusal(handoff, Reason(Kind(delivery.outcome), message, "Bring it back to an empty prompt."))
        tx.jobs.add(Job("item", handoff.task, delay=min(len(handoff.messages.attempts) ** 2, 600)))
    transitions.save(service, tx, handoff)


def receive(service: Service, tx: Transaction, handoff: Handoff, attempt: Attempt, receipt: Receipt) -> None:
    """Record a receipt that came by itself, or late. A queued or uncertain handoff then counts as delivered."""
    attempt.receipt, attempt.settled = receipt, True
    if attempt.outcome:
        transitions.record(tx, handoff, "receipt", SERVICE, attempt=attempt.audit_id, receipt=receipt)
    if handoff.state in (State.QUEUED, State.UNCERTAIN):
        transitions.take(service, tx, handoff, "deliver")
    if attempt.outcome:
        tx.jobs.add(Job("item", handoff.task))


def reset(service: Service, handoff: Handoff, name: str, sighting: Sighting) -> None:
    """Give the agent a fresh context. Its other handoffs follow it into the new session."""
    if not service.machines.can_reset(sighting):
        raise invalid(f"`{name}` cannot be given a fresh context.", "Set `reset` for its harness, or turn `fresh` off.")
    with service.store.write() as tx:
        transitions.record(tx, handoff, "reset", SERVICE, stage="attempt", target=sighting.session.address)
    try:
        session = service.machines.reset(sighting).session
    except Refusal as refusal:
        with service.store.write() as tx:
            transitions.record(tx, handoff, "reset", SERVICE, stage="outcome", outcome_kind=refusal.kind)
        raise
    with service.store.write() as tx:
        transitions.record(tx, handoff, "reset", SERVICE, stage="outcome", session_id=session.session_id)
        for other in tx.handoffs.live_of_agent(name):
            if other.session and not agent_checks.session_change(other.session, sighting.session):
                other.target.session = session
                tx.handoffs.save(other)


def _audit_fields(service: Service, handoff: Handoff, attempt: Attempt) -> dict[str, Any]:
    assert handoff.approval
    return {
        "audit_id": attempt.audit_id,
        "handoff_id": handoff.id,
        "message_id": attempt.message_id,
        "item": handoff.task,
        "agent": handoff.agent,
        **attempt.session.as_json(),
        "allowed_actions": handoff.brief.allowed_actions,
        "authorized_by": authorized_by(handoff.approval, attempt.at, _find_signature(handoff, attempt)),
        "text_hash": sha256(handoff.message(attempt.message_id)),
        "policy_hash": service.written_policy.digest,
    }


def _find_signature(handoff: Handoff, attempt: Attempt) -> Signature | None:
    own = (each.signature for each in handoff.messages.follow_ups if each.id == attempt.message_id)
    return next(own, None) or handoff.signature


def authorized_by(
    approval: Approval, verified_at: float | None, signature: Signature | None = None
) -> results.Authority:
    """Describe the authority for a message, as the audit log and the API show it."""
    found: results.Authority = {
        "issue_url": approval.url,
        "label": approval.label,
        "verified": verified_at is not None,
        "verified_at": iso(verified_at) if verified_at else None,
        "labeled_by": approval.labeled_by.login,
        "labeled_by_id": approval.labeled_by.id,
        "labeled_at": iso(approval.labeled_at),
        "event_id": approval.event_id,
        "covered_by": approval.covered_by,
        "confirmed_by": approval.confirmed_by,
        "approver_by": approval.basis,
    }
    if signature:
        return {**found, "covered_by": "passkey", "signed_by": signature.login, "signature": signature.audit_id}
    return found
