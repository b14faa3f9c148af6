"""`pause`: nothing new starts and nothing expires. Work that is under way goes on."""

from bot.domain.errors import WaitKind
from bot.domain.handoffs import deadlines
from bot.domain.operations import results, steps
from bot.domain.roles import Caller
from bot.domain.values import iso
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.tables.jobs import Job


def pause(service: Service, caller: Caller, given: steps.Pause) -> results.Paused:
    """Pause the service, or end the pause. `--off` also lets each pool that paused itself try again."""
    with service.store.write() as tx:
        since = tx.meta.paused_at.get()
        pools = sorted(tx.meta.pool_troubles.get()) if given.off else []
        if not given.off and since is None:
            tx.meta.paused_at.set(since := tx.now)
            tx.audit.append("lifecycle", step="pause", actor=caller.name)
            tx.jobs.add(*(Job("item", task) for task in tx.handoffs.tasks_waiting()))
        elif given.off and (since is not None or pools):
            for handoff in tx.handoffs.timed() if since else ():
                deadlines.give_back_waiting_time(handoff, tx.now - (since or 0), tx.now)
                transitions.save(service, tx, handoff)
            tx.meta.paused_at.delete()
            tx.meta.pool_troubles.delete()
            tx.audit.append("lifecycle", step="pause_off", actor=caller.name, pools=pools)
            tasks = {handoff.task for handoff in tx.handoffs.with_reason(WaitKind.PAUSED)}
            tx.jobs.add(*(Job("item", task, backlog=True) for task in sorted(tasks)))
    return {"paused": not given.off, "since": iso(since) if since and not given.off else None, "pools": pools}
