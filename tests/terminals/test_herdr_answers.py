"""The stand-in for Herdr answers as a real one did. UPDATE_EXAMPLES=1 records the real one on PATH anew."""

import json
import os
import re
import sys
from pathlib import Path

from bot.sandbox import agent as scripted
from bot.sandbox.panes import ScriptedAgent
from bot.terminals.multiplexers import herdr_cli
from tests.support.herdr import AS_KNOWN_AGENT
from tests.support.waiting import eventually

RECORDING = Path(__file__).with_name("herdr_answers.json")
_MODELS = (herdr_cli.Record, herdr_cli.AgentSession, herdr_cli.Place, herdr_cli.ProcessInfo, herdr_cli.Program)
_ENVELOPE = {"result", "error", "type", "code", "agent", "agents", "panes", "tab", "tabs", "workspaces", "process_info"}
_READ = {name for model in (*_MODELS, herdr_cli.Server) for name in model.model_fields} | _ENVELOPE
_EXACT = {"type", "code", "agent_status", "label", "running"}
_WAIT = ("--wait", "--until", "working", "--until", "blocked", "--timeout", "6000")


def converse(herdr):
    """Make each kind of request that Coordinator makes, and give the exit code and the answer by what was asked."""
    answers, known, unknown = {}, ScriptedAgent(herdr, "known"), ScriptedAgent(herdr, "unknown")

    def ask(what, *words):
        code, text = herdr.call(*words)
        answers[what] = [code, json.loads(text) if text.startswith("{") else text.strip() if code != 2 else ""]
        return answers[what][1]

    def open_tab(what, place, label, command):
        pane = {"type": "pane", "label": label, "cwd": "/", "command": command}
        answer = json.loads(herdr.request("layout.apply", {**place, "tab_label": label, "focus": False, "root": pane}))
        answers[what] = [0, answer]
        return answer["result"]["layout"]["root"]["pane_id"] if "result" in answer else None

    def wait_until(words, *command):
        eventually(lambda: words in herdr.call(*command)[1].replace('": ', '":'))

    def steer(word, status):
        (known.folder / "control").write_text(f"{word}\n")
        wait_until(f'"agent_status":"{status}"', "agent", "list")

    ask("the status of a running server", "status", "server", "--json")
    ask("a command that it lacks", "agent", "dance")
    tab = ask("a new workspace", "workspace", "create", "--label", "pool", "--cwd", "/", "--no-focus")["result"]["tab"]
    workspace = {"workspace_id": tab["workspace_id"]}
    ask("the panes of a new workspace", "pane", "list")
    first = open_tab("a tab in another's place", {"tab_id": tab["tab_id"]}, "first", [*AS_KNOWN_AGENT, *known.argv])
    second = open_tab("one more tab", workspace, "second", unknown.argv)
    open_tab("a tab in a workspace that has gone", {"workspace_id": "w9"}, "third", ["sleep", "600"])
    for pane in (first, second):
        wait_until("toy>", "pane", "read", pane, "--source", "visible")
    wait_until('"agent_status":"idle"', "agent", "list")
    ask("a known and an unknown program", "pane", "list")
    ask("their tabs", "tab", "list")
    ask("a name that is not allowed", "agent", "rename", first, "No")
    ask("a name", "agent", "rename", first, "builder")
    ask("the agents", "agent", "list")
    ask("a pane's processes", "pane", "process-info", "--pane", first)
    ask("a pane's screen", "pane", "read", second, "--source", "visible")
    ask("a prompt for an unknown program", "agent", "prompt", second, "Hello")
    ask("text for an unknown program", "pane", "run", second, "Hello\nthere")
    assert eventually(unknown.messages) == ["Hello\nthere"]
    steer("hold", "idle")
    ask("a prompt that starts a turn", "agent", "prompt", first, "Hello\nthere", *_WAIT)
    ask("a wait that runs out", "agent", "wait", first, "--until", "blocked", "--timeout", "10")
    steer("dialog", "blocked")
    ask("a prompt at a dialog", "agent", "prompt", first, "Hello")
    assert (known.messages(), known.stray_keys()) == (["Hello\nthere"], [])
    ask("closing a pane", "pane", "close", second)
    ask("the processes of a closed pane", "pane", "process-info", "--pane", second)
    ask("the screen of a closed pane", "pane", "read", second, "--source", "visible")
    herdr.stop()
    ask("the status of a stopped server", "status", "server", "--json")
    ask("a request to a stopped server", "pane", "list")
    herdr.start()
    ask("the panes after a restart", "pane", "list")
    ask("the workspaces after a restart", "workspace", "list")
    ask("closing the last pane", "pane", "close", first)
    ask("the workspaces after that", "workspace", "list")
    return answers


def outline(value, key=""):
    """Keep what Coordinator reads of an answer. Of what differs from run to run, keep the type."""
    if isinstance(value, dict):
        return {name: outline(each, name) for name, each in value.items() if name in _READ}
    if isinstance(value, list) and key != "argv":
        return [outline(each, key) for each in value]
    return value if not key or key in _EXACT else type(value).__name__


def outline_all(answers):
    return {what: outline(answer) for what, answer in answers.items()}


def test_the_stand_in_answers_as_recorded(herdr):
    assert outline_all(converse(herdr)) == outline_all(json.loads(RECORDING.read_text()))


def test_a_real_herdr_answers_as_recorded(real_herdr):
    answers = converse(real_herdr)
    if os.environ.get("UPDATE_EXAMPLES"):
        lines = ",\n".join(f"{json.dumps(what)}: {json.dumps(answer)}" for what, answer in answers.items())
        lines = lines.replace(sys.executable, "python").replace(scripted.__file__, "agent.py")
        RECORDING.write_text("{\n" + re.sub(r"/tmp/herdr-\w+", "/tmp/herdr", lines) + "\n}\n")
    assert outline_all(answers) == outline_all(json.loads(RECORDING.read_text()))
