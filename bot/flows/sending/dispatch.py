"""Taking a message through the gate, and acting on the decision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from bot.domain.agents import Sighting
from bot.domain.authorization import effects
from bot.domain.authorization.effects import SOON, Effect
from bot.domain.authorization.gate import Decision, Facts, gate, needs_new_context
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.authorization.request import FROM_QUEUE, SendRequest
from bot.domain.errors import Kind, Reason, Refusal, WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.domain.handoffs.messages import Attempt
from bot.domain.roles import SERVICE
from bot.flows.agents import machines
from bot.flows.handoffs import transitions
from bot.flows.sending import delivery, pool_starts, retries
from bot.flows.sending.gate_inputs import ExternalFacts, facts_of, read_external
from bot.flows.service import Service
from bot.store.backends.leases import Busy
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


@dataclass(frozen=True)
class Result:
    """What came of taking a message to the gate: an attempt, or why there was none."""

    handoff: Handoff
    attempt: Attempt | None = None
    reason: Reason | None = None
    again: float | None = None  # seconds after which it should be tried again, where nothing else will prompt that


def item_lease(service: Service, ref: str) -> AbstractContextManager[None]:
    """Hold an item's lease, so that its work is done in order, by one thread at a time."""
    return service.store.leases.hold(f"item:{ref}", wait=30)


def dispatch(
    service: Service, handoff: Handoff, request: SendRequest = FROM_QUEUE, reading: ItemSnapshot | None = None
) -> Result:
    """Take a handoff's next message through the gate, and send it if the gate is open.

    The caller holds the lease of the handoff's task.
    """
    external = read_external(service, handoff, request, reading)
    with service.store.write() as tx:
        facts = facts_of(service, tx, tx.handoffs.get(handoff.id), external)
        if stopped := _act_on_decision(service, tx, facts, decision := gate(facts)):
            return stopped
    name, sighting = decision.target
    try:
        with service.store.leases.hold(delivery.pane_lease(sighting.session)):
            if _needs_reset(facts, external, sighting):
                delivery.reset(service, facts.handoff, name, sighting)
                external = read_external(service, facts.handoff, request)
            return _send(service, handoff.id, external, name)
    except Busy as busy:
        return Result(facts.handoff, reason=busy.reason, again=SOON)
    except Refusal as refusal:
        if refusal.kind in (Kind.AUDIT_FAILED, Kind.GH_ERROR, Kind.POLICY_MISMATCH):
            raise
        if refusal.kind in effects.SESSION_CHANGED:  # nothing was typed, and the gate's next look says what follows
            return Result(facts.handoff, reason=refusal.reason, again=SOON)
        with service.store.write() as tx:
            handoff = tx.handoffs.get(handoff.id)
            effect = effects.effect(handoff, refusal.kind, request)
            _store_refusal(service, tx, handoff, refusal.reason, request, handoff.clone(), effect)
        return Result(handoff, reason=refusal.reason, again=30)


def _needs_reset(facts: Facts, external: ExternalFacts, sighting: Sighting) -> bool:
    wanted = facts.handoff.is_round or (bool(external.rule and external.rule.fresh) and not facts.handoff.is_loop)
    is_new = facts.handoff.window is not None
    is_first = not facts.follow_up and not facts.request.resend
    return (
        (wanted or needs_new_context(facts.handoff, sighting)) and is_first and not is_new and sighting.session.has_pane
    )


def _send(service: Service, handoff_id: str, external: ExternalFacts, name: str) -> Result:
    """Pass the gate once more, in the transaction that stores the attempt, and send the message.

    The caller holds the pane's lease.
    """
    seen = next((candidate.sighting for candidate in external.candidates if candidate.name == name), None)
    mark = external.agents[name].mark(seen) if isinstance(seen, Sighting) else {}
    with service.store.write() as tx:
        if fault := tx.audit.fault(whole=False):
            tx.meta.audit_fault.set(str(fault))
        facts = facts_of(service, tx, tx.handoffs.get(handoff_id), external)
        if stopped := _act_on_decision(service, tx, facts, decision := gate(facts)):
            return stopped
        if decision.target[0] != name:
            return Result(facts.handoff, reason=Busy(f"agent:{name}").reason, again=SOON)
        sending = delivery.begin(service, tx, facts, external.agents[name], decision.target[1], mark)
    return Result(*delivery.finish(service, sending)) if sending else Result(facts.handoff)


