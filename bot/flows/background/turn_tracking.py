"""Storing what a look at its agent tells of a handoff: a receipt, the end of a turn, or a lost session."""

from contextlib import suppress

from bot.domain import pools, turns
from bot.domain.agents import Sighting, Turn
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, WITH_AGENT
from bot.flows.agents import lookup, token_counts
from bot.flows.handoffs import transitions
from bot.flows.pools import stops
from bot.flows.sending import delivery
from bot.flows.service import Service
from bot.flows.steps import permission_requests
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def follow(service: Service, handoff: Handoff, sighting: Sighting | Reason) -> None:
    assert handoff.session
    if handoff.in_flight:
        return _cut_short(service, handoff, sighting)
    if handoff.session.machine == lookup.INBOX:
        return None
    if turns.session_gone(handoff, sighting):
        return _lose(service, handoff)
    if handoff.messages.open_requests and permission_requests.follow(service, handoff, sighting):
        return None
    attempt = handoff.last_attempt
    turn = Turn()
    is_open = attempt and attempt.turn_ended_at is None
    if attempt and is_open and isinstance(sighting, Sighting) and (not attempt.receipt or sighting.state.ready):
        turn = service.machines.turn(sighting.session, handoff.message(attempt.message_id), attempt.mark)
    if _has_news(service, handoff, sighting, turn):
        tokens = token_counts.count_tokens(service, handoff, sighting.session) if isinstance(sighting, Sighting) else {}
        with service.store.write() as tx:
            current = tx.handoffs.get(handoff.id)
            if current.revision == handoff.revision:
                current.work.tokens |= tokens
                _apply(service, tx, current, sighting, turn)
    return None


def _cut_short(service: Service, seen: Handoff, sighting: Sighting | Reason) -> None:
    """An attempt with no outcome whose pane nobody holds: its sender died. The agent's own records may settle it."""
    attempt = seen.in_flight
    assert attempt
    with service.store.leases.hold(delivery.pane_lease(attempt.session)):
        turn, is_untouched = Turn(), False
        # Another replica may only be frozen, and paste when it wakes. A resend is an owner's to repeat.
        is_resend = len(seen.written_of(attempt.message_id)) > 1
        may_repeat = service.store.backend.no_other_runs_as(attempt.replica) and not is_resend
        if isinstance(sighting, Sighting) and attempt.session.machine != lookup.INBOX:
            with suppress(Refusal):
                is_untouched = may_repeat and service.machines.is_untouched(attempt.session, attempt.mark)
                turn = service.machines.turn(attempt.session, seen.message(attempt.message_id), attempt.mark)
        if not (found := turns.after_crash(turn, service.now() - attempt.at, is_untouched=is_untouched)):
            return
        with service.store.write() as tx:
            handoff = tx.handoffs.get(seen.id)
            if (current := handoff.in_flight) and current.audit_id == attempt.audit_id:
                delivery.conclude(service, tx, handoff, current, found)


def _lose(service: Service, seen: Handoff) -> None:
    """Looked at again under the pane's lease, as a reset of Coordinator's own changes the session too."""
    assert seen.session
    with service.store.leases.hold(delivery.pane_lease(seen.session)):
        sighting = lookup.look(service, seen.agent or "")
        with service.store.write() as tx:
            handoff = tx.handoffs.get(seen.id)
            if handoff.revision != seen.revision or not (cause := turns.session_gone(handoff, sighting)):
                return
            was_resting = pools.can_be_resumed(handoff)
            if attempt := handoff.last_attempt:
                attempt.turn_ended_at = attempt.turn_ended_at or tx.now
            if was_resting:
                stops.begin_closing(service, tx, handoff)
            elif handoff.state in UNFINISHED:
                message = f"The session of `{handoff.agent}` is gone. {cause.message}"
                reason = Reason(Kind.SESSION_LOST, message, f"Start again with `/handoff retry {handoff.id}`.")
                transitions.take(service, tx, handoff, "lose", reason=reason)
            else:
                transitions.save(service, tx, handoff)
                tx.jobs.add(Job("item", handoff.task))


def _has_news(service: Service, handoff: Handoff, sighting: Sighting | Reason, turn: Turn) -> bool:
    attempt = handoff.last_attempt
    if isinstance(sighting, Sighting):
        seen = attempt and turns.after_look(attempt, sighting, turn, service.now())
        if (sighting.session, seen) != (handoff.session, attempt):
            return True
    return turns.reason_after_look(handoff, sighting) != handoff.reason or turns.renews_lease(
        handoff, sighting, service.policy.lease_seconds, service.now()
    )


def _apply(service: Service, tx: Transaction, handoff: Handoff, sighting: Sighting | Reason, turn: Turn) -> None:
    attempt, ends = handoff.last_attempt, False
    if isinstance(sighting, Sighting):
        handoff.target.session = sighting.session  # some agents name their conversation only at the first prompt
    if attempt and isinstance(sighting, Sighting):
        now = turns.after_look(attempt, sighting, turn, tx.now)
        if now.receipt and not attempt.receipt:
            delivery.receive(service, tx, handoff, attempt, now.receipt)
        ends = now.turn_ended_at is not None and attempt.turn_ended_at is None
        attempt.moved, attempt.turn_observed, attempt.turn_ended_at = now.moved, now.turn_observed, now.turn_ended_at
    reason = turns.reason_after_look(handoff, sighting)
    if attempt and handoff.waits_on(Kind.NO_REPORT) and reason != handoff.reason:
        attempt.turn_ended_at = None
    if reason and reason.kind is Kind.WORKER_UNAVAILABLE and not handoff.waits_on(reason.kind):
        handoff.messages.limits += 1
    if handoff.window and handoff.reason and not reason:
        handoff.target.released = False  # someone has answered it in its window
    if handoff.unattended and reason != handoff.reason:
        tx.jobs.add(Job("item", handoff.task))
    transitions.note_wait(tx, handoff, reason)
    if turns.renews_lease(handoff, sighting, service.policy.lease_seconds, service.now()):
        handoff.clock.expires_at = tx.now + service.policy.lease_seconds
    if ends and attempt:
        attempt.last_words = turns.last_words(turn)
        rule = transitions.rule_of(service, handoff)
        if rule and rule.next_after == "turn" and not handoff.waits_on(Kind.WORKER_UNAVAILABLE):
            handoff.target.released = True
        tx.jobs.add(Job("item", handoff.task))
    if ends and handoff.is_round and handoff.state in WITH_AGENT and not handoff.reason and not handoff.follow_up:
        transitions.take(service, tx, handoff, "evidence")
    else:
        transitions.save(service, tx, handoff)
