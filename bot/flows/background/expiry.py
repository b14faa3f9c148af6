"""What time alone changes: leases lapse, hooks fall silent, turns reach their cap, and a long wait calls the owner."""

from bot.domain.errors import WaitKind
from bot.domain.handoffs import deadlines, permissions
from bot.domain.handoffs.handoff import Handoff
from bot.flows.handoffs import dependencies, downtime, transitions
from bot.flows.pools import absences
from bot.flows.service import Service
from bot.flows.steps import permission_requests
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def tick(service: Service) -> None:
    """Act on every deadline that has passed. During a pause nothing expires, and work under way is still watched."""
    with service.store.read() as tx:
        if not downtime.is_pulse_due(tx) and (tx.meta.paused_at.get() is not None or not tx.handoffs.due()):
            return
    with service.store.write() as tx:
        downtime.discount(service, tx)
        is_paused = tx.meta.paused_at.get() is not None
        for listed in tx.handoffs.due():
            if not (handoff := tx.handoffs.get(listed.id)).in_flight:
                _end_what_runs_too_long(service, tx, handoff)
                _end_what_waits_too_long(service, tx, handoff, is_paused=is_paused)


def _has_passed(deadline: float | None, now: float) -> bool:
    return deadline is not None and deadline <= now


def _end_what_runs_too_long(service: Service, tx: Transaction, handoff: Handoff) -> None:
    for request in handoff.open_permission_requests:
        if _has_passed(permissions.cut_off_at(request), tx.now):
            permission_requests.lapse(service, tx, handoff, request, "cut_off")
    if _has_passed(deadlines.cap_is_reached_at(handoff), tx.now):
        handoff.turn_time.is_over = True
        transitions.save(service, tx, handoff)
        tx.jobs.add(Job("stop", handoff.task))


def _end_what_waits_too_long(service: Service, tx: Transaction, handoff: Handoff, *, is_paused: bool) -> None:
    if not is_paused and _has_passed(handoff.countdown.deadline, tx.now):
        transitions.take(service, tx, handoff, "expire", reason=deadlines.why_it_expires(handoff))
    elif not is_paused and _has_passed(deadlines.patience_ends_at(handoff), tx.now):
        is_in_line = handoff.waits_on(WaitKind.DEPENDENCY_PENDING) and not dependencies.needs_owner(tx, handoff)
        if is_in_line or absences.speaks_for(tx, handoff):
            handoff.patience.since = tx.now  # what it waits for moves, or has called
        else:
            handoff.patience.is_spent = True
        transitions.save(service, tx, handoff)
    elif not handoff.patience.standing:  # a migration has left it to be worked out
        transitions.save(service, tx, handoff)
