"""Keeping the service's machine from idle sleep while work is under way. The screen may still lock."""

import structlog

from bot.domain.errors import WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.flows.service import Service
from bot.store.tables.handoffs import Filter

LOOK_SECONDS = 10.0
log = structlog.get_logger()


def stay_awake_during_work(service: Service) -> float:
    """Hold off idle sleep until no work is under way or the service stops. Return the seconds until the next look.

    A machine that offers no way to do so, as most servers do not, is no fault.
    """
    if not is_work_under_way(service):
        return LOOK_SECONDS
    from wakepy import keep  # only a service that has work needs it

    with keep.running(on_fail="pass") as mode:
        log.info("idle_sleep", is_held_off=bool(mode.active))
        while not service.stopping.wait(LOOK_SECONDS) and is_work_under_way(service):
            pass
    return LOOK_SECONDS


def is_work_under_way(service: Service) -> bool:
    """Return whether any handoff will move on without the owner, so that sleep would hold it up."""
    return not service.dry_run and any(map(_moves_by_itself, _list_candidates(service)))


def _moves_by_itself(handoff: Handoff) -> bool:
    waits_for_a_limit = handoff.times.phase == "queued" and handoff.waits_on(WaitKind.WORKER_UNAVAILABLE)
    return handoff.times.phase == "worked" or handoff.takes_place or waits_for_a_limit


def _list_candidates(service: Service) -> list[Handoff]:
    """List the handoffs that could be under way. Of a queue, which may be long, its front tells enough."""
    with service.store.read() as tx:
        found = [each for pool in service.policy.pools for each in tx.handoffs.in_pool(pool)]
        for state in (*WITH_AGENT, State.COMPLETED):
            found += tx.handoffs.newest(Filter(state=state, live=True), None)
        found += [tx.handoffs.get(tx.queues.front(agent)[0].handoff_id) for agent in tx.queues.lengths()]
    return found
