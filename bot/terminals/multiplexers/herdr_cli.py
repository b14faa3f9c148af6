"""Herdr's command line: its answers as values, and its failures by code."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from bot.domain.errors import Kind, Refusal
from bot.domain.values import Value
from bot.terminals.hosts.local import NOT_RUNNABLE, last_line
from bot.terminals.protocol import Host, Ran

T = TypeVar("T")


class Answer(Value):
    result: dict[str, Any]


class AgentSession(Value):
    value: str


class Record(Value):
    """One agent, or one pane. Herdr leaves out what is unset."""

    terminal_id: str
    pane_id: str
    agent_status: str
    tab_id: str = ""
    label: str = ""  # only a pane has it
    state_change_seq: int = 0
    name: str | None = None
    agent: str | None = None
    agent_session: AgentSession | None = None
    cwd: str | None = None
    foreground_cwd: str | None = None
    terminal_title: str | None = None
    launch_pending: bool = False


class Place(Value):
    """A workspace or a tab."""

    workspace_id: str
    tab_id: str = ""
    label: str = ""


class Program(Value):
    pid: int
    name: str
    argv: tuple[str, ...] | None = None
    cmdline: str | None = None
    cwd: str | None = None


class ProcessInfo(Value):
    shell_pid: int | None = None
    foreground_processes: tuple[Program, ...] = ()


class Server(Value):
    running: bool = True
    version: str | None = None
    socket: str | None = None


class SavedMachine(Value):
    label: str
    target: str
    enabled: bool = True


class Failure(Refusal):
    """`code` is Herdr's own, or `usage` or `not_runnable` for an exit that has none, or else `no_answer`."""

    def __init__(self, machine: str, code: str, why: str) -> None:
        self.code = code
        if code == "server_not_running":
            next_step = f"Start Herdr there, or correct `socket` under [machines.{machine.partition('/')[0]}]."
            super().__init__(Kind.AGENT_NOT_FOUND, f"No Herdr server is running on {machine}.", next_step)
        else:
            next_step = "Check that `herdr agent list` works there for the service's user."
            super().__init__(Kind.COMMAND_FAILED, f"herdr failed on {machine}: {why}", next_step)


class HerdrCli:
    def __init__(self, machine: str, host: Host, command: Sequence[str]) -> None:
        self.machine = machine
        self._command = command
        self._host = host

    def text(self, *arguments: str, timeout: float = 10) -> str:
        """Run a command of Herdr's, and give what it printed."""
        ran = self._host.run([*self._command, *arguments], timeout=timeout)
        if ran.code:
            raise self._failure(ran)
        return ran.out.decode(errors="replace")

    def result(self, shape: type[T], key: str, *arguments: str, timeout: float = 10) -> T:
        """What the answer's `result` holds under `key`."""
        answer = self._parsed(Answer, self.text(*arguments, timeout=timeout))
        return self._parsed(shape, json.dumps(answer.result.get(key)))

    def require_success(self, answer: str) -> None:
        """Raise the failure that a line from the socket reports, unless it has a result."""
        try:
            self._parsed(Answer, answer)
        except Failure:
            raise self._failure(Ran(1, b"", answer.strip())) from None

    def process_info(self, pane_id: str) -> ProcessInfo | None:
        """Ask what runs in a pane. Gives None if it has gone, or if Herdr has yet to start anything there."""
        try:
            return self.result(ProcessInfo, "process_info", "pane", "process-info", "--pane", pane_id)
        except Failure as failure:
            if failure.code == "pane_not_found":
                return None
            raise

    def server(self) -> Server:
        """Ask for the status of Herdr's server."""
        return self._parsed(Server, self.text("status", "server", "--json"))

    def saved_machines(self) -> list[SavedMachine]:
        """List the machines that are saved in Herdr."""
        return self._parsed(list[SavedMachine], self.text("machine", "list", "--json"))

    def _parsed(self, shape: type[T], text: str) -> T:
        try:
            return TypeAdapter(shape).validate_json(text)
        except ValidationError:
            raise Failure(self.machine, "no_answer", "its answer is not in the form that is known") from None

    def _failure(self, ran: Ran) -> Failure:
        if ran.code in NOT_RUNNABLE:
            return Failure(self.machine, "not_runnable", last_line(ran))
        if ran.code == 2:
            return Failure(self.machine, "usage", last_line(ran))
        with suppress(ValueError, LookupError, TypeError):
            code = str(json.loads(ran.err.rpartition("\n")[2])["error"]["code"])
            return Failure(self.machine, code, code[:100])  # its message is free text, and may quote the pane
        return Failure(self.machine, "no_answer", last_line(ran))
