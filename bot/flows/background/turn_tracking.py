"""What one look at its agent means for a handoff that was sent."""

from bot.domain.agents import AgentState, Delivery, Sighting, Turn
from bot.domain.authorization import agent_checks
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, WITH_AGENT, State
from bot.domain.handoffs.messages import Attempt
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.sending import delivery
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

RECEIPT_WINDOW = 300  # seconds after an attempt in which a turn that starts is taken to be its turn
UNSEEN_TURN = 10  # seconds after a receipt at which an idle agent is taken to have had its turn
_FROM_A_LOOK = (Kind.AGENT_BLOCKED, Kind.WORKER_UNAVAILABLE, Kind.UNOBSERVED)
_ACTIVE = (AgentState.WORKING, AgentState.BLOCKED, AgentState.LIMITED)


def follow(service: Service, handoff: Handoff, sighting: Sighting | Reason) -> None:
    assert handoff.session
    if handoff.in_flight:
        return _cut_short(service, handoff)
    if handoff.session.machine == lookup.INBOX:
        return None
    if _gone(handoff, sighting):
        return _lose(service, handoff)
    attempt = handoff.last_attempt
    turn = Turn()
    if (
        attempt
        and attempt.turn_ended_at is None
        and isinstance(sighting, Sighting)
        and (not attempt.receipt or sighting.state.ready)
    ):
        turn = service.machines.turn(sighting.session, handoff.message(attempt.message_id), attempt.mark)
    if _has_news(service, handoff, sighting, turn):
        with service.store.write() as tx:
            current = tx.handoffs.get(handoff.id)
            if current.revision == handoff.revision:
                _apply(service, tx, current, sighting, turn)
    return None


def _cut_short(service: Service, handoff: Handoff) -> None:
    """An attempt with no outcome whose pane nobody holds: its sender died. It is never typed again."""
    assert handoff.in_flight
    with service.store.leases.hold(delivery.pane_lease(handoff.in_flight.session)), service.store.write() as tx:
        handoff = tx.handoffs.get(handoff.id)
        if attempt := handoff.in_flight:
            delivery.conclude(
                service,
                tx,
                handoff,
                attempt,
                Delivery(outcome="unknown_delivery", detail="the service stopped during the send"),
            )


def _gone(handoff: Handoff, sighting: Sighting | Reason) -> Reason | None:
    assert handoff.session
    if isinstance(sighting, Reason):
        return sighting if sighting.kind == Kind.AGENT_NOT_FOUND else None
    return agent_checks.session_change(handoff.session, sighting.session)


def _lose(service: Service, seen: Handoff) -> None:
    """Looked at again under the pane's lease, as a reset of Coordinator's own changes the session too."""
    assert seen.session
    with service.store.leases.hold(delivery.pane_lease(seen.session)):
        sighting = lookup.look(service, seen.agent or "")
        with service.store.write() as tx:
            handoff = tx.handoffs.get(seen.id)
            if handoff.revision != seen.revision or not (cause := _gone(handoff, sighting)):
                return
            if attempt := handoff.last_attempt:
                attempt.turn_ended_at = attempt.turn_ended_at or tx.now
            if handoff.state in UNFINISHED:
                reason = Reason(
                    Kind.SESSION_LOST,
                    f"The session of `{handoff.agent}` is gone. {cause.message}",
                    f"Start again with `/handoff retry {handoff.id}`.",
                )
                transitions.take(service, tx, handoff, "lose", reason=reason)
            else:
                transitions.save(service, tx, handoff)
                tx.jobs.add(Job("item", handoff.task))


def _seen(attempt: Attempt, sighting: Sighting, turn: Turn, now: float) -> Attempt:
    """The attempt, with what this look adds."""
    active, ready = sighting.state in _ACTIVE, sighting.state.ready
    counted = (
        None not in (attempt.state_change_seq, sighting.state_change_seq)
        and attempt.state_change_seq != sighting.state_change_seq
    )
    receipt = attempt.receipt or turn.receipt
    if (
        not receipt
        and not attempt.settled
        and not attempt.moved
        and sighting.state is AgentState.WORKING
        and now - attempt.at < RECEIPT_WINDOW
    ):
        receipt = "state"
    observed = (
        attempt.turn_observed
        or turn.ended
        or (bool(receipt) and (active or (ready and now - attempt.at > UNSEEN_TURN)))
    )
    ended = ready and (observed or (attempt.settled and not receipt))
    changes = {"receipt": receipt, "moved": attempt.moved or active or counted, "turn_observed": observed}
    return attempt.model_copy(update=changes | {"turn_ended_at": attempt.turn_ended_at or (now if ended else None)})


