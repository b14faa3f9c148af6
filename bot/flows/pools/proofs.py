"""Proving each pool's confinement before its first agent, and keeping what that shows about the GitHub login."""

import structlog

from bot.domain.errors import Refusal
from bot.domain.policy.model import Pool
from bot.domain.roles import SERVICE
from bot.flows.service import Service
from bot.github import site
from bot.store.tables.jobs import Job

PROBE_EVERY, LOOK_EVERY = 3600, 5  # seconds
log = structlog.get_logger()


def require_proof(service: Service, name: str, pool: Pool, *, afresh: bool = False) -> bool:
    """Raise a Refusal unless the pool's agents may start. Tell whether they can reach a GitHub login."""
    if not pool.confine:
        return True
    github_host = site.web_host(service.settings.github_url)
    ways = service.machines.windows(pool.machine).prove(pool, github_host, afresh=afresh).ways_to_login
    with service.store.read() as tx:
        is_news = (name in tx.meta.pools_with_login.get()) != bool(ways)
    if is_news:
        with service.store.write() as tx:
            others = tx.meta.pools_with_login.get() - {name}
            tx.meta.pools_with_login.set(others | {name} if ways else others)
            tx.audit.append("policy", step="probe", actor=SERVICE, pool=name, ways_to_login=list(ways))
            tx.jobs.add(*(Job("item", ref) for ref in tx.handoffs.tasks_waiting()))  # some may wait for a passkey
    return bool(ways)


def probe_pools(service: Service) -> float:
    """Probe new and changed pools ahead, so that a label does not wait for it. Give the seconds until the next look.

    A pool that fails here is probed again for its next agent, and is paused then, when there is an item to say so on.
    """
    for name, pool in service.policy.pools.items():
        if service.dry_run or not pool.confine or not service.machines.serves(pool.machine):
            continue
        try:
            if not service.machines.windows(pool.machine).was_probed_within(pool, PROBE_EVERY):
                require_proof(service, name, pool, afresh=True)
        except Refusal as refusal:
            log.warning("probe_failed", pool=name, problem=refusal.reason.message, fix=refusal.reason.next_step)
    return LOOK_EVERY
