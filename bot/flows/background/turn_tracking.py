"""Storing what a look at its agent tells of a handoff: a receipt, the end of a turn, or a lost session."""

from contextlib import suppress

from bot.domain import pools, turns
from bot.domain.agents import Sighting, Turn
from bot.domain.errors import EndKind, Reason, Refusal
from bot.domain.handoffs.clocks import Countdown
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, WITH_AGENT
from bot.flows.agents import lookup, token_counts
from bot.flows.background import restarts
from bot.flows.handoffs import transitions
from bot.flows.pools import stops
from bot.flows.sending import delivery
from bot.flows.service import Service
from bot.flows.steps import permission_requests
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def follow(service: Service, handoff: Handoff, sighting: Sighting | Reason) -> None:
    """Store what a look at its agent adds to what is known of a handoff."""
    assert handoff.session
    if handoff.in_flight:
        return _cut_short(service, handoff, sighting)
    if not handoff.session.has_pane:
        return None
    if turns.session_gone(handoff, sighting):
        return _lose(service, handoff)
    if handoff.open_permission_requests and permission_requests.follow_dialog(service, handoff, sighting):
        return None
    attempt = handoff.last_attempt
    turn = Turn()
    is_open = attempt and attempt.turn_ended_at is None
    if attempt and is_open and isinstance(sighting, Sighting) and (not attempt.receipt or turns.is_at_prompt(sighting)):
        turn = lookup.agent_of(service, handoff).turn(
            sighting.session, handoff.message(attempt.message_id), attempt.mark
        )
    if _has_news(service, handoff, sighting, turn):
        tokens = token_counts.count_tokens(service, handoff, sighting.session) if isinstance(sighting, Sighting) else {}
        with service.store.write() as tx:
            current = tx.handoffs.get(handoff.id)
            if current.revision == handoff.revision:
                current.work.tokens |= tokens
                _store_look(service, tx, current, sighting, turn)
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
        if isinstance(sighting, Sighting):
            agent = lookup.agent_of(service, seen)
            with suppress(Refusal):
                is_untouched = may_repeat and agent.is_untouched(attempt.session, attempt.mark)
                turn = agent.turn(attempt.session, seen.message(attempt.message_id), attempt.mark)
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
        sighting = lookup.agent_of(service, seen).look()
        try:
            has_lost_window = restarts.has_lost_window(service, seen)
        except Refusal:
            return  # its multiplexer is on its way down or up, and the next look tells
        with service.store.write() as tx:
            handoff = tx.handoffs.get(seen.id)
            if handoff.revision != seen.revision or not (cause := turns.session_gone(handoff, sighting)):
                return
            was_resting = pools.can_be_resumed(handoff)
            if attempt := handoff.last_attempt:
                attempt.turn_ended_at = attempt.turn_ended_at or tx.now
            if was_resting:
                stops.begin_closing(service, tx, handoff)
            elif has_lost_window and restarts.can_reopen(handoff):
                restarts.reopen(service, tx, handoff)
            elif handoff.state in UNFINISHED:
                why = "Its window was closed from outside, as by a restart." if has_lost_window else cause.message
                message = f"The session of `{handoff.agent}` is gone. {why}"
                reason = Reason(EndKind.SESSION_LOST, message, f"Start again with `/handoff retry {handoff.id}`.")
                transitions.take(service, tx, handoff, "lose", reason=reason)
            else:
                transitions.save(service, tx, handoff)
                tx.jobs.add(Job("item", handoff.task))


def _has_news(service: Service, handoff: Handoff, sighting: Sighting | Reason, turn: Turn) -> bool:
    attempt, now = handoff.last_attempt, service.now()
    if isinstance(sighting, Sighting):
        seen = attempt and turns.after_look(handoff, attempt, sighting, turn, now)
        if (sighting.session, seen) != (handoff.session, attempt):
            return True
    is_other_look = turns.look_from(handoff, sighting) != handoff.look
    return is_other_look or turns.renews_lease(handoff, sighting, service.policy.lease_seconds, now)


def _store_look(service: Service, tx: Transaction, handoff: Handoff, sighting: Sighting | Reason, turn: Turn) -> None:
    was_mid_turn, look_before = handoff.mid_turn, handoff.look
    if isinstance(sighting, Sighting):
        handoff.target.session = sighting.session  # some agents name their conversation only at the first prompt
        _update_attempt(service, tx, handoff, sighting, turn)
    handoff.look = turns.look_from(handoff, sighting)
    if turns.renews_lease(handoff, sighting, service.policy.lease_seconds, tx.now):
        handoff.countdown = Countdown(expires_at=tx.now + service.policy.lease_seconds)
    has_ended = was_mid_turn and not handoff.mid_turn
    if has_ended:
        _end_turn(service, handoff, turn)
    if has_ended or (handoff.reason and handoff.look != look_before and handoff.state in WITH_AGENT):
        tx.jobs.add(Job("item", handoff.task))
    if has_ended and handoff.is_round and handoff.state in WITH_AGENT and not handoff.reason and not handoff.follow_up:
        transitions.take(service, tx, handoff, "evidence")
    else:
        transitions.save(service, tx, handoff)


def _update_attempt(service: Service, tx: Transaction, handoff: Handoff, sighting: Sighting, turn: Turn) -> None:
    if not (attempt := handoff.last_attempt):
        return
    seen = turns.after_look(handoff, attempt, sighting, turn, tx.now)
    if seen.receipt and not attempt.receipt:
        delivery.receive(service, tx, handoff, attempt, seen.receipt)
    if seen.hit_limit and not attempt.hit_limit:
        handoff.messages.limits += 1
    seen.settled = attempt.settled
    handoff.messages.attempts[handoff.messages.attempts.index(attempt)] = seen


def _end_turn(service: Service, handoff: Handoff, turn: Turn) -> None:
    attempt, rule = handoff.last_attempt, transitions.rule_of(service, handoff)
    assert attempt
    attempt.last_words = turns.last_words(turn)
    was_cut_short = attempt.hit_limit or bool(handoff.look and handoff.look.fault)
    if rule and rule.next_after == "turn" and not was_cut_short:
        handoff.free_agent()
