"""A tmux server of its own, with scripted agents in it, for the demo and the tests."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import psutil

from bot.domain.errors import Kind, Refusal
from bot.sandbox import agent

T = TypeVar("T")


def _wait(condition: Callable[[], T | None], what: str, seconds: float = 30) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise Refusal(
                Kind.TIMEOUT, f"The scripted agent did not {what} in {seconds} s.", "Try again on a quieter machine."
            )
        time.sleep(0.01)
    return found


class PrivateTmux:
    """It shares no socket, configuration or home folder with the user's tmux, and leaves nothing running."""

    def __enter__(self) -> Self:
        if not shutil.which("tmux"):
            raise Refusal(Kind.COMMAND_FAILED, "tmux is not installed.", "Run: apt install tmux, or brew install tmux.")
        self.folder = Path(tempfile.mkdtemp(prefix="panes-", dir="/tmp")).resolve()  # a socket's path must be short
        self.socket = str(self.folder / "tmux.sock")
        (self.folder / "tmux.conf").write_text("set -g remain-on-exit on\nset -g default-shell /bin/sh\n")
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def stop(self) -> None:
        """End the server and all that runs in it, suspended programs too."""
        with suppress(subprocess.CalledProcessError, psutil.NoSuchProcess):
            server = psutil.Process(int(self.run("display-message", "-p", "#{pid}")))
            for program in server.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    program.kill()
            self.run("kill-server")
            _wait(lambda: server.status() == psutil.STATUS_ZOMBIE, "let tmux end")

    def run(self, *arguments: str) -> str:
        """Run one tmux command against this server."""
        argv = ["tmux", "-u", "-S", self.socket, "-f", str(self.folder / "tmux.conf"), *arguments]
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self.folder), "LANG": "C.UTF-8"}
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=30)
        return done.stdout.decode(errors="replace").rstrip("\n")

    def start(self, session_name: str, argv: Sequence[str], cwd: str | Path | None = None) -> str:
        """Run any program in a new session, and give its pane's id."""
        place = ["-s", session_name, "-c", str(cwd or self.folder), "-x", "120", "-y", "50"]
        return self.run("new-session", "-dP", "-F", "#{pane_id}", *place, f"exec {shlex.join(argv)}")

    def start_agent(
        self, session_name: str, cwd: str | Path | None = None, *, turn_seconds: float = 0.5, in_shell: bool = False
    ) -> "ScriptedAgent":
        """Start a scripted agent in a new session, and wait for its prompt.

        With `in_shell` it is typed at an interactive shell, which gets the keyboard back when the agent stops.
        """
        scripted = ScriptedAgent(self, session_name, turn_seconds)
        scripted.pane_id = self.start(session_name, ["sh", "-i"] if in_shell else scripted.argv, cwd)
        if in_shell:
            self.run("send-keys", "-t", scripted.pane_id, shlex.join(scripted.argv), "Enter")
        scripted.wait_for_start()
        return scripted


class CommandResult(NamedTuple):
    code: int
    output: str  # with standard error
    seconds: float


