"""A stand-in for the `herdr` command, over scripted agents in tmux: `python herdr_program.py FOLDER ARGUMENTS`.

It is written from Herdr's documentation. FOLDER/herdr.json sets it up, and every call goes to FOLDER/calls.jsonl.
Like Herdr, it calls a screen that it does not know idle, and prompts a working agent without complaint.
"""

import json
import os
import re
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

STATUS = {"working": "working", "dialog": "blocked"}


class Exit(Exception):
    """The exit code, and what goes to standard error."""


def error(code):
    return Exit(1, {"id": "cli:agent", "error": {"code": code, "message": "free text"}})


def result(kind, **payload):
    return {"id": "cli:agent", "result": {"type": kind, **payload}}


def values(options, name):
    return [options[index + 1] for index, option in enumerate(options) if option == name]


class Server:
    def __init__(self, setup, machine):
        self.setup = setup
        self.agents = [agent for agent in setup["agents"] if agent["machine"] == machine]

    def answer(self, words):
        match words:
            case ["status", "server", "--json"]:
                return {"running": self.setup["running"], "version": self.setup["version"], "protocol": 22}
            case ["machine", "list", "--json"]:
                return self.setup.get("machine_list", self.setup["machines"])
            case _ if not self.setup["running"]:
                raise error("server_not_running")
            case ["agent", "list"]:
                return result("agent_list", agents=[self.record(agent) for agent in self.agents if self.alive(agent)])
            case ["agent", "get", target]:
                return result("agent_info", agent=self.record(self.find(target)))
            case ["agent", "read", target, "--source", "visible", *options]:
                return self.tmux(self.find(target), "capture-pane", "-ep" if "ansi" in options else "-p")
            case ["agent", "wait", target, *options]:
                return result("agent_info", agent=self.wait(self.find(target), options))
            case ["agent", "prompt", target, text, *options]:
                return result("agent_prompted", agent=self.prompt(self.find(target), text, options))
            case ["pane", "process-info", "--pane", pane]:
                return result("pane_process_info", process_info=self.processes(self.find(pane)))
            case ["workspace" | "tab", *_] | ["agent", "start", *_]:
                return self.arrange(words)
        raise Exit(2, "usage: herdr agent ...")

    def arrange(self, words):
        """Workspaces and tabs. It runs any kind of agent, where Herdr knows only its own list."""
        workspaces, tabs = self.setup.setdefault("workspaces", []), self.setup.setdefault("tabs", [])
        option = {word: value for word, value in pairwise(words) if word.startswith("--")}
        match words:
            case ["workspace", "list"]:
                return result("workspace_list", workspaces=workspaces)
            case ["workspace", "create", *_]:
                workspaces.append({"workspace_id": f"w{len(workspaces) + 2}", "label": option["--label"]})
                return result("workspace_created", workspace=workspaces[-1])
            case ["tab", "list", "--workspace", workspace]:
                return result("tab_list", tabs=[tab for tab in tabs if tab["workspace_id"] == workspace])
            case ["tab", "create", *options]:
                workspace, number = option["--workspace"], len(tabs) + 2
                ids = {
                    "workspace_id": workspace,
                    "tab_id": f"{workspace}:t{number}",
                    "pane_id": f"{workspace}:p{number}",
                }
                tabs.append(ids | {"label": option["--label"], "cwd": option["--cwd"], "env": values(options, "--env")})
                return result("tab_created", tab=tabs[-1], root_pane=ids)
            case ["tab", "close", tab_id]:
                for agent in (each for each in self.agents if each["overrides"].get("tab_id") == tab_id):
                    self.tmux(agent, "kill-pane")
                    self.setup["agents"].remove(agent)
                tabs[:] = [tab for tab in tabs if tab["tab_id"] != tab_id]
                return result("ok")
            case ["agent", "start", name, "--kind", kind, "--pane", pane, "--", *arguments]:
                return self.start(name, [kind, *arguments], next(tab for tab in tabs if tab["pane_id"] == pane))
        raise Exit(2, "usage: herdr tab ...")

    def start(self, name, argv, tab):
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
            raise error("invalid_agent_name")
        if not tab.get("has_shell"):  # a new pane's shell takes a moment
            tab["has_shell"] = True
            raise error("agent_pane_busy")
        session = ["new-session", "-dPF", "#{pane_id}", "-c", tab["cwd"].replace("#", "##"), "env", *tab["env"], *argv]
        pane = subprocess.check_output(["tmux", "-S", self.setup["socket"], *session], text=True).strip()
        agent = {"name": name, "machine": None, "pane_id": tab["pane_id"], "tmux_pane": pane, "argv": argv}
        agent |= {"log": f"{argv[-2]}/log.jsonl", "cwd": tab["cwd"], "overrides": {"tab_id": tab["tab_id"]}}
        self.setup["agents"].append(agent)
        while not Path(agent["log"]).exists() or not Path(agent["log"]).read_text():
            time.sleep(0.01)
        return result("agent_started", agent=self.record(agent))

    def find(self, target):
        for agent in self.agents:
            if target in (agent["name"], agent["pane_id"]) and self.alive(agent):
                return agent
        raise error("agent_not_found")

    def events(self, agent):
        """Those of the agent's latest process."""
        lines = Path(agent["log"]).read_text(encoding="utf-8").split("\n")[:-1]
        events = [json.loads(line) for line in lines]
        return events[max(index for index, event in enumerate(events) if event["event"] == "started") :]

    def states(self, agent):
        return ["idle", *(event["state"] for event in self.events(agent) if event["event"] == "state")]

    def alive(self, agent):
        return self.states(agent)[-1] != "exit"

    def record(self, agent):
        states = self.states(agent)
        return {
            "terminal_id": f"term_{agent['name']}",
            "name": agent["name"],
            "agent": "toy",
            "agent_status": "done" if states[-2:] == ["working", "idle"] else STATUS.get(states[-1], "idle"),
            "workspace_id": "w1",
            "tab_id": "w1:t1",
            "pane_id": agent["pane_id"],
            "focused": False,
            "state_change_seq": len(states),
            "cwd": agent["cwd"],
            "revision": 0,
            **agent["overrides"],
        }

    def processes(self, agent):
        shell_pid = self.tmux(agent, "display-message", "-p", last=["#{pane_pid}"])
        program = {"pid": self.events(agent)[0]["pid"], "name": "python", "argv": agent["argv"]}
        return {"pane_id": agent["pane_id"], "shell_pid": int(shell_pid), "foreground_processes": [program]}

    def prompt(self, agent, text, options):
        before, fault = self.record(agent), self.setup["fault"]
        if before["agent_status"] == "blocked":
            raise error("agent_blocked")
        if not fault or fault["typed"]:
            buffer = f"herdr-{os.getpid()}"
            load = ["load-buffer", "-b", buffer, "-", ";"]
            self.tmux(agent, *load, "paste-buffer", "-rdb", buffer, stdin=f"\x1b[200~{text}\x1b[201~\r")
        if fault:
            raise error(fault["code"]) if fault["exit"] is None else Exit(fault["exit"], fault["code"])
        if "--wait" not in options:
            return before
        stalls = time.monotonic() + self.setup["stall_seconds"]
        while self.record(agent)["state_change_seq"] == before["state_change_seq"]:
            if time.monotonic() > stalls:
                raise error("agent_prompt_stalled")
            time.sleep(0.01)
        return self.wait(agent, options)

    def wait(self, agent, options):
        deadline = time.monotonic() + int(values(options, "--timeout")[0]) / 1000
        while (record := self.record(agent))["agent_status"] not in values(options, "--until"):
            if time.monotonic() > deadline:
                raise error("timeout")
            time.sleep(0.01)
        return record

    def tmux(self, agent, *words, last=(), stdin=""):
        argv = ["tmux", "-u", "-S", self.setup["socket"], *words, "-t", agent["tmux_pane"], *last]
        return subprocess.run(argv, input=stdin, capture_output=True, check=True, encoding="utf-8").stdout


def run(setup, words):
    if words[0] != "--machine":
        return Server(setup, None).answer(words)
    if not any(machine["label"] == words[1] and machine["enabled"] for machine in setup["machines"]):
        raise Exit(2, "unknown machine")
    if words[1] in setup["down"]:
        raise Exit(1, "Error: ssh connection failed")
    return Server(setup, words[1]).answer(words[2:])


def main(folder, words, socket):
    """The exit code, and what is printed."""
    setup = json.loads(Path(folder, "herdr.json").read_text())
    try:
        code, answer = 0, run(setup, words)
    except Exit as stop:
        code, answer = stop.args
    if words[0] in ("workspace", "tab") or words[:2] == ["agent", "start"]:
        Path(folder, "herdr.json").write_text(json.dumps(setup))
    with Path(folder, "calls.jsonl").open("a") as log:
        log.write(json.dumps({"words": words, "answer": answer, "socket": socket}) + "\n")
    return code, answer if isinstance(answer, str) else json.dumps(answer)


if __name__ == "__main__":
    code, text = main(sys.argv[1], sys.argv[2:], os.environ.get("HERDR_SOCKET_PATH"))
    print(text, file=sys.stderr if code else sys.stdout)
    sys.exit(code)
