"""Bringing the agents of one item into line with its handoffs. It asks GitHub nothing, so stopping works without it."""

from bot.domain import pools
from bot.domain.errors import Refusal
from bot.domain.handoffs.handoff import Handoff
from bot.flows.agents import machines
from bot.flows.pools import absences, starts, stops
from bot.flows.service import Service
from bot.store.tables.jobs import Job


def stop_agents(service: Service, ref: str) -> None:
    """Stop each of the item's agents that is no longer needed. It does nothing slow, and leaves the rest to a job."""
    if service.dry_run:
        return
    stops.mark_for_closing(service, ref)
    for handoff in _keep_handoffs_served_here(service, ref):
        if handoff.window and handoff.window.stage == "closing":
            _close(service, handoff)
        elif stops.is_to_be_interrupted(handoff):
            stops.interrupt(service, handoff)
    handoffs = _keep_handoffs_served_here(service, ref)
    if any(pools.has_work_to_do(handoff, handoffs) for handoff in handoffs):
        service.store.add_jobs(Job("agent", ref))


def _close(service: Service, handoff: Handoff) -> None:
    try:
        stops.close(service, handoff)
    except Refusal:
        absences.pause_if_absent(service, handoff)
        raise


def start_agents(service: Service, ref: str) -> float | None:
    """Remove the item's finished worktrees, and take each start a step on. Gives the seconds until the next step."""
    if service.dry_run:
        return None
    handoffs = _keep_handoffs_served_here(service, ref)
    for handoff in handoffs:
        if pools.is_done_with_worktree(handoff, handoffs):
            stops.remove_worktree(service, handoff)
    return min(filter(None, [starts.advance_start(service, handoff, handoffs) for handoff in handoffs]), default=None)


def _keep_handoffs_served_here(service: Service, ref: str) -> list[Handoff]:
    """Give the item's handoffs that this replica serves, and pass the others' work to the replicas that do."""
    with service.store.read() as tx:
        handoffs = tx.handoffs.of_task(ref)
    own = []
    for handoff in handoffs:
        place = handoff.window or handoff.session
        if not (host := place and machines.served_elsewhere(service, place.machine)):
            own.append(handoff)
        elif stops.is_to_be_interrupted(handoff) or pools.has_work_to_do(handoff, handoffs):
            service.store.add_jobs(Job("stop", ref, host=host))
    return own
