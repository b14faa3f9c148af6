import subprocess

import pytest

from bot.terminals import panes
from tests.support.handoff_repositories import desk, far_desk  # noqa: F401
from tests.support.herdr import herdr  # noqa: F401
from tests.support.panes import agent, make_fleet, tmux  # noqa: F401
from tests.support.real_herdr import real_herdr  # noqa: F401
from tests.support.sshd import sshd  # noqa: F401


@pytest.fixture(autouse=True)
def _short_quiet_after_a_reset(monkeypatch):
    monkeypatch.setattr(panes, "_QUIET_SECONDS", 0.05)


@pytest.fixture
def command_lines(monkeypatch):
    """Those of the programs that this process starts from now on."""
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **more: started.append(argv) or popen(argv, **more))
    return started
