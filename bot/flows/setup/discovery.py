"""The agents that are running now, as candidates for the policy."""

import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bot.domain.agents import Sighting
from bot.domain.errors import Refusal
from bot.domain.policy.model import MULTIPLEXERS, Machine, Policy, Pool, matching
from bot.flows.setup.choices import Choices, Person
from bot.github import site
from bot.settings import Settings
from bot.terminals.hosts.local import LocalHost
from bot.terminals.machines import Machines
from bot.terminals.programs import PROGRAMS
from bot.terminals.workspace import Workspace


@dataclass(frozen=True)
class Found:
    name: str
    pane: str
    machine: str
    chosen: bool


def machine_name(machine: Machine) -> str:
    """Give the name that a machine gets in a new policy."""
    return "remote" if machine.ssh else "local"


def find_agents(settings: Settings, base: Policy, choices: Choices, person: Person) -> tuple[Machine, list[Found]]:
    """Unasked, only an agent in a checkout of one of the policy's repositories is chosen."""
    places = [choices.machine] if choices.machine else [Machine(via=via) for via in MULTIPLEXERS]
    if choices.panes:
        named = [Found(name, pane, machine_name(places[0]), True) for name, pane in choices.panes.items()]
        return places[0], named
    problems: list[str] = []
    for machine in places:
        policy = base.model_copy(update={"machines": {machine_name(machine): machine}})
        with closing(Machines(policy, settings.state_dir, hostname=settings.hostname)) as machines:
            inventory = machines.inventory()
            problems += inventory.unreachable.values()
            found: list[Found] = []
            for sighting in inventory.sightings:
                found.append(_consider(machines, sighting, base, {each.name for each in found}, person))
        if found:
            return machine, found
    person.tell(" ".join(["No running agent was found.", *problems[:1]]))
    return places[0], []


def _consider(machines: Machines, sighting: Sighting, policy: Policy, taken: set[str], person: Person) -> Found:
    session, remotes, pane = sighting.session, [], sighting.session.agent_id
    with suppress(Refusal):
        pane = machines.lasting_target(session)
        remotes = machines.workspace(session.machine).remotes(sighting.cwd) if sighting.cwd else []
    names = (session.harness if number == 1 else f"{session.harness}-{number}" for number in count(1))
    place = f"a checkout of {', '.join(remotes)}" if remotes else sighting.cwd or "an unknown folder"
    person.tell(f"Found {session.harness} in the pane {pane}, working in {place}.")
    fits = any(matching(policy.repos, repo) for repo in remotes)
    chosen = person.agrees("May Coordinator type approved briefs into that pane?", fits)
    return Found(next(name for name in names if name not in taken), pane, session.machine, chosen)


def find_pool(base: Policy, choices: Choices, person: Person) -> Pool | None:
    """In a clone of one of the policy's repositories, with an agent program on the PATH."""
    program = next(filter(shutil.which, PROGRAMS), None)
    if not program or choices.panes or (choices.machine and choices.machine.ssh):
        return None
    workspace, here = Workspace("local", LocalHost("local")), str(Path.cwd())
    with suppress(Refusal):
        if any(map(base.covers, workspace.remotes(here))) and (
            top := workspace.git(here, "rev-parse", "--show-toplevel")
        ):
            question = f"May Coordinator start {program} itself, confined to a copy of {top}, for each approved issue?"
            return Pool(start=(program,), checkouts=(top,)) if person.agrees(question, True) else None
    return None


def find_login(settings: Settings, base: Policy, machine: Machine) -> str | None:
    """Whom `gh` is set up for on the agents' machine."""
    policy = base.model_copy(update={"machines": {machine_name(machine): machine}})
    with suppress(Refusal), closing(Machines(policy, settings.state_dir, hostname=settings.hostname)) as machines:
        return machines.gh_login(machine_name(machine), site.web_host(settings.github_url))
    return None
