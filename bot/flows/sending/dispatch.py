"""Taking a message through the gate, and acting on the decision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from bot.domain.agents import Sighting
from bot.domain.authorization import agent_checks
from bot.domain.authorization.gate import Decision, Facts, gate
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State, StepName
from bot.domain.handoffs.messages import Attempt
from bot.domain.roles import SERVICE
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.sending import delivery, retries
from bot.flows.sending.gate_inputs import ExternalFacts, SendRequest, facts_of, read_external
from bot.flows.service import Service
from bot.store.backends.leases import Busy
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

SOON = 0.25  # seconds

# What ends a handoff that has not been sent. On all else it waits.
_ENDS: dict[Kind, StepName] = {
    Kind.AUTHORIZATION_MISSING: "cancel",
    Kind.INVALID_INPUT: "cancel",
    Kind.AUTHOR_MERGE: "cancel",
    Kind.APPROVAL_STALE: "supersede",
}
_SESSION_CHANGED = (Kind.AGENT_CHANGED, Kind.AGENT_RESTARTED)


@dataclass(frozen=True)
class Result:
    handoff: Handoff
    attempt: Attempt | None = None
    reason: Reason | None = None
    again: float | None = None  # seconds after which it should be tried again, where nothing else will prompt that


def item_lease(service: Service, ref: str) -> AbstractContextManager[None]:
    """One item's work is done in order, by one thread at a time."""
    return service.store.leases.hold(f"item:{ref}", wait=30)


def dispatch(
    service: Service, handoff: Handoff, order: SendRequest | None = None, reading: ItemSnapshot | None = None
) -> Result:
    """The caller holds the lease of the handoff's task."""
    external = read_external(service, handoff, order, reading)
    with service.store.write() as tx:
        facts, decision, stopped = _judge(service, tx, handoff.id, external, order)
    if stopped:
        return stopped
    assert decision.candidate and isinstance(decision.candidate.sighting, Sighting)
    name, sighting = decision.candidate.name, decision.candidate.sighting
    try:
        with service.store.leases.hold(delivery.pane_lease(sighting.session)):
            if _needs_reset(facts, external, sighting):
                delivery.reset(service, facts.handoff, name, sighting)
                with service.store.read() as tx:
                    handoff = tx.handoffs.get(handoff.id)
                external = read_external(service, handoff, order, None)
            return _send(service, handoff.id, external, order, name)
    except Busy as busy:
        return Result(facts.handoff, reason=busy.reason, again=SOON)
    except Refusal as refusal:
        if refusal.kind in (Kind.AUDIT_FAILED, Kind.GH_ERROR, Kind.POLICY_MISMATCH):
            raise
        with service.store.write() as tx:
            return _stop(service, tx, tx.handoffs.get(handoff.id), refusal.reason, order, again=30)


def _needs_reset(facts: Facts, external: ExternalFacts, sighting: Sighting) -> bool:
    wanted = facts.handoff.is_round or (bool(external.rule and external.rule.fresh) and not facts.handoff.is_loop)
    return wanted and not facts.follow_up and not facts.resend and sighting.session.machine != lookup.INBOX


def _send(service: Service, handoff_id: str, external: ExternalFacts, order: SendRequest | None, name: str) -> Result:
    """With the pane's lease held, the gate is passed once more, in the transaction that stores the attempt."""
    sighting = next((candidate.sighting for candidate in external.candidates if candidate.name == name), None)
    is_pane = isinstance(sighting, Sighting) and sighting.session.machine != lookup.INBOX
    mark = service.machines.mark(sighting) if isinstance(sighting, Sighting) and is_pane else {}
    with service.store.write() as tx:
        if fault := tx.audit.fault(whole=False):
            tx.meta.audit_fault.set(str(fault))
        facts, decision, stopped = _judge(service, tx, handoff_id, external, order)
        if stopped:
            return stopped
        if not decision.candidate or decision.candidate.name != name or not isinstance(sighting, Sighting):
            return Result(facts.handoff, reason=Busy(f"agent:{name}").reason, again=SOON)
        sending = delivery.begin(service, tx, facts, name, sighting, mark, order.by if order else SERVICE)
    if sending is None:
        return Result(facts.handoff)
    handoff, attempt = delivery.finish(service, sending)
    return Result(handoff, attempt)


