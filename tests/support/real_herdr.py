"""A real Herdr server with a socket and settings of its own, for a machine that has `herdr` on its PATH."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bot.sandbox.panes import ScriptedAgent
from bot.terminals.multiplexers.herdr_socket import send_request
from tests.support.herdr import AS_KNOWN_AGENT, HERDR_TOML
from tests.support.waiting import eventually

_SETTINGS = "[update]\nversion_check = false\nmanifest_check = false\n"  # so that it asks no other host
_SCRIPTED_AGENTS_SCREEN = """
id = "amp"

[[rules]]
id = "working"
state = "working"
region = "bottom_non_empty_lines(1)"
visible_working = true
contains = ["working"]

[[rules]]
id = "dialog"
state = "blocked"
region = "bottom_non_empty_lines(1)"
visible_blocker = true
contains = ["(y/n)"]
"""


class AgentInHerdr(ScriptedAgent):
    def screen(self):
        return self.tmux.read(self.pane_id).rstrip("\n")


class RealHerdr:
    """Its panes have `environment`, which by default is an empty home folder. Nothing of it is left running."""

    def __init__(self, environment=None):
        self._given, self._server = environment, None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="herdr-", dir="/tmp")).resolve()  # a socket's path must be short
        self.socket = str(self.folder / "herdr.sock")
        self.tables = f'{HERDR_TOML}socket = "{self.socket}"\n'
        own = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        self._environment = (self._given or own) | {"HERDR_SOCKET_PATH": self.socket}
        settings = Path(self._environment["HOME"], ".config/herdr")
        (settings / "agent-detection").mkdir(parents=True)
        (settings / "config.toml").write_text(_SETTINGS)
        (settings / "agent-detection/amp.toml").write_text(_SCRIPTED_AGENTS_SCREEN)
        self.start()
        return self

    def __exit__(self, *_):
        with suppress(psutil.Error):
            for process in [server := psutil.Process(self._server.pid), *server.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
        self._server.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self._server = subprocess.Popen(["herdr", "server"], env=self._environment, cwd=self.folder, **quiet)
        eventually(lambda: self.call("pane", "list")[0] == 0)

    def stop(self):
        self.call("server", "stop")
        self._server.wait(30)

    def call(self, *words):
        """Give a command's exit code, and what it printed."""
        done = subprocess.run(["herdr", *words], env=self._environment, capture_output=True, text=True, timeout=30)
        return done.returncode, done.stderr if done.returncode else done.stdout

    def request(self, method, params):
        return send_request(self.socket, method, params)

    def read(self, pane_id):
        return self.call("pane", "read", pane_id, "--source", "visible")[1]

    def list_panes(self):
        return self._result("pane", "list")["panes"]

    def list_first_pids(self):
        answers = (self.call("pane", "process-info", "--pane", pane["pane_id"]) for pane in self.list_panes())
        return [json.loads(text)["result"]["process_info"]["shell_pid"] for code, text in answers if not code]

    def start_agent(self, name):
        agent, tab = AgentInHerdr(self, name), self._result("workspace", "create", "--no-focus")["tab"]
        layout = {"tab_id": tab["tab_id"], "root": {"type": "pane", "command": [*AS_KNOWN_AGENT, *agent.argv]}}
        answer = json.loads(self.request("layout.apply", layout))
        agent.target, agent.pane_id = name, answer["result"]["layout"]["root"]["pane_id"]
        agent.wait_for_start()
        eventually(lambda: '"agent_status":"idle"' in self.call("agent", "rename", agent.pane_id, name)[1])
        return agent

    def _result(self, *words):
        return json.loads(self.call(*words)[1])["result"]


@pytest.fixture
def real_herdr():
    """No machine is expected to have it, so its absence is a skip in CI too."""
    if not shutil.which("herdr"):
        pytest.skip("herdr is not on PATH")
    with RealHerdr() as server:
        yield server
