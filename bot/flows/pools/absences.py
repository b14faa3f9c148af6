"""A pool whose machine or multiplexer is away. It is paused until that is back, and calls the owner if that lasts."""

from bot.domain.authorization.agent_checks import is_outage
from bot.domain.errors import Reason, Refusal, WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.window import PoolTrouble
from bot.domain.roles import SERVICE
from bot.flows.agents import machines
from bot.flows.posting import pool_alerts
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

CALL_AFTER = 600  # seconds, which is time enough for a machine to restart


def find_absence(service: Service, machine: str) -> Reason | None:
    """Give why no window can be opened on a machine now, if that is so."""
    try:
        service.machines.windows(machine).require_multiplexer()
    except Refusal as refusal:
        return Reason(WaitKind.UNOBSERVED, refusal.reason.message, refusal.reason.next_step)
    return None


def pause_if_absent(service: Service, handoff: Handoff) -> None:
    """Pause a handoff's pool if its machine is away, so that one call stands for all of the work there."""
    assert handoff.window
    pool = handoff.window.pool
    with service.store.read() as tx:
        if service.dry_run or pool not in service.policy.pools or pool in tx.meta.pool_troubles.get():
            return
    if absence := find_absence(service, handoff.window.machine):
        with service.store.write() as tx:
            pool_alerts.pause_pool(service, tx, handoff, pool, absence, calls=False)


def speaks_for(tx: Transaction, handoff: Handoff) -> bool:
    """Tell whether the call about its pool's absence covers what a handoff waits for."""
    trouble = tx.meta.pool_troubles.get().get(handoff.window.pool) if handoff.window else None
    return trouble is not None and is_outage(trouble.reason) and handoff.waits_on(WaitKind.UNOBSERVED)


def follow_absences(service: Service, machine: str) -> None:
    """Let each pool that waits for this machine go on if it is back. Otherwise call the owner, when it is time."""
    with service.store.read() as tx:
        troubles = tx.meta.pool_troubles.get()
    waiting = {}
    for name, trouble in troubles.items():
        pool = service.policy.pools.get(name)
        if pool and is_outage(trouble.reason) and machines.root_machine(service, pool.machine) == machine:
            if find_absence(service, pool.machine):
                waiting[name] = trouble
            else:
                _end_pause(service, name, trouble)
    if any(service.now() - trouble.since >= CALL_AFTER for trouble in waiting.values()):
        _call_once(service, waiting)


def _end_pause(service: Service, pool: str, trouble: PoolTrouble) -> None:
    with service.store.write() as tx:
        troubles = tx.meta.pool_troubles.get()
        if troubles.get(pool) != trouble:
            return
        tx.meta.pool_troubles.set({name: other for name, other in troubles.items() if name != pool})
        tx.audit.append("lifecycle", step="pause_off", actor=SERVICE, pools=[pool])
        for handoff in tx.handoffs.with_reason(WaitKind.PAUSED):
            is_closing = handoff.window is not None and handoff.window.stage == "closing"
            tx.jobs.add(Job("stop", handoff.task) if is_closing else Job("item", handoff.task, backlog=True))


def _call_once(service: Service, waiting: dict[str, PoolTrouble]) -> None:
    """One call stands for all of a machine's pools."""
    requests = {pool: pool_alerts.request_for(pool, trouble) for pool, trouble in waiting.items()}
    with service.store.read() as tx:
        if any(tx.writes.find(request.call) for request in requests.values()):
            return
        fronts = [(pool, entry.handoff_id) for pool in waiting for entry in tx.queues.front(pool)]
        closing = [
            (each.window.pool, each.id)
            for each in tx.handoffs.with_reason(WaitKind.PAUSED)
            if each.window and each.window.pool in waiting
        ]
        at_work = [(pool, each.id) for pool in waiting for each in tx.handoffs.in_pool(pool) if each.live]
    for pool, handoff_id in [*fronts, *closing, *at_work][:1]:
        with service.store.write() as tx:
            pool_alerts.call_owner(service, tx, tx.handoffs.get(handoff_id), requests[pool])