def _act_on_decision(service: Service, tx: Transaction, facts: Facts, decision: Decision) -> Result | None:
    """Store what the gate decided. Gives a result if the message does not go now."""
    handoff = facts.handoff
    request = facts.request
    before = facts.handoff.clone()
    if request.way != "direct" and not handoff.wants_sending:
        return Result(handoff)
    if handoff.state in UNSENT or handoff.follow_up:
        handoff.at_gate.checks, handoff.at_gate.blocked_by = decision.checks, list(facts.pending_dependencies)
    if request.way != "direct" and handoff.state is State.DRAFTED and decision.passed("cover"):
        handoff.approval = facts.approval
        transitions.take(service, tx, handoff, "queue")
    if request.way == "queue":
        handoff.target.waiting_for = list(decision.waiting_for)
    if reason := effects.main_reason(handoff, decision):
        is_unsigned = reason is decision.failed("passkey")
        effect = effects.effect(handoff, reason.kind, request, someone_left=bool(facts.departed), unsigned=is_unsigned)
        _store_refusal(
            service, tx, handoff, reason, request, before, effect, effects.ends_by_itself(facts, decision, reason)
        )
        if effect == "redraft":
            retries.for_new_session(service, tx, handoff, decision.target[1].session)
        return Result(handoff, reason=reason, again=effects.try_again_in(decision, reason))
    if decision.candidate and decision.candidate.sighting is None:
        pool_starts.reserve(service, tx, facts, decision.candidate.name)
        return Result(handoff, reason=handoff.reason)
    put_off = _put_off_sending(service, tx, handoff, decision, request)
    if put_off and handoff != before:
        transitions.save(service, tx, handoff)
    return put_off


def _put_off_sending(
    service: Service, tx: Transaction, handoff: Handoff, decision: Decision, request: SendRequest
) -> Result | None:
    """Give a result if the gate is open, but this is not the moment or the replica to type."""
    name, sighting = decision.target
    machine, from_queue = sighting.session.machine, request.way == "queue"
    if request.way == "direct":
        machines.require_here(service, machine)
    elif from_queue and not sighting.session.has_pane and not handoff.is_loop:
        message = f"It is ready for `{name}`, which fetches its own work."
        reason = Reason(WaitKind.AWAITING_FETCH, message, f"The agent runs `coordinator inbox --agent {name}`.")
        if transitions.note_refusal(handoff, reason):
            transitions.record(tx, handoff, "wait", SERVICE, reason=reason.as_error())
        return Result(handoff, reason=reason)
    elif host := machines.served_elsewhere(service, machine):
        tx.jobs.add(Job("item", handoff.task, host=host))
        return Result(handoff)
    elif from_queue and handoff.state in UNSENT and tx.jobs.backlog_besides(handoff.task, handoff.created_at):
        return Result(handoff, again=SOON)
    return None


def _store_refusal(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    reason: Reason,
    request: SendRequest,
    before: Handoff,
    effect: Effect,
    ends_by_itself: bool = False,
) -> None:
    """Store the gate's no, and what it does to the handoff. `before` is the handoff as it came to the gate."""
    if effect == "answer":
        if before.at_gate.last_direct_refusal != reason.kind:
            transitions.audit_refusal(tx, handoff.task, reason, request.by, handoff.id)
            before.at_gate.last_direct_refusal = reason.kind
            tx.handoffs.save(before)
        return
    is_news = transitions.note_refusal(handoff, reason, ends_by_itself=ends_by_itself)
    if effect == "drop":
        assert handoff.follow_up
        transitions.drop_follow_up(service, tx, handoff, handoff.follow_up, reason)
        return
    if is_news:
        transitions.audit_refusal(tx, handoff.task, reason, request.by, handoff.id)
    if effect == "unconfirm":
        handoff.approval = handoff.approval and handoff.approval.uncovered()
        transitions.take(service, tx, handoff, "unqueue", reason=reason)
    elif effect != "wait":
        transitions.take(service, tx, handoff, "cancel" if effect == "cancel" else "supersede", reason=reason)
    elif handoff != before:
        transitions.save(service, tx, handoff)
