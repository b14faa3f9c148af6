"""The handle on the stand-in for Herdr. Its fixture puts it on PATH, for the test and any service that it starts."""

import json
import socketserver
import sys
import threading

import pytest

from bot.terminals.hosts import local
from bot.terminals.protocol import Ran
from tests.support import herdr_program
from tests.support.panes import put_on_path

HERDR_TOML = '[machines.local]\nvia = "herdr"\n'
AS_KNOWN_AGENT = ["env", "HERDR_AGENT=amp"]  # Herdr takes what this runs for a program that it knows


class StandInHerdr:
    tables = HERDR_TOML

    def __init__(self, tmux, folder):
        self.tmux, self.folder, self._files = tmux, tmux.folder, folder
        setup = {"socket": tmux.socket, "api_socket": str(tmux.folder / "herdr.sock"), "machines": [], "down": []}
        setup |= {"workspaces": [], "panes": [], "made": 100, "fault": None}
        self._save(setup | {"version": "0.9.1", "running": True, "stall_seconds": 5})

    @property
    def setup(self):
        return json.loads((self._files / "herdr.json").read_text())

    def set(self, **settings):
        self._save(self.setup | settings)

    def _save(self, setup):
        (draft := self._files / "herdr.new").write_text(json.dumps(setup))
        draft.replace(self._files / "herdr.json")

    def call(self, *words):
        """Give a command's exit code, and what it printed."""
        return herdr_program.main(self._files, list(words), None)

    def request(self, method, params):
        return self.call({"method": method, "params": params})[1]

    def start(self):
        self.call("server")

    def stop(self):
        self.call("server", "stop")

    def list_first_pids(self):
        shown = (self.tmux.run("display", "-pt", pane["tmux_pane"], "#{pane_pid}") for pane in self.setup["panes"])
        return list(map(int, shown))

    def start_agent(self, name, cwd=None, *, machine=None, **options):
        """A scripted agent whose `target` is its Herdr name, and whose pane in Herdr is `w1:pN`."""
        agent, panes = self.tmux.start_agent(name, cwd, **options), self.setup["panes"]
        agent.target = name
        pane = {
            "name": name,
            "machine": machine,
            "workspace_id": "w1",
            "tab_id": f"w1:t{len(panes) + 1}",
            "pane_id": f"w1:p{len(panes) + 1}",
            "terminal_id": f"term_{name}",
            "tmux_pane": agent.pane_id,
            "log": str(agent.folder / "log.jsonl"),
            "cwd": str(cwd or self.tmux.folder),
        }
        self.set(panes=[*panes, pane])
        return agent

    def misreport(self, agent, /, **fields):
        """Put these fields in the agent's record, whatever is true."""
        panes = self.setup["panes"]
        self.set(panes=[pane | {"overrides": fields} if pane.get("name") == agent.target else pane for pane in panes])

    def save_machine(self, label, target="box", *, enabled=True, down=False):
        """The default target needs the `sshd` fixture."""
        machine = {"id": f"id-{label}", "label": label, "target": target, "session": "default", "enabled": enabled}
        self.set(machines=[*self.setup["machines"], machine], down=self.setup["down"] + [label] * down)

    def fail_prompts(self, code, *, typed=False, exit_code=None):
        """Answer with that error code. With `exit_code` it is printed as plain text."""
        self.set(fault={"code": code, "typed": typed, "exit": exit_code})

    def calls(self):
        log = self._files / "calls.jsonl"
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def prompts(self):
        return [call["words"] for call in self.calls() if "prompt" in call["words"][:4]]


@pytest.fixture
def herdr(tmux, tmp_path, monkeypatch):
    """Starting Python for each call is slow, so a bare `herdr` from this process is answered in it.

    With a socket, over ssh or from another process, the program on PATH is run.
    """
    folder, spawn = tmp_path / "herdr", local.spawn

    def answer(argv, *more):
        if argv[0] != "herdr":
            return spawn(argv, *more)
        code, text = herdr_program.main(folder, argv[1:], None)
        return Ran(code, b"", text) if code else Ran(0, f"{text}\n".encode(), "")

    monkeypatch.setattr(local, "spawn", answer)
    put_on_path(monkeypatch, folder / "herdr", [sys.executable, "-IS", herdr_program.__file__, str(folder)])
    stand_in = StandInHerdr(tmux, folder)
    tmux.run("start-server", ";", "set-option", "-g", "exit-empty", "off")

    class Request(socketserver.StreamRequestHandler):
        def handle(self):
            _, text = herdr_program.main(folder, [json.loads(self.rfile.readline())], None)
            self.wfile.write(f"{text}\n".encode())

    with socketserver.UnixStreamServer(stand_in.setup["api_socket"], Request) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield stand_in
        server.shutdown()
