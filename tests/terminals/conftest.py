import subprocess

import pytest

from tests.support.herdr import herdr  # noqa: F401
from tests.support.panes import agent, make_fleet, tmux  # noqa: F401
from tests.support.sshd import sshd  # noqa: F401


@pytest.fixture
def command_lines(monkeypatch):
    """Those of the programs that this process starts from now on."""
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **more: started.append(argv) or popen(argv, **more))
    return started