class ScriptedAgent:
    """The handle on one agent. Each steering method returns once the screen shows the result."""

    def __init__(self, tmux: PrivateTmux, session_name: str, turn_seconds: float = 0.5) -> None:
        self.tmux = tmux
        self.target = f"{session_name}:0.0"
        self.pane_id = ""
        self.folder = Path(tempfile.mkdtemp(prefix="agent-", dir=tmux.folder))
        self.argv = [sys.executable, "-IS", agent.__file__, str(self.folder), str(turn_seconds)]

    def events(self, kind: str) -> list[dict[str, Any]]:
        """Return its log's records of one kind. Each has the time, `at`."""
        log = self.folder / "log.jsonl"
        lines = log.read_text(encoding="utf-8").split("\n")[:-1] if log.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def messages(self) -> list[str]:
        """Return the texts that it has taken as turns."""
        return [event["text"] for event in self.events("message")]

    def swallowed(self) -> list[str]:
        """Return the texts that it took with no sign of it."""
        return [event["text"] for event in self.events("swallowed")]

    def stray_keys(self) -> list[str]:
        """Return the input that came while it was not idle, and any Enter on an empty prompt."""
        return [event["text"] for event in self.events("stray")]

    def resets(self) -> int:
        """Count how often its context was reset."""
        return len(self.events("reset"))

    @property
    def pid(self) -> int:
        """Return the id of its process."""
        return int(self.events("started")[-1]["pid"])

    def screen(self) -> str:
        """Return what its pane shows."""
        return self.tmux.run("capture-pane", "-p", "-t", self.pane_id)

    def start_command(self, *argv: str) -> Callable[[], CommandResult | None]:
        """Have the agent run a command, with its own folder, variables and confinement.

        Returns a function that gives the result once there is one.
        """
        earlier = len(self.events("ran"))
        (self.folder / "command.json").write_text(json.dumps(argv), encoding="utf-8")
        self._send_word("run")

        def read_result() -> CommandResult | None:
            ran = self.events("ran")[earlier:]
            return CommandResult(ran[0]["code"], ran[0]["output"], ran[0]["seconds"]) if ran else None

        return read_result

    def run_command(self, *argv: str, seconds: float = 30) -> CommandResult:
        """Start a command as `start_command` does, and wait for its result."""
        return _wait(self.start_command(*argv), f"finish `{shlex.join(argv)}`", seconds)

    def hold(self) -> None:
        """Make each turn from now on last until `finish` or `release`."""
        self._steer("hold")

    def finish(self) -> None:
        """End the turn, dialog or usage limit."""
        self._steer("idle")

    def release(self) -> None:
        """Finish, and let later turns end by themselves again."""
        self._steer("release")

    def work(self) -> None:
        """Be mid-turn until `finish`, as if someone else had prompted it."""
        self._steer("working")

    def show_dialog(self) -> None:
        """Open a dialog, which stays until `finish`."""
        self._steer("dialog")

    def hit_limit(self) -> None:
        """Show a usage limit, which stays until `finish`."""
        self._steer("limit")

    def swallow_next(self) -> None:
        """Take the next prompt and show no sign of it."""
        self._steer("swallow")

    def exit(self) -> None:
        """Make it exit as a program does when it is asked to."""
        self._steer("exit")
        _wait(lambda: self._status() == psutil.STATUS_ZOMBIE, "exit")

    def kill(self) -> None:
        """End it with no chance to clear its screen."""
        os.kill(self.pid, signal.SIGKILL)
        _wait(lambda: self._status() == psutil.STATUS_ZOMBIE, "die")

    def suspend(self) -> None:
        """Stop its process, as Ctrl-Z would. Only `in_shell`: tmux wakes a pane's first process as soon as it stops."""
        os.kill(self.pid, signal.SIGSTOP)
        _wait(lambda: self._status() == psutil.STATUS_STOPPED, "stop")

    def restart(self) -> None:
        """Start a new process in the same pane, with the same log."""
        starts = len(self.events("started"))
        self.tmux.run("respawn-pane", "-k", "-t", self.pane_id, *self.argv)
        self.wait_for_start(starts)

    def wait_for_start(self, earlier_starts: int = 0) -> None:
        """Wait until it has started once more than `earlier_starts`, and shows its prompt."""
        _wait(lambda: len(self.events("started")) > earlier_starts and self._has_shown("toy>", "started"), "start")

    def _has_shown(self, status: str, since: str) -> bool:
        """A message may follow so soon after the last event of the kind `since` that no look catches the prompt."""
        if self.screen().rpartition("\n")[2].startswith(status):
            return True
        return any(message["at"] > self.events(since)[-1]["at"] for message in self.events("message")[-1:])

    def _status(self) -> str:
        try:
            return psutil.Process(self.pid).status()
        except psutil.NoSuchProcess:
            return psutil.STATUS_ZOMBIE

    def _send_word(self, word: str) -> None:
        control = os.open(self.folder / "control", os.O_WRONLY | os.O_NONBLOCK)
        os.write(control, f"{word}\n".encode())
        os.close(control)

    def _steer(self, word: str) -> None:
        def count_taken() -> int:
            return sum(event["word"] == word for event in self.events("steered"))

        taken = count_taken()
        self._send_word(word)
        _wait(lambda: count_taken() > taken, f"take {word!r}")
        if word in agent.STATUS or word in ("idle", "release"):
            status = agent.STATUS.get(word, "toy>")
            _wait(lambda: self._has_shown(status, "steered"), f"show {status!r}")
