"""Time for which the service was down or asleep counts against nothing."""

from bot.domain.handoffs import deadlines
from bot.domain.roles import SERVICE
from bot.domain.values import iso
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction

PULSE = 15  # seconds between two notes that a service is alive
DOWNTIME = 60  # a longer gap between them is downtime, or sleep


def is_pulse_due(tx: Transaction) -> bool:
    """Tell whether it is time to note that the service is alive."""
    return tx.now - (tx.meta.alive_at.get() or 0) >= PULSE


def discount(service: Service, tx: Transaction) -> None:
    """Note that the service is alive, and give back the time for which it was not. Call it before judging by time."""
    last = tx.meta.alive_at.get() or tx.now
    tx.meta.alive_at.set(tx.now)
    if (seconds := tx.now - last) <= DOWNTIME:
        return
    tx.audit.append("lifecycle", step="downtime", actor=SERVICE, since=iso(last), seconds=round(seconds))
    is_paused = tx.meta.paused_at.get() is not None  # the end of a pause gives back all of its waiting time
    for handoff in tx.handoffs.timed():
        deadlines.give_back_working_time(handoff, seconds, tx.now)
        deadlines.give_back_waiting_time(handoff, 0 if is_paused else seconds, tx.now)
        transitions.save(service, tx, handoff)
