"""What time alone changes: leases lapse, offers expire, and a long wait calls the owner."""

from bot.domain.errors import Kind
from bot.domain.handoffs import owner_alerts
from bot.domain.handoffs.handoff import Handoff
from bot.domain.roles import SERVICE
from bot.domain.values import iso
from bot.flows.handoffs import dependencies, transitions
from bot.flows.service import Service
from bot.store.database import Transaction

PULSE = 15  # seconds between two notes that a service is alive
DOWNTIME = 60  # a longer gap between them is downtime, or sleep


def tick(service: Service) -> None:
    with service.store.read() as tx:
        if tx.now - (tx.meta.alive_at.get() or 0) < PULSE and not _due(tx):
            return
    with service.store.write() as tx:
        last = tx.meta.alive_at.get() or tx.now
        tx.meta.alive_at.set(tx.now)
        if tx.now - last > DOWNTIME:
            tx.audit.append("lifecycle", step="downtime", actor=SERVICE, since=iso(last), seconds=round(tx.now - last))
            if tx.meta.paused_at.get() is None:  # the end of a pause gives back all of its time
                transitions.give_back(service, tx, tx.now - last)
        for listed in _due(tx):
            _time_is_up(service, tx, listed.id)


def _due(tx: Transaction) -> list[Handoff]:
    return tx.handoffs.due() if tx.meta.paused_at.get() is None else []


def _time_is_up(service: Service, tx: Transaction, handoff_id: str) -> None:
    handoff = tx.handoffs.get(handoff_id)
    if handoff.in_flight or (owner_alerts.due_at(handoff) or tx.now + 1) > tx.now:
        return
    if handoff.clock.deadline and handoff.clock.deadline <= tx.now:
        transitions.take(service, tx, handoff, "expire", reason=owner_alerts.expiry(handoff))
    elif handoff.waits_on(Kind.DEPENDENCY_PENDING) and not dependencies.can_be_verified(tx, handoff):
        handoff.wait.since = tx.now  # there is nothing yet that the owner could verify
        transitions.save(service, tx, handoff)
    else:
        handoff.wait.overdue = True
        transitions.save(service, tx, handoff)