def _judge(
    service: Service, tx: Transaction, handoff_id: str, external: ExternalFacts, order: SendRequest | None
) -> tuple[Facts, Decision, Result | None]:
    """Pass the gate and store its decision. Gives a result if the message does not go now."""
    handoff = tx.handoffs.get(handoff_id)
    before = handoff.clone()
    facts = facts_of(service, tx, handoff, external, order)
    decision = gate(facts)
    queues = order is None or order.fetcher is not None
    if queues and not handoff.wants_sending:
        return facts, decision, Result(handoff)
    if handoff.state in UNSENT or handoff.follow_up:
        handoff.wait.checks = decision.checks
    if queues:
        covered = next(check.ok for check in decision.checks if check.name == "cover")
        if handoff.state is State.DRAFTED and covered:
            handoff.approval = facts.approval
            transitions.take(service, tx, handoff, "queue")
        if order is None:
            handoff.target.waiting_for = list(decision.waiting_for)
    stopped = None
    if reason := _first_reason(facts, decision):
        stopped = _stop(service, tx, handoff, reason, order, again=_again(decision, reason), before=before)
        if (
            reason.kind in _SESSION_CHANGED
            and handoff.state is State.SUPERSEDED
            and handoff.shown
            and not handoff.is_round
        ):
            assert decision.candidate and isinstance(decision.candidate.sighting, Sighting)
            retries.for_new_session(service, tx, handoff, decision.candidate.sighting.session)
    elif waits := _not_from_here(service, tx, handoff, decision, order):
        stopped = waits
        if queues and handoff != before:
            transitions.save(service, tx, handoff)
    return facts, decision, stopped


def _first_reason(facts: Facts, decision: Decision) -> Reason | None:
    """A draft that can never be sent is not left to wait for a confirmation or a hold."""
    reason = decision.reason
    changed = decision.failed("session")
    if (
        reason
        and reason.kind not in _ENDS
        and changed
        and changed.kind in _SESSION_CHANGED
        and facts.handoff.state in UNSENT
    ):
        return changed
    return reason


def _again(decision: Decision, reason: Reason) -> float | None:
    if reason.kind == Kind.GH_ERROR:
        return 1
    young = decision.candidate and decision.candidate.age < agent_checks.MINIMUM_AGE
    return agent_checks.MINIMUM_AGE - decision.candidate.age + SOON if decision.candidate and young else None


def _not_from_here(
    service: Service, tx: Transaction, handoff: Handoff, decision: Decision, order: SendRequest | None
) -> Result | None:
    """The gate is open, but this is not the moment or the replica to type."""
    assert decision.candidate and isinstance(decision.candidate.sighting, Sighting)
    name, machine = decision.candidate.name, decision.candidate.sighting.session.machine
    if order and not order.fetcher:
        lookup.require_here(service, machine)
    elif order is None and machine == lookup.INBOX and not handoff.is_loop:
        reason = Reason(
            Kind.AWAITING_FETCH,
            f"It is ready for `{name}`, which fetches its own work.",
            f"The agent runs `coordinator inbox --agent {name}`.",
        )
        transitions.note_wait(tx, handoff, reason)
        return Result(handoff, reason=reason)
    elif host := lookup.served_elsewhere(service, machine):
        tx.jobs.add(Job("item", handoff.task, host=host))
        return Result(handoff)
    elif order is None and handoff.state in UNSENT and tx.jobs.backlog_besides(handoff.task, handoff.created_at):
        return Result(handoff, again=SOON)
    return None


def _stop(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    reason: Reason,
    order: SendRequest | None,
    *,
    again: float | None,
    before: Handoff | None = None,
) -> Result:
    direct = order is not None and not order.fetcher
    by = order.by if order else SERVICE
    unsent = handoff.state in UNSENT and not handoff.in_flight
    # An offer that nothing covers yet may still be covered, and an order's own mistake ends nothing.
    doomed = not direct and reason.kind in _ENDS and (handoff.state is State.QUEUED or handoff.is_label_made)
    if unsent and (doomed or reason.kind in _SESSION_CHANGED):
        transitions.note_refusal(tx, handoff, reason, by)
        transitions.take(service, tx, handoff, _ENDS.get(reason.kind, "supersede"), SERVICE, reason)
    elif direct and (handoff.shown or not unsent):
        if handoff.wait.last_refusal != reason.kind:
            transitions.audit_refusal(tx, handoff.task, reason, by, handoff.id)
            stored = tx.handoffs.get(handoff.id)
            stored.wait.last_refusal = reason.kind
            tx.handoffs.save(stored)
    else:
        transitions.note_refusal(tx, handoff, reason, by)
        if handoff != before:
            transitions.save(service, tx, handoff)
    return Result(handoff, reason=reason, again=again)
