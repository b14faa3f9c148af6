"""Proving each pool's confinement before its first agent, and keeping what that shows about the GitHub login."""

import structlog

from bot.domain.errors import Refusal
from bot.domain.policy.model import Pool
from bot.domain.roles import SERVICE
from bot.flows.service import Service
from bot.github import site

PROBE_EVERY = 600  # seconds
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
    return bool(ways)


def probe_pools(service: Service) -> float:
    """Probe ahead, so that a label does not wait for it. Give the seconds until the next time.

    A pool that fails here is probed again for its next agent, and is paused then, when there is an item to say so on.
    """
    for name, pool in service.policy.pools.items():
        if service.machines.serves(pool.machine) and not service.dry_run:
            try:
                require_proof(service, name, pool, afresh=True)
            except Refusal as refusal:
                log.warning("probe_failed", pool=name, problem=refusal.reason.message, fix=refusal.reason.next_step)
    return PROBE_EVERY
