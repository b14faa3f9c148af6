"""The token that setup saves is the owner's, and goes out only with the owner's own commands."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bot.domain.operations.looking import Whoami

SAVED, EXPORTED = "Bearer cdt_owner", "Bearer cdt_given"
# It stays the parent of the command. With an argument "terminal" it has a terminal, as an agent in a pane does.
PROGRAM = """
import os, pty, subprocess, sys
if sys.argv[1] == "terminal" and (pid := pty.fork()[0]):
    os.waitpid(pid, 0)
else:
    subprocess.run([sys.executable, "-m", "bot", "list"], start_new_session=True, capture_output=True)
"""


@pytest.fixture
def received(config):
    """The tokens that reach the address in the saved settings."""
    tokens = []

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            tokens.append(self.headers["Authorization"])
            self.send_error(404)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        (config / ".env").write_text(f"COORDINATOR_PORT={server.server_port}\nCOORDINATOR_TOKEN=cdt_owner\n")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tokens
        server.shutdown()


@pytest.fixture(autouse=True)
def mcp_asks_who_it_is(monkeypatch):
    monkeypatch.setattr("bot.mcp.server.serve", lambda client: client.call(Whoami, {}))


@pytest.mark.parametrize(
    ("mark", "line"),
    [
        ("CLAUDECODE", "verify x --accept-all-criteria"),
        ("CODEX_THREAD_ID", "verify x --agent builder"),
        ("OPENCODE", "report"),
        ("OPENCODE", "handover new x"),
        ("CLAUDECODE", "connect claude --remote"),
        (None, "mcp"),
        (None, "mcp --agent builder"),
        (None, "context --hook"),
    ],
)
def test_an_agent_never_uses_the_saved_token_but_may_be_given_one(cli, received, monkeypatch, mark, line):
    if mark:
        monkeypatch.setenv(mark, "1")
    assert "unauthorized" in cli(*line.split()).err
    assert received == []
    monkeypatch.setenv("COORDINATOR_TOKEN", "cdt_given")
    cli(*line.split())
    assert received == [EXPORTED]


def test_the_owner_uses_it_from_any_folder(cli, received):
    cli("list")
    assert received == [SAVED]


def test_an_agent_uses_its_own_file_and_is_not_told_to_make_an_owners_token(cli, received, monkeypatch):
    token = cli("token", "create", "--role", "agent", "--agent", "builder", "--json").json["token"]
    monkeypatch.setenv("CLAUDECODE", "1")
    error = cli("list", "--json").json["error"]
    assert "CLAUDECODE" in error["message"] and "--agent" in error["next_step"] and "token create" not in str(error)
    cli("list", "--agent", "builder")
    assert received == [f"Bearer {token}"]


@pytest.mark.parametrize(
    ("words", "sent"), [("terminal toy_agent", []), ("terminal an_editor", [SAVED]), ("daemon toy_agent", [SAVED])]
)
def test_a_program_that_the_policy_describes_is_an_agent_too(config, received, words, sent):
    (config / "coordinator.toml").write_text(f"[harnesses.toy]\ncommand = {json.dumps(' toy_agent$')}\nidle = 'x'\n")
    environ = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", PROGRAM, *words.split()], env=environ, start_new_session=True, check=True)
    assert received == sent
