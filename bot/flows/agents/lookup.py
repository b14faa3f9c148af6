"""Finding an agent, by its name in the policy or by its pane."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from bot.domain.agents import INBOX, Inventory, Session, Sighting
from bot.domain.authorization.agent_checks import Candidate
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.handoffs.handoff import Handoff
from bot.flows.agents.kinds import Agent, InboxAgent, PaneAgent, PoolAgent, PoolVacancy, look_at_panes
from bot.flows.service import Service


def agent_named(service: Service, name: str) -> Agent:
    """Give the agent, or the pool, of this name. An agent with no name in the policy goes by `machine/agent_id`."""
    if table := service.policy.agents.get(name):
        return (
            InboxAgent(service, name, INBOX) if table.via else PaneAgent(service, name, table.machine, table.pane or "")
        )
    first, _, last = name.rpartition("/")
    if pool := service.policy.pool_of(name):
        return (
            PoolAgent.in_window(service, pool.machine, first, last)
            if first
            else PoolVacancy(service, name, pool.machine)
        )
    return PaneAgent(service, name, first, last)


def agent_of(service: Service, handoff: Handoff) -> Agent:
    """Give the agent that has a handoff. One in a window is found there, whatever the policy says now."""
    if (window := handoff.window) and window.agent == handoff.agent:
        return PoolAgent.in_window(service, window.machine, window.pool, window.name)
    return agent_named(service, handoff.agent or "")


def look_at_all(service: Service, agents: Iterable[Agent]) -> dict[str, Sighting | Reason]:
    """Look at many agents, with one request to each machine. Gives what is seen of each, by its name."""
    seen: dict[str, Sighting | Reason] = {}
    in_panes = defaultdict(list)
    for agent in agents:
        if isinstance(agent, PaneAgent) and agent.machine:
            in_panes[agent.machine].append(agent)
        else:
            seen[agent.name] = agent.look()
    for machine, there in in_panes.items():
        seen |= look_at_panes(service, machine, there)
    return seen


def running(service: Service, name: str) -> dict[str, str | int | None] | None:
    """Describe an agent's process. By this a hook or an MCP server tells whether it was started by that agent."""
    if isinstance(seen := agent_named(service, name).look(), Reason):
        return None
    return {"harness": seen.session.harness, "pid": seen.pid, "conversation": seen.session.conversation}


def candidates(agents: Sequence[Agent], *, fresh: bool) -> list[Candidate]:
    """Ask the machines about these agents, side by side. What the store says is added at the gate."""
    if len(agents) < 2:
        return [agent.candidate(fresh=fresh) for agent in agents]
    with ThreadPoolExecutor(min(len(agents), 8)) as threads:
        return list(threads.map(lambda agent: agent.candidate(fresh=fresh), agents))


def name_of(inventory: Inventory, session: Session) -> str:
    """Give the policy's name for the agent in a session, or else its machine and pane."""
    place = session.machine, session.agent_id
    named = (name for name, known in inventory.names.items() if (known.machine, known.agent_id) == place)
    return next(named, "/".join(place))


def in_policy(service: Service, text: str) -> str | None:
    """The policy's spelling of an agent's name."""
    alike = (name for name in service.policy.agents if name.casefold() == text.strip().casefold())
    return text if text in service.policy.agents else next(alike, None)


def named(service: Service, text: str) -> str:
    """The agent that a policy name or `HOST/AGENT_ID` stands for."""
    if name := in_policy(service, text):
        return name
    host, _, agent_id = text.strip().rpartition("/")
    return in_pane(service, host or None, agent_id)


def in_pane(service: Service, machine: str | None, agent_id: str) -> str:
    """`machine` is as `agents` gives it: None for this host."""
    if machine == INBOX and agent_id in service.policy.agents:
        return agent_id
    inventory = service.machines.inventory()
    for session in (sighting.session for sighting in inventory.sightings):
        if session.agent_id == agent_id and (machine or "local") in (session.machine, session.host):
            return name_of(inventory, session)
    raise Refusal(
        Kind.AGENT_NOT_FOUND, "No running agent has that name or pane.", "Take one from `coordinator agents`."
    )
