import json
import os
import socket
from dataclasses import dataclass

import pytest

from bot.cli.main import main
from bot.environment import config_dir


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def kind(self):
        return self.json["error"]["kind"]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """The command, in this process, in an empty folder with a home and a state folder of its own."""
    for name in list(os.environ):
        if name.startswith(("COORDINATOR_", "XDG_", "CLAUDE", "CODEX_", "OPENCODE")):
            monkeypatch.delenv(name)
    for name in ("home", "here"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COORDINATOR_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path / "here")

    def run(*argv):
        capsys.readouterr()
        return Ran(main([str(word) for word in argv]), *capsys.readouterr())

    return run


@pytest.fixture
def config(cli):
    """The user's configuration folder, inside the test's home."""
    config_dir().mkdir(parents=True)
    return config_dir()


@pytest.fixture
def no_service(cli, monkeypatch):
    """The command points at a port that is this test's own, and on which nothing listens yet."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("COORDINATOR_URL", f"http://127.0.0.1:{held.getsockname()[1]}")
        monkeypatch.setenv("COORDINATOR_TOKEN", "cdt_any")
        yield held
