"""`agents` and `inspect`: who is running, and what their panes show."""

from typing import NamedTuple

from bot.domain.agents import MachineStatus, Sighting
from bot.domain.errors import Kind, Reason, Refusal, require_within
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import looking, results
from bot.domain.roles import Caller
from bot.flows.agents import lookup, machines
from bot.flows.queries import views
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.terminals.machines import EXCERPT_LINES


class LastSeen(NamedTuple):
    """One of the policy's agents as it was last seen, with its work and its queue."""

    name: str
    state: str
    detail: str
    holds: Handoff | None
    queued: int


def agents(service: Service, caller: Caller, given: looking.Agents) -> results.Agents:
    """Look at the machines, and list the running agents, the pools, and what is absent or out of reach."""
    inventory = service.machines.inventory()
    found = {lookup.name_of(inventory, sighting.session): sighting for sighting in inventory.sightings}
    unreachable = dict(inventory.unreachable)
    for name in service.policy.agents:
        agent = lookup.agent_named(service, name)
        if agent.fetches_its_work or machines.served_elsewhere(service, agent.machine):
            seen = agent.look()
            if isinstance(seen, Sighting):
                found[name] = seen
            elif seen.kind != Kind.AGENT_NOT_FOUND:
                unreachable[agent.machine] = seen.message
    with service.store.read() as tx:
        rows = [row(service, tx, name, sighting) for name, sighting in found.items()]
        own_pools = pools(service, tx)
    absent = [name for name in service.policy.agents if name not in found]
    return {
        "partial": bool(unreachable),
        "agents": rows,
        "pools": own_pools,
        "unreachable": unreachable,
        "absent": absent,
    }


def pools(service: Service, tx: Transaction) -> list[results.Pool]:
    """Describe each pool of the policy, with its queue and its active windows."""
    troubles = tx.meta.pool_troubles.get()
    queued = tx.queues.lengths()
    rows = list[results.Pool]()
    for name, pool in service.policy.pools.items():
        handoffs = tx.handoffs.in_pool(name)
        windows: list[results.PoolWindow] = [
            {
                "name": each.window.name,
                "handoff_id": each.id,
                "task_ref": each.task,
                "stage": each.window.stage,
                "parked": not each.takes_place,
                "attach": machines.attach(service, pool.machine, name, each.window.name),
            }
            for each in handoffs
            if each.window and each.window.is_active
        ]
        rows.append(
            {
                "name": name,
                "size": pool.size,
                "at_work": sum(each.takes_place for each in handoffs),
                "queued": queued.get(name, 0),
                "paused": views.reason(troubles[name].reason) if name in troubles else None,
                "attach": machines.attach(service, pool.machine, name),
                "windows": windows,
            }
        )
    return rows


def row(service: Service, tx: Transaction, name: str, sighting: Sighting) -> results.Agent:
    """Describe a running agent in the fields of the API."""
    session = sighting.session
    status = tx.sightings.get(machines.root_machine(service, session.machine)) or MachineStatus(at=0)
    last = status.agents.get(name)
    counted = status.changes.get(name, 0) + (last is None or (last.state, last.session) != (sighting.state, session))
    return {
        "name": name if name in service.policy.agents else None,
        **session.as_json(),
        "state": sighting.state,
        "detail": sighting.detail or None,
        "limited_until": sighting.limited_until,
        "state_change_seq": counted if sighting.state_change_seq is None else sighting.state_change_seq,
        "holding": next(iter(tx.handoffs.holding(session)), None),
        "queued": tx.queues.lengths([name]).get(name, 0),
        "cwd": sighting.cwd,
    }


def as_last_seen(service: Service, tx: Transaction) -> list[LastSeen]:
    """List the policy's agents and their queues from the store, without a look at any machine."""
    roots = {
        name: machines.root_machine(service, lookup.agent_named(service, name).machine)
        for name in service.policy.agents
    }
    statuses = {machine: tx.sightings.get(machine) or MachineStatus(at=0) for machine in set(roots.values())}
    lengths = tx.queues.lengths()
    rows = []
    for name, machine in roots.items():
        status = statuses[machine]
        is_current = tx.now - status.at <= machines.SURVEY_LIFE
        seen = status.agents.get(name) if is_current else None
        state = seen.state if seen else "absent" if is_current and not status.fault else "unreachable"
        detail = seen.detail if seen else status.fault.message if status.fault else ""
        held = next((each for each in tx.handoffs.live_of_agent(name) if each.holds_agent), None)
        rows.append(LastSeen(name, state, detail, held, lengths.get(name, 0)))
    return rows


def inspect(service: Service, caller: Caller, given: looking.Inspect) -> results.Inspected:
    """Describe one agent, with an excerpt of what its pane shows."""
    require_within("lines", given.lines, 1, EXCERPT_LINES)
    name = lookup.named(service, given.agent)
    agent = lookup.agent_named(service, name)
    if agent.fetches_its_work:
        raise Refusal(Kind.AGENT_NOT_FOUND, f"`{name}` fetches its work, and has no pane.", "Use `status` or `events`.")
    machines.require_here(service, agent.machine)
    sighting = agent.look()
    if isinstance(sighting, Reason):
        raise Refusal.of(sighting)
    excerpt = service.machines.excerpt(sighting.session, given.lines)
    with service.store.read() as tx:
        return {**row(service, tx, name, sighting), "excerpt": excerpt}
