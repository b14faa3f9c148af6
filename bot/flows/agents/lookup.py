"""Finding an agent, by its name in the policy or by its pane."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bot.domain.agents import AgentState, Inventory, Session, Sighting
from bot.domain.authorization.agent_checks import MINIMUM_AGE, Candidate
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.policy.model import Pool
from bot.flows.service import Service

INBOX = "inbox"
SURVEY_LIFE = 60  # seconds for which another replica's last look stands in for one's own


def place_of(service: Service, name: str) -> tuple[str, str]:
    """The machine and the pane. An agent with no name in the policy goes by `machine/agent_id`."""
    agent = service.policy.agents.get(name)
    if agent:
        return (INBOX, name) if agent.via else (agent.machine, agent.pane or "")
    machine, _, pane = name.rpartition("/")
    if pool := service.policy.pool_of(name):
        return pool.machine, _window_target(service, pool, machine, pane) if machine else ""
    return machine, pane


def _window_target(service: Service, pool: Pool, name: str, window: str) -> str:
    with suppress(Refusal):  # its machine is another replica's, where no pane is needed here
        return service.machines.windows(pool.machine).target(name, window)
    return window


def attach(service: Service, machine: str, pool: str, window: str | None = None) -> str:
    """What a person types to see a pool's window, or all of them."""
    with suppress(Refusal):
        return service.machines.windows(machine).attach(pool, window)
    return f"On {served_elsewhere(service, machine) or machine}, look for {window or pool}."


def root_machine(service: Service, machine: str) -> str:
    """The policy's machine through which `machine` is reached."""
    return INBOX if machine == INBOX else service.policy.full_name(machine).partition("/")[0]


def served_elsewhere(service: Service, machine: str) -> str | None:
    """The host whose replica serves the machine, if that is not this one."""
    table = service.policy.machines.get(root_machine(service, machine))
    return table.runs_on if table and not service.machines.serves(machine) else None


def require_here(service: Service, machine: str) -> None:
    if host := served_elsewhere(service, machine):
        message = f"Machine `{machine}` is served by the replica on `{host}`."
        raise Refusal(Kind.COMMAND_FAILED, message, "Point COORDINATOR_URL at that replica.")


def inbox_sighting(name: str) -> Sighting:
    session = Session(machine=INBOX, host=INBOX, agent_id=name, harness=INBOX, process=INBOX)
    return Sighting(session=session, state=AgentState.IDLE, started_at=0)


def not_found(name: str) -> Reason:
    next_step = "Start it there, or correct its `pane` in the policy; `coordinator agents` lists what runs."
    return Reason(Kind.AGENT_NOT_FOUND, f"No known agent is running in the pane of `{name}`.", next_step)


def look(service: Service, name: str) -> Sighting | Reason:
    machine, pane = place_of(service, name)
    if not machine:
        return Reason(
            Kind.AGENT_NOT_FOUND, f"The policy has no agent `{name}`.", "Add it to the policy, or name another."
        )
    if name in service.policy.pools:
        message = f"`{name}` is a pool, whose agents are started for a label's brief."
        return Reason(Kind.AGENT_NOT_FOUND, message, "Name one of the agents that `coordinator agents` lists.")
    if machine == INBOX:
        return inbox_sighting(name)
    if host := served_elsewhere(service, machine):
        with service.store.read() as tx:
            survey = tx.sightings.get(root_machine(service, machine))
        if not survey or tx.now - survey.at > SURVEY_LIFE:
            message = f"No replica on `{host}` has looked at `{name}` lately."
            return Reason(Kind.TIMEOUT, message, "Start the service on that host.")
        return survey.agents.get(name) or survey.fault or not_found(name)
    try:
        return service.machines.look(machine, [pane]).get(pane) or not_found(name)
    except Refusal as refusal:
        return refusal.reason


def running(service: Service, name: str) -> dict[str, str | int | None] | None:
    """By this a hook or an MCP server tells whether it was started by that agent."""
    if isinstance(seen := look(service, name), Reason):
        return None
    return {"harness": seen.session.harness, "pid": seen.pid, "conversation": seen.session.conversation}


def candidates(service: Service, names: Sequence[str], *, fresh: bool) -> list[Candidate]:
    """What the machines say of these agents. What the store says is added at the gate."""
    if len(names) < 2:
        return [_candidate(service, name, fresh) for name in names]
    with ThreadPoolExecutor(min(len(names), 8)) as pool:
        return list(pool.map(lambda name: _candidate(service, name, fresh), names))


def _candidate(service: Service, name: str, fresh: bool) -> Candidate:
    agent, login = service.policy.agents.get(name), service.policy.login_of(name)
    if pool := service.policy.pools.get(name):
        return Candidate(name, None, login=login, repos=_repos_of(service, pool))
    sighting, repos = look(service, name), agent.repos if agent else None
    if service.policy.pool_of(name):
        repos = ()  # its repository was made for this handoff, so git need not be asked
    if isinstance(sighting, Reason):
        return Candidate(name, sighting, login=login, repos=repos or ())
    machine, dirty = sighting.session.machine, False
    if sighting.cwd and not served_elsewhere(service, machine):
        try:
            workspace = service.machines.workspace(machine)
            repos = _with_new_names(service, workspace.remotes(sighting.cwd)) if repos is None else repos
            dirty = fresh and workspace.is_dirty(sighting.cwd)
        except Refusal as refusal:
            return Candidate(name, refusal.reason, login=login, repos=repos or ())
    age = MINIMUM_AGE if machine == INBOX else service.now() - sighting.started_at
    return Candidate(name, sighting, age, login, repos or (), dirty)


def _repos_of(service: Service, pool: Pool) -> tuple[str, ...]:
    """If they cannot be told, any: the start then meets the fault, and pauses the pool."""
    with suppress(Refusal):
        return _with_new_names(service, service.machines.windows(pool.machine).repos(pool))
    return ()


def _with_new_names(service: Service, remotes: Iterable[str]) -> tuple[str, ...]:
    """A checkout's remote keeps working under a repository's old name."""
    remotes = tuple(remotes)
    with service.store.read() as tx:
        renames = tx.meta.renames.get()
    return (*remotes, *(new for new, old in renames.items() if old in remotes))


def name_of(inventory: Inventory, session: Session) -> str:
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