def _obstacle(handoff: Handoff, sighting: Sighting | Reason) -> Reason | None:
    """The handoff's reason after this look. One that waits on something else keeps that."""
    back_at_work = (
        handoff.waits_on(Kind.NO_REPORT)
        and isinstance(sighting, Sighting)
        and sighting.state in _ACTIVE
        and not handoff.target.released
    )
    if (
        handoff.state not in WITH_AGENT
        or handoff.follow_up
        or handoff.is_loop
        or (handoff.reason and not handoff.waits_on(*_FROM_A_LOOK) and not back_at_work)
    ):
        return handoff.reason
    if isinstance(sighting, Reason):
        return Reason(
            Kind.UNOBSERVED, f"The machine of `{handoff.agent}` cannot be reached.", "Wake it, or check its connection."
        )
    if handoff.target.released or sighting.state not in (AgentState.BLOCKED, AgentState.LIMITED):
        # An agent that is idle again after a limit still waits to be told to go on.
        return (
            handoff.reason
            if handoff.waits_on(Kind.WORKER_UNAVAILABLE) and sighting.state is not AgentState.WORKING
            else None
        )
    reason = agent_checks.not_ready(handoff.agent or "", sighting)
    if reason and sighting.state is AgentState.LIMITED:
        return Reason(reason.kind, reason.message, f"When it has reset, use `/handoff reply {handoff.id} continue`.")
    return reason


def _renews(service: Service, handoff: Handoff, sighting: Sighting | Reason) -> bool:
    at_work = isinstance(sighting, Sighting) and sighting.state is AgentState.WORKING and not handoff.target.released
    left = (handoff.clock.expires_at or 0) - service.now()
    return (
        at_work
        and handoff.state is State.ACCEPTED
        and bool(handoff.clock.expires_at)
        and left < service.policy.lease_seconds * 0.95
    )


def _has_news(service: Service, handoff: Handoff, sighting: Sighting | Reason, turn: Turn) -> bool:
    attempt = handoff.last_attempt
    if isinstance(sighting, Sighting) and (
        handoff.session != sighting.session or (attempt and _seen(attempt, sighting, turn, service.now()) != attempt)
    ):
        return True
    return _obstacle(handoff, sighting) != handoff.reason or _renews(service, handoff, sighting)


def _apply(service: Service, tx: Transaction, handoff: Handoff, sighting: Sighting | Reason, turn: Turn) -> None:
    attempt, ends = handoff.last_attempt, False
    if isinstance(sighting, Sighting):
        handoff.target.session = sighting.session  # some agents name their conversation only at the first prompt
    if attempt and isinstance(sighting, Sighting):
        now = _seen(attempt, sighting, turn, tx.now)
        if now.receipt and not attempt.receipt:
            delivery.receive(service, tx, handoff, attempt, now.receipt)
        ends = now.turn_ended_at is not None and attempt.turn_ended_at is None
        attempt.moved, attempt.turn_observed, attempt.turn_ended_at = now.moved, now.turn_observed, now.turn_ended_at
    reason = _obstacle(handoff, sighting)
    if attempt and handoff.waits_on(Kind.NO_REPORT) and reason != handoff.reason:
        attempt.turn_ended_at = None
    transitions.note_wait(tx, handoff, reason)
    if _renews(service, handoff, sighting):
        handoff.clock.expires_at = tx.now + service.policy.lease_seconds
    if ends:
        rule = transitions.rule_of(service, handoff)
        handoff.target.released = handoff.target.released or bool(
            rule and rule.next_after == "turn" and not handoff.waits_on(Kind.WORKER_UNAVAILABLE)
        )
        tx.jobs.add(Job("item", handoff.task))
    if ends and handoff.is_round and handoff.state in WITH_AGENT and not handoff.reason and not handoff.follow_up:
        transitions.take(service, tx, handoff, "evidence")
    else:
        transitions.save(service, tx, handoff)
