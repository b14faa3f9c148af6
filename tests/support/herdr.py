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


class StandInHerdr:
    def __init__(self, tmux, folder):
        self.tmux = tmux
        self.folder = folder
        self.setup = {"socket": tmux.socket, "agents": [], "machines": [], "down": [], "fault": None}
        self.setup |= {"api_socket": str(tmux.folder / "herdr.sock"), "workspaces": [], "tabs": [], "made": 1}
        self.set(version="0.9.1", running=True, stall_seconds=5)

    def tabs(self):
        return json.loads((self.folder / "herdr.json").read_text())["tabs"]

    def revive(self, argv):
        """Start a program in each tab in place of what ran there, as Herdr does for an agent after a restart."""
        for tab in self.tabs():
            self.tmux.run("respawn-pane", "-k", "-t", tab["tmux_pane"], *argv)

    def set(self, **settings):
        self.setup |= settings
        (draft := self.folder / "herdr.new").write_text(json.dumps(self.setup))
        draft.replace(self.folder / "herdr.json")

    def start_agent(self, name, cwd=None, *, machine=None, **options):
        """A scripted agent whose `target` is its Herdr name, and whose pane in Herdr is `w1:pN`."""
        agent = self.tmux.start_agent(name, cwd, **options)
        agent.target = name
        entry = {
            "name": name,
            "machine": machine,
            "pane_id": f"w1:p{len(self.setup['agents']) + 1}",
            "tmux_pane": agent.pane_id,
            "log": str(agent.folder / "log.jsonl"),
            "argv": agent.argv,
            "cwd": str(cwd or self.tmux.folder),
            "overrides": {},
        }
        self.set(agents=[*self.setup["agents"], entry])
        return agent

    def misreport(self, agent, /, **fields):
        """Put these fields in the agent's record, whatever is true."""
        next(entry for entry in self.setup["agents"] if entry["name"] == agent.target)["overrides"] = fields
        self.set()

    def save_machine(self, label, target="box", *, enabled=True, down=False):
        """The default target needs the `sshd` fixture."""
        machine = {"id": f"id-{label}", "label": label, "target": target, "session": "default", "enabled": enabled}
        self.set(machines=[*self.setup["machines"], machine], down=self.setup["down"] + [label] * down)

    def fail_prompts(self, code, *, typed=False, exit_code=None):
        """Answer with that error code. With `exit_code` it is printed as plain text."""
        self.set(fault={"code": code, "typed": typed, "exit": exit_code})

    def calls(self):
        log = self.folder / "calls.jsonl"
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

    class Request(socketserver.StreamRequestHandler):
        def handle(self):
            _, text = herdr_program.main(folder, [json.loads(self.rfile.readline())], None)
            self.wfile.write(f"{text}\n".encode())

    with socketserver.UnixStreamServer(stand_in.setup["api_socket"], Request) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield stand_in
        server.shutdown()
