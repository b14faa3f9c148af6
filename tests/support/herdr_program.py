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
        self.agents += self.agents_in_tabs()

    def answer(self, words):
        match words:
            case ["status", "server", "--json"]:
                told = {"running": self.setup["running"], "version": self.setup["version"]}
                return told | {"protocol": 22, "socket": self.setup["api_socket"]}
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
                return result("pane_process_info", process_info=self.processes(pane))
            case ["workspace" | "tab" | "pane", *_] | ["agent", "rename", *_]:
                return self.arrange(words)
            case [{"method": "layout.apply", "params": params}]:
                return self.apply_layout(params)
        raise Exit(2, "usage: herdr agent ...")

    def arrange(self, words):
        """Workspaces, tabs and panes. A tab has one pane, and a new workspace has a tab with a shell."""
        workspaces, tabs = self.setup["workspaces"], self.setup["tabs"]
        option = {word: value for word, value in pairwise(words) if word.startswith("--")}
        match words:
            case ["workspace", "list"]:
                return result("workspace_list", workspaces=workspaces)
            case ["workspace", "create", *_]:
                workspace = {"workspace_id": f"w{self.count()}", "label": option["--label"]}
                workspaces.append(workspace)
                tab = self.open_tab(workspace["workspace_id"], "1", option["--cwd"], ["sh", "-i"])
                return result("workspace_created", workspace=workspace, tab=tab, root_pane=tab)
            case ["tab" | "pane" as kind, "list", "--workspace", workspace]:
                return result(f"{kind}_list", **{f"{kind}s": [tab for tab in tabs if tab["workspace_id"] == workspace]})
            case ["tab", "close", tab_id]:
                return self.close_tab(self.find_tab(tab_id))
            case ["pane", "read", pane, "--source", "visible"]:
                return self.tmux(self.find_tab(pane), "capture-pane", "-p")
            case ["agent", "rename", pane, name]:
                if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
                    raise error("invalid_agent_name")
                self.find_tab(self.find(pane)["pane_id"])["name"] = name
                return result("ok")
        raise Exit(2, "usage: herdr tab ...")

    def apply_layout(self, params):
        """Only the socket takes this. With `tab_id` the new tab takes the place of that one."""
        if "tab_id" in params and "workspace_id" in params:
            raise error("invalid_target")
        old, pane = self.find_tab(params["tab_id"]) if "tab_id" in params else None, params["root"]
        tab = self.open_tab((old or params)["workspace_id"], params["tab_label"], pane["cwd"], pane["command"])
        if old:
            self.close_tab(old)
        return result("layout_apply", layout=tab)

    def count(self):
        self.setup["made"] += 1
        return self.setup["made"]

    def open_tab(self, workspace, label, cwd, argv):
        session = ["new-session", "-dPF", "#{pane_id}", "-c", cwd.replace("#", "##"), *argv]
        pane = subprocess.check_output(["tmux", "-S", self.setup["socket"], *session], text=True).strip()
        ids = {"tab_id": f"{workspace}:t{self.count()}", "pane_id": f"{workspace}:p{self.count()}"}
        self.setup["tabs"].append(ids | {"workspace_id": workspace, "label": label, "cwd": cwd, "tmux_pane": pane})
        return self.setup["tabs"][-1]

    def close_tab(self, tab):
        self.tmux(tab, "kill-pane")
        self.setup["tabs"].remove(tab)
        in_use = {each["workspace_id"] for each in self.setup["tabs"]}
        self.setup["workspaces"] = [each for each in self.setup["workspaces"] if each["workspace_id"] in in_use]
        return result("ok")

    def find_tab(self, tab_or_pane):
        for tab in self.setup["tabs"]:
            if tab_or_pane in (tab["tab_id"], tab["pane_id"]):
                return tab
        raise error("tab_not_found")

    def programs_in(self, tab):
        tty = self.tmux(tab, "display-message", "-p", last=["#{pane_tty}"]).strip()
        listed = subprocess.run(["ps", "-ww", "-t", tty, "-o", "pid=,args="], capture_output=True, text=True).stdout
        return [{"pid": int(pid), "name": argv[0], "argv": argv} for pid, *argv in map(str.split, listed.splitlines())]

    def agents_in_tabs(self):
        """It knows the scripted agent by its command line, as Herdr knows the real ones."""
        for tab in self.setup["tabs"]:
            for argv in (program["argv"] for program in self.programs_in(tab)):
                log = Path(argv[-2], "log.jsonl") if argv[1:2] == ["-IS"] else None
                if log and log.exists() and log.read_text():
                    yield {"name": None, **tab, "log": str(log), "overrides": {"tab_id": tab["tab_id"]}}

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
            "terminal_id": f"term_{agent.get('tab_id') or agent['name']}",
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

    def processes(self, pane):
        tab = next((tab for tab in self.setup["tabs"] if tab["pane_id"] == pane), None)
        agent = tab or self.find(pane)
        shell_pid = self.tmux(agent, "display-message", "-p", last=["#{pane_pid}"])
        programs = (
            self.programs_in(tab)
            if tab
            else [{"pid": self.events(agent)[0]["pid"], "name": "python", "argv": agent["argv"]}]
        )
        return {"pane_id": agent["pane_id"], "shell_pid": int(shell_pid), "foreground_processes": programs}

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
    """The exit code, and what is printed. A request on the socket comes as the only word."""
    setup = json.loads(before := Path(folder, "herdr.json").read_text())
    try:
        code, answer = 0, run(setup, words)
    except Exit as stop:
        code, answer = stop.args
    if setup != json.loads(before):
        (draft := Path(folder, f"herdr.{os.getpid()}")).write_text(json.dumps(setup))
        draft.replace(Path(folder, "herdr.json"))
    with Path(folder, "calls.jsonl").open("a") as log:
        log.write(json.dumps({"words": words, "answer": answer, "socket": socket}) + "\n")
    return code, answer if isinstance(answer, str) else json.dumps(answer)


if __name__ == "__main__":
    code, text = main(sys.argv[1], sys.argv[2:], os.environ.get("HERDR_SOCKET_PATH"))
    print(text, file=sys.stderr if code else sys.stdout)
    sys.exit(code)
