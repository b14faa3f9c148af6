"""A stand-in for the `herdr` command, over scripted agents in tmux: `python herdr_program.py FOLDER ARGUMENTS`.

FOLDER/herdr.json sets it up, and every call goes to FOLDER/calls.jsonl. tests/terminals/test_herdr_answers.py holds it
to the answers of a real Herdr 0.8.2, but for saved machines, which are written from the documentation of 0.9.1.
Like Herdr, it calls a screen that it does not know idle, and prompts a working agent without complaint.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

STATUS = {"working": "working", "dialog": "blocked"}
SHELL = ["sh", "-i"]


class Exit(Exception):
    """The exit code, and what goes to standard error."""


def error(code):
    return Exit(1, {"id": "cli:agent", "error": {"code": code, "message": "free text"}})


def result(kind, **payload):
    return {"id": "cli:agent", "result": {"type": kind, **payload}}


def values(options, name):
    return [options[index + 1] for index, option in enumerate(options) if option == name]


class Server:
    """A tab has one pane, so one entry of `panes` stands for both. A workspace goes with its last."""

    def __init__(self, setup, machine):
        self.setup = setup
        self.panes = [pane for pane in setup["panes"] if pane.get("machine") == machine]

    def answer(self, words):
        match words:
            case ["status", "server", "--json"]:
                version = self.setup["version"] if self.setup["running"] else None
                return {"running": self.setup["running"], "version": version, "socket": self.setup["api_socket"]}
            case ["machine", "list", "--json"]:
                return self.setup.get("machine_list", self.setup["machines"])
            case ["server"]:
                return self.start()
            case _ if not self.setup["running"]:
                raise error("server_not_running")
            case ["server", "stop"]:
                return self.stop()
            case ["agent", *more]:
                return self.answer_for_agents(more)
            case [{"method": "layout.apply", "params": params}]:
                return self.apply_layout(params)
        return self.answer_for_places(words)

    def answer_for_agents(self, words):
        match words:
            case ["list"]:
                return result("agent_list", agents=[self.record(pane) for pane in self.panes if self.states(pane)])
            case ["wait", target, *options]:
                return result("agent_info", agent=self.wait(self.find_agent(target), options))
            case ["prompt", target, text, *options]:
                return result("agent_prompted", agent=self.prompt(self.find_agent(target), text, options))
            case ["rename", target, name]:
                if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
                    raise error("invalid_agent_name")
                (pane := self.find_agent(target))["name"] = name
                return result("agent_info", agent=self.record(pane))
        raise Exit(2, "usage: herdr agent ...")

    def answer_for_places(self, words):
        match words:
            case ["workspace", "list"]:
                return result("workspace_list", workspaces=self.setup["workspaces"])
            case ["workspace", "create", *options]:
                option = dict(pairwise(options))
                workspace = {"workspace_id": f"w{self.count()}", "label": option["--label"], "agent_status": "unknown"}
                self.setup["workspaces"].append(workspace)
                pane = self.open_tab(workspace["workspace_id"], {"cwd": option["--cwd"], "command": SHELL})
                return result("workspace_created", tab=self.describe_tab(pane))
            case ["tab", "list"]:
                return result("tab_list", tabs=[self.describe_tab(pane) for pane in self.panes])
            case ["pane", "list"]:
                return result("pane_list", panes=[self.describe_pane(pane) for pane in self.panes])
            case ["tab" | "pane", "close", place]:
                return self.close(self.find_pane(place))
            case ["pane", "read", pane_id, "--source", "visible", *options]:
                return self.tmux(self.find_pane(pane_id), "capture-pane", "-ep" if "ansi" in options else "-p")
            case ["pane", "run", pane_id, text]:
                self.submit(self.find_pane(pane_id), text)
                return ""
            case ["pane", "process-info", "--pane", pane_id]:
                return result("pane_process_info", process_info=self.processes(self.find_pane(pane_id)))
        raise Exit(2, "usage: herdr pane ...")

    def stop(self):
        """A pane's folder is saved as its program has last announced it, or else as that of its first process."""
        for pane in self.panes:
            announced, _, current = self.show(pane, "#{pane_path}\n#{pane_current_path}").partition("\n")
            pane["cwd"] = announced.removeprefix("file://") or current
            self.tmux(pane, "kill-pane")
        self.setup["running"] = False
        return ""

    def start(self):
        """Each pane comes back with its id and its label, and a shell in its folder."""
        for pane in self.panes:
            pane |= self.spawn(pane["cwd"], SHELL) | {"name": None, "log": None}
        self.setup["running"] = True
        return ""

    def apply_layout(self, params):
        """Only the socket takes this. With `tab_id` the new tab takes the place of that one."""
        if "tab_id" in params and "workspace_id" in params:
            raise error("invalid_target")
        old = self.find_pane(params["tab_id"]) if "tab_id" in params else None
        if (workspace := (old or params)["workspace_id"]) not in [each["workspace_id"] for each in self.panes]:
            raise error("workspace_not_found")
        pane = self.open_tab(workspace, params["root"])
        pane["tab_label"] = params["tab_label"]
        if old:
            self.close(old)
        return result("layout_apply", layout={"root": {"pane_id": pane["pane_id"]}})

    def count(self):
        self.setup["made"] += 1
        return self.setup["made"]

    def spawn(self, cwd, argv):
        place = ["-c", cwd.replace("#", "##"), "-e", "HERDR_PANE_ID=any"]
        command = ["tmux", "-S", self.setup["socket"], "new-session", "-dPF", "#{pane_id}", *place, *argv]
        return {"tmux_pane": subprocess.check_output(command, text=True).strip(), "terminal_id": f"term_{self.count()}"}

    def open_tab(self, workspace, root):
        ids = {"workspace_id": workspace, "tab_id": f"{workspace}:t{self.count()}"}
        ids["pane_id"] = f"{workspace}:p{self.count()}"
        pane = ids | {"label": root.get("label"), "cwd": root["cwd"]} | self.spawn(root["cwd"], root["command"])
        self.setup["panes"].append(pane)
        return pane

    def close(self, pane):
        with suppress(subprocess.CalledProcessError):
            self.tmux(pane, "kill-pane")
        self.setup["panes"].remove(pane)
        in_use = {each["workspace_id"] for each in self.setup["panes"]}
        self.setup["workspaces"] = [each for each in self.setup["workspaces"] if each["workspace_id"] in in_use]
        return result("ok")

    def find_pane(self, tab_or_pane):
        for pane in self.panes:
            if tab_or_pane in (pane["tab_id"], pane["pane_id"]):
                return pane
        raise error("pane_not_found")

    def find_agent(self, target):
        for pane in self.panes:
            if target in (pane.get("name"), pane["pane_id"]) and self.states(pane):
                return pane
        raise error("agent_not_found")

    def programs_in(self, pane):
        ps = ["ps", "-ww", "-t", self.show(pane, "#{pane_tty}"), "-o", "pid=,stat=,args="]
        for pid, state, *argv in map(str.split, subprocess.run(ps, capture_output=True, text=True).stdout.splitlines()):
            with suppress(OSError):
                told = {"argv": argv, "cmdline": " ".join(argv), "cwd": str(Path(f"/proc/{pid}/cwd").readlink())}
                yield from [{"pid": int(pid), "name": argv[0], **told}] * ("+" in state)

    def find_log(self, pane):
        """It knows a scripted agent that has HERDR_AGENT set, as Herdr knows a program behind a wrapper."""
        for program in self.programs_in(pane):
            with suppress(OSError):
                is_known = b"HERDR_AGENT=" in Path(f"/proc/{program['pid']}/environ").read_bytes()
                if is_known and program["argv"][1:2] == ["-IS"] and Path(program["argv"][-2], "log.jsonl").read_text():
                    return Path(program["argv"][-2], "log.jsonl")
        return None

    def states(self, pane):
        """Those of the latest process of the pane's agent. None if it has no agent."""
        if not (log := pane.get("log") or self.find_log(pane)):
            return None
        events = [json.loads(line) for line in Path(log).read_text(encoding="utf-8").split("\n")[:-1]]
        start = max(index for index, event in enumerate(events) if event["event"] == "started")
        states = ["idle", *(event["state"] for event in events[start:] if event["event"] == "state")]
        return None if states[-1] == "exit" else states

    def describe(self, pane):
        fields = {name: pane[name] for name in ("terminal_id", "workspace_id", "tab_id", "pane_id", "cwd")}
        fields |= {"foreground_cwd": pane["cwd"], "focused": False, "revision": 0, "agent_status": "unknown"}
        if states := self.states(pane):
            status = "done" if states[-2:] == ["working", "idle"] else STATUS.get(states[-1], "idle")
            fields |= {"agent": "toy", "agent_status": status, "state_change_seq": len(states)}
        return fields

    def describe_tab(self, pane):
        described = self.describe(pane)
        fields = {name: described[name] for name in ("workspace_id", "tab_id", "agent_status")}
        return fields | {"label": pane.get("tab_label", "1")}

    def describe_pane(self, pane):
        fields = self.describe(pane) | {"label": pane.get("label"), "state_change_seq": None}
        return {name: value for name, value in fields.items() if value is not None}

    def record(self, pane):
        return self.describe(pane) | ({"name": pane["name"]} if pane.get("name") else {}) | pane.get("overrides", {})

    def processes(self, pane):
        first, programs = int(self.show(pane, "#{pane_pid}")), list(self.programs_in(pane))
        return {"pane_id": pane["pane_id"], "shell_pid": first, "foreground_processes": programs}

    def submit(self, pane, text):
        buffer = f"herdr-{os.getpid()}"
        load = ["load-buffer", "-b", buffer, "-", ";", "paste-buffer", "-prdb", buffer, "-t", pane["tmux_pane"], ";"]
        self.tmux(pane, *load, "send-keys", last=["Enter"], stdin=text)

    def show(self, pane, tmux_format):
        return self.tmux(pane, "display-message", "-p", last=[tmux_format]).removesuffix("\n")

    def prompt(self, agent, text, options):
        before, fault = self.record(agent), self.setup["fault"]
        if before["agent_status"] == "blocked":
            raise error("agent_blocked")
        if not fault or fault["typed"]:
            self.submit(agent, text)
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
