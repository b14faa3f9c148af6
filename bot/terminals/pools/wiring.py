"""What a pool's agent is started with: flags and variables, and a home folder of its own if it is confined.

The user's settings stay as they are.
"""

import inspect
import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.terminals.confinement.model import Needs
from bot.terminals.hosts.local import LocalHost
from bot.terminals.programs import PROGRAMS, login_sync, program_in
from bot.terminals.programs.owner import FOLDER_VARIABLES, MODEL_VARIABLES, Owner
from bot.terminals.programs.wiring import Furnishing, PoolLaunch, Wiring
from bot.terminals.protocol import Host

_ASSIGNMENT = re.compile(r"(\w+)=(.*)")
_MOVE_SETTINGS = {"HOME", *FOLDER_VARIABLES, *(program.folder_variable for program in PROGRAMS.values())}


class Enclosure(NamedTuple):
    """Where a confined agent runs."""

    host: Host
    owner_home: str
    home: str  # the handoff's own
    repository: str
    checkout: str


class WiredAgent(NamedTuple):
    """All that starts one agent."""

    argv: Sequence[str]
    variables: Mapping[str, str]
    files: Mapping[str, str]  # the text of each, by its path
    needs: Needs = Needs()
    before: Sequence[str] = ()  # a command to run first, outside the confinement


def wire_agent(
    start: Sequence[str], repository: str, folder: str, command: str, resume: str | None, enclosure: Enclosure | None
) -> WiredAgent:
    """Return how to run the pool's `start` in a repository, with the launch's files in `folder`.

    `command` runs Coordinator as this agent. A program that is not built in has only that, on its PATH.
    """
    program = program_in(start)
    launch = PoolLaunch(start, repository, folder, command, resume, is_confined=enclosure is not None)
    wired = program.wirer.wire_launch(launch) if program else Wiring()
    if not enclosure:
        return WiredAgent([*start, *wired.arguments], wired.variables, wired.files)
    if program:  # inside, its settings are in its own home folder, wherever `start` says that the owner's are
        start = [word for word in start if word.partition("=")[0] not in _MOVE_SETTINGS]
    needs, login = furnish_home(launch.start, enclosure)
    agent = WiredAgent([*start, *wired.arguments], wired.variables, wired.files, needs)
    if not login:
        return agent
    script = f"{folder}/login_sync.py"
    python = sys.executable if isinstance(enclosure.host, LocalHost) else "python3"
    return agent._replace(
        files={**wired.files, script: inspect.getsource(login_sync)},
        before=[python, "-I", "-S", script, json.dumps(login), enclosure.home],
    )


def furnish_home(start: Sequence[str], enclosure: Enclosure) -> Furnishing:
    """Return what the program in `start` gets of its owner's. One that is not built in gets only its model's keys."""
    if not (program := program_in(start)):
        return Furnishing(Needs(passed=MODEL_VARIABLES))
    on_host = enclosure.host.run(["env"]).out.decode(errors="replace").splitlines()
    env = {**_read_assignments(on_host), "HOME": enclosure.owner_home, **_read_assignments(start)}
    return program.wirer.furnish_home(Owner(enclosure.host, env, enclosure.checkout), enclosure.repository)


def _read_assignments(words: Sequence[str]) -> dict[str, str]:
    return {found[1]: found[2] for word in words if (found := _ASSIGNMENT.fullmatch(word))}
