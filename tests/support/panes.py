"""Fixtures for real tmux panes. Import the ones that you use, or list this module in `pytest_plugins`."""

import os
import shlex

import pytest

from bot.domain.policy.model import parse_policy
from bot.sandbox.agent import HARNESS_TOML
from bot.sandbox.panes import PrivateTmux
from bot.terminals.machines import Machines
from tests.support import extras

BRIEF = "Brief from the owner.\n> Add a --version flag.\nEnd of the brief."


@pytest.fixture
def tmux():
    extras.program("tmux")
    with PrivateTmux() as server:
        yield server


@pytest.fixture
def agent(tmux):
    """An idle scripted agent in the pane `work:0.0`."""
    return tmux.start_agent("work")


@pytest.fixture
def make_fleet(tmp_path):
    """Makes a Machines on the host `desk` from a policy's tables. The scripted agent's harness is added."""
    fleets = []

    def make(tables):
        policy = parse_policy(f'repos = ["octo-owner/app"]\napprovers = ["octo-owner"]\n{tables}\n{HARNESS_TOML}')
        fleets.append(Machines(policy, tmp_path / "state", hostname="desk"))
        return fleets[-1]

    yield make
    for made in fleets:
        made.close()


def machine_toml(tmux, name="local"):
    return f'[machines.{name}]\nsocket = "{tmux.socket}"\n'


def see(fleet, agent, machine="local"):
    return fleet.look(machine, [agent.target])[agent.target]


def send(fleet, sighting, text=BRIEF):
    return fleet.send(sighting, text, fleet.mark(sighting))


def put_on_path(monkeypatch, program, argv):
    """Make `program` a script that runs `argv` with its own arguments added, and the first of its name on PATH."""
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
