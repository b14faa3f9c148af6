"""Checks of the policy's machines and agents."""

from collections.abc import Iterator
from contextlib import suppress

from bot.domain.agents import AgentState, Sighting
from bot.domain.authorization.agent_checks import not_ready
from bot.domain.errors import Kind, Reason, Refusal
from bot.domain.policy.model import Agent, Policy
from bot.environment import env_file
from bot.flows.doctor import pools
from bot.flows.doctor.findings import Finding, checked, failed, ok, refused, skipped, warning
from bot.settings import Settings
from bot.terminals.machines import Machines


def examine(settings: Settings, policy: Policy, machines: Machines) -> Iterator[Finding]:
    """Check each machine, each agent and each pool of the policy."""
    down = set()
    for machine, version in machines.versions().items():
        is_pooled = any(pool.machine == machine for pool in policy.pools.values())  # a pool starts tmux by itself
        if not isinstance(version, Reason):
            yield ok(f"machine {machine}", version)
        elif any(agent.pane and agent.machine == machine for agent in policy.agents.values()):
            down.add(machine)
            yield refused(f"machine {machine}", version)
        elif "machines" in policy.model_fields_set and not (is_pooled and version.kind is Kind.AGENT_NOT_FOUND):
            yield warning(f"machine {machine}", version.message, version.next_step)
    for name, agent in policy.agents.items():
        title = f"agent {name}"
        if not agent.pane:
            yield ok(title, "It fetches its work from the inbox.")
        elif not machines.serves(agent.machine):
            yield skipped(title, f"to be run on the host that serves {agent.machine}")
        elif agent.machine in down:
            yield skipped(title, f"the machine {agent.machine}")
        else:
            yield from checked(title, _agent(name, agent, settings, policy, machines))
    yield from pools.check_pools(settings, policy, machines)


def _agent(name: str, agent: Agent, settings: Settings, policy: Policy, machines: Machines) -> Iterator[Finding]:
    assert agent.pane
    title = f"agent {name}"
    if not (sighting := machines.look(agent.machine, [agent.pane]).get(agent.pane)):
        fix = (
            f"Start it there, or correct `pane` under [agents.{name}]. "
            "A program that is not built in needs [harnesses]."
        )
        yield failed(title, f"No known agent program runs in the pane {agent.pane} on {agent.machine}.", fix)
        return
    if sighting.state is not AgentState.WORKING and (reason := not_ready(name, sighting)):
        yield warning(title, f"{_program(sighting, machines)}: {reason.message}", reason.next_step)
    else:
        yield ok(title, f"{_program(sighting, machines)} in {agent.pane}, {sighting.state}.")
    if fault := machines.connection_fault(name, sighting):
        yield warning(title, fault.message, fault.next_step)
    if not sighting.cwd:
        return
    workspace = machines.workspace(sighting.session.machine)
    remotes = workspace.remotes(sighting.cwd) if agent.repos is None else []
    if remotes and not any(map(policy.covers, remotes)):
        fix = f"Start it in a checkout of one that is, or set `repos` under [agents.{name}]."
        yield warning(title, f"It works in {', '.join(remotes)}, which is not among the policy's repositories.", fix)
    machine = policy.machines.get(sighting.session.machine)
    if (machine and not machine.ssh) or (not machine and sighting.session.machine == "local"):
        files = (settings.policy, env_file(), settings.state_dir)
        if inside := [str(path) for path in files if path.exists() and path.resolve().is_relative_to(sighting.cwd)]:
            message = f"Its working folder holds {', '.join(inside)}, so it can give itself the owner's powers."
            yield warning(title, message, f"Keep Coordinator's files outside {sighting.cwd}.")


def _program(sighting: Sighting, machines: Machines) -> str:
    with suppress(Refusal):
        if version := machines.program_version(sighting.session):
            return f"{sighting.session.harness} {version}"
    return sighting.session.harness
