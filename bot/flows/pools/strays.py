"""Closing the windows that a restored store does not know. Their worktrees are left as they are."""

from contextlib import suppress

from bot.domain.errors import Refusal
from bot.domain.roles import SERVICE
from bot.flows.agents import machines
from bot.flows.service import Service


def close_all_after_restore(service: Service) -> None:
    """Sweep each pool that this replica serves. One that cannot be reached is swept before its next start."""
    for name, pool in service.policy.pools.items():
        if not service.dry_run and not machines.served_elsewhere(service, pool.machine):
            with suppress(Refusal):
                close_after_restore(service, name)


def close_after_restore(service: Service, name: str) -> None:
    """Stop each agent in the pool's worktrees that no handoff has, once after each restore."""
    with service.store.read() as tx:
        if tx.meta.swept_at.of(name).get() >= tx.meta.restored_at.get():
            return
    pool = service.policy.pools[name]
    windows = service.machines.windows(pool.machine)
    found = windows.opened(name, pool)
    with service.store.read() as tx:  # afterwards, as a window is stored before it is opened
        known = {handoff.window.name for handoff in tx.handoffs.in_pool(name) if handoff.window}
    for window in sorted(found.keys() - known):
        fields = {"step": "stop", "actor": SERVICE, "agent": f"{name}/{window}", "worktree": found[window]}
        with service.store.write() as tx:
            tx.audit.append("lifecycle", stage="attempt", **fields)
        windows.close(name, window)
        with service.store.write() as tx:
            tx.audit.append("lifecycle", stage="outcome", **fields)
    with service.store.write() as tx:
        tx.meta.swept_at.of(name).set(tx.now)
