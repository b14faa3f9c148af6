"""Herdr, on this machine, over ssh, or on a machine that Herdr has saved."""

import posixpath
import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from bot.domain.agents import AgentState, Delivery, Outcome
from bot.domain.errors import Kind, Refusal
from bot.terminals.harnesses.records import Recent
from bot.terminals.hosts.changes import end_with_children
from bot.terminals.hosts.processes import terminal_of
from bot.terminals.multiplexers.herdr_cli import Failure, HerdrCli, Place, ProcessInfo, Record
from bot.terminals.protocol import Host, Launch, Multiplexer, Pane, Process, Screen

MINIMUM = (0, 8, 2)  # before it, a prompt to a blocked agent presses Enter on its dialog
FORWARDS = (0, 9, 1)  # the first with --machine
_VERSION_SECONDS = 30
_LABEL = "{} (Coordinator)"  # of a pool's workspace, by which its tabs are known to be Coordinator's
_A_FEW_SECONDS: dict[str, Any] = {"stop": stop_after_delay(10), "wait": wait_fixed(0.25), "reraise": True}
# For more than Herdr's own 5 s, or it reports a stall as a time-out.
_UNTIL_IT_REACTS = ("--wait", "--until", "working", "--until", "blocked", "--timeout", "6000")
_STATES = {state.value: state for state in (AgentState.IDLE, AgentState.DONE, AgentState.WORKING, AgentState.BLOCKED)}
_NO_AGENT = ("agent_not_found", "agent_target_ambiguous", "pane_not_found")

# After any other failure the text may have been written.
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys((*_NO_AGENT, "server_not_running", "protocol_mismatch", "not_runnable"), "agent_not_found"),
    **dict.fromkeys(("usage", "invalid_request"), "agent_not_found"),
    **dict.fromkeys(("agent_blocked", "agent_not_ready", "empty_agent_prompt"), "agent_blocked"),
    "agent_prompt_stalled": "agent_prompt_stalled",
}


class Herdr:
    def __init__(self, machine: str, host: Host, socket: str | None, saved: str | None = None) -> None:
        place = ["env", f"HERDR_SOCKET_PATH={socket}"] if socket else []
        self._cli = HerdrCli(machine, host, [*place, "herdr", *(["--machine", saved] if saved else [])])
        self._host = host
        self._socket = socket
        self._saved = saved
        self._version: tuple[int, ...] = ()
        self._version_until = 0.0
        self._terminals: Recent[str] = Recent()
        self._first_seen: dict[str, dict[int, float]] = {}
        self._creating = threading.Lock()

    def version(self) -> str:
        return f"herdr {_dotted(self._usable_version())}"

    def saved_machines(self) -> list[tuple[str, str, Multiplexer]]:
        saved = self._cli.saved_machines() if self._usable_version() >= FORWARDS else []
        return [
            (each.label, each.target, Herdr(f"{self._cli.machine}/{each.label}", self._host, self._socket, each.label))
            for each in saved
            if each.enabled
        ]

    def panes(self) -> list[Pane]:
        self._usable_version()
        return list(self._panes(self._list()).values())

    def find(self, targets: Sequence[str]) -> dict[str, Pane]:
        if not targets:
            return {}
        self._usable_version()
        records = self._get(targets[0]) if len(targets) == 1 else self._list()
        by_target = {key: record for record in records for key in (record.name, record.pane_id) if key in targets}
        panes = self._panes(list(by_target.values()))
        return {key: panes[record.pane_id] for key, record in by_target.items() if key and record.pane_id in panes}

    def lasting_target(self, pane_id: str) -> str:
        return pane_id

    def prompt(self, pane: Pane, text: str, *, starts_turn: bool = True) -> Delivery | None:
        wait = _UNTIL_IT_REACTS if starts_turn else ()
        try:
            agent = self._cli.result(Record, "agent", "agent", "prompt", pane.id, text, *wait, timeout=15)
        except Failure as failure:
            return Delivery(outcome=_OUTCOMES.get(failure.code, "unknown_delivery"), detail=str(failure))
        moved = agent.terminal_id == pane.terminal and agent.state_change_seq != pane.state_change_seq
        if starts_turn and moved and agent.agent_status in ("working", "blocked"):
            return Delivery(outcome="delivered", receipt="state")
        return None

    def wait(self, pane: Pane, seconds: float) -> None:
        until = ["--until", "idle", "--until", "done", "--until", "blocked", "--timeout", str(round(seconds * 1000))]
        with suppress(Failure):
            self._cli.text("agent", "wait", pane.id, *until, timeout=seconds + 5)

    def read(self, pane_id: str, lines: int) -> str:
        """Only what is visible: to read further back, Herdr scrolls the agent's own view."""
        return self._cli.text("agent", "read", pane_id, "--source", "visible")

    def window_target(self, pool: str, window: str) -> str:
        return window

    def open_window(self, pool: str, window: str, launch: Launch) -> None:
        """A tab in the pool's workspace. Herdr starts the agent, of the kind that the program's name says."""
        self._usable_version()
        where = ["--cwd", launch.cwd, "--no-focus"]
        with self._creating:
            workspace = next(iter(self._workspaces(pool)), None) or self._cli.result(
                Place, "workspace", "workspace", "create", "--label", _LABEL.format(pool), "--no-focus"
            )
        variables = [word for pair in launch.variables.items() for word in ("--env", "=".join(pair))]
        tab = ["tab", "create", "--workspace", workspace.workspace_id, "--label", window, *where, *variables]
        pane, kind = self._cli.result(Place, "root_pane", *tab).pane_id, posixpath.basename(launch.argv[0])
        for attempt in Retrying(retry=retry_if_exception(_shell_is_starting), **_A_FEW_SECONDS):
            with attempt, _unless_it_shows_a_dialog():
                self._cli.text(
                    "agent", "start", window, "--kind", kind, "--pane", pane, "--", *launch.argv[1:], timeout=40
                )

    def close_window(self, pool: str, window: str) -> None:
        try:
            workspaces = self._workspaces(pool)
        except Failure as failure:
            if failure.code == "server_not_running":
                return
            raise
        for workspace in workspaces:
            for tab in self._cli.result(list[Place], "tabs", "tab", "list", "--workspace", workspace.workspace_id):
                if tab.label == window:
                    self._end_agent(window, tab)
                    self._cli.text("tab", "close", tab.tab_id)

    def attach_command(self, pool: str, window: str | None) -> list[str]:
        place = ["env", f"HERDR_SOCKET_PATH={self._socket}"] if self._socket else []
        return [*place, "herdr", *(["agent", "attach", window] if window and not self._saved else [])]

    def _workspaces(self, pool: str) -> list[Place]:
        listed = self._cli.result(list[Place], "workspaces", "workspace", "list")
        return [workspace for workspace in listed if workspace.label == _LABEL.format(pool)]

    def _end_agent(self, window: str, tab: Place) -> None:
        for record in () if self._saved else self._get(window):
            if record.tab_id == tab.tab_id and (pane := self._pane(record)):
                for process in pane.processes:
                    if process.foreground and process.probed:
                        end_with_children(self._host, process.pid)

    def _usable_version(self) -> tuple[int, ...]:
        if time.monotonic() >= self._version_until:
            server = self._cli.server()
            if not server.running:
                raise Failure(self._cli.machine, "server_not_running", "")
            version = tuple(map(int, re.findall(r"\d+", server.version or "")[:3]))
            if version < MINIMUM:
                message = f"Herdr {server.version} on {self._cli.machine} is too old: it may answer an agent's dialog."
                raise Refusal(
                    Kind.COMMAND_FAILED, message, f"Upgrade it to {_dotted(MINIMUM)} or later, and restart it."
                )
            self._version, self._version_until = version, time.monotonic() + _VERSION_SECONDS
        return self._version

    def _list(self) -> list[Record]:
        return self._cli.result(list[Record], "agents", "agent", "list")

    def _get(self, target: str) -> list[Record]:
        try:
            return [] if target.startswith("-") else [self._cli.result(Record, "agent", "agent", "get", target)]
        except Failure as failure:
            if failure.code in _NO_AGENT:
                return []
            raise

    def _panes(self, records: list[Record]) -> dict[str, Pane]:
        with ThreadPoolExecutor(4) as pool:
            return {pane.id: pane for pane in pool.map(self._pane, records) if pane}

    def _pane(self, record: Record) -> Pane | None:
        try:
            info = self._cli.result(ProcessInfo, "process_info", "pane", "process-info", "--pane", record.pane_id)
            screen = self._cli.text("agent", "read", record.pane_id, "--source", "visible", "--format", "ansi")
        except Failure as failure:
            if failure.code in _NO_AGENT:
                return None
            raise
        tty = self._terminal(record, info)
        return Pane(
            id=record.pane_id,
            screen=Screen(screen, record.terminal_title or ""),
            cwd=record.foreground_cwd or record.cwd,
            processes=self._processes(record, info, tty),
            obstacle="it is still starting" if record.launch_pending else "",
            terminal=record.terminal_id,
            agent=record.agent,
            conversation=record.agent_session.value if record.agent_session else None,
            state=_STATES.get(record.agent_status, AgentState.UNKNOWN),
            state_change_seq=record.state_change_seq,
            tty=tty,
        )

    def _terminal(self, record: Record, info: ProcessInfo) -> str:
        """Herdr does not say which device a pane's terminal is, so its host is asked, once."""
        pid = info.shell_pid or min((program.pid for program in info.foreground_processes), default=0)
        if self._saved or not pid:
            return ""
        key = (record.terminal_id, pid)
        return self._terminals.get(key) or self._terminals.put(key, terminal_of(self._host, pid))

    def _processes(self, record: Record, info: ProcessInfo, tty: str) -> tuple[Process, ...]:
        """From the machine itself where that is in reach, since Herdr gives no start times and no suspended process."""
        pids = {program.pid for program in info.foreground_processes}
        if pids and not self._saved:
            probed = self._host.processes({tty: info.shell_pid or min(pids)})[tty]
            if any(process.foreground and process.pid in pids for process in probed):
                return probed
        return self._reported(record, info)

    def _reported(self, record: Record, info: ProcessInfo) -> tuple[Process, ...]:
        """Each counts as started when it was first seen."""
        commands = {
            program.pid: program.argv or tuple((program.cmdline or "").split()) or (program.name,)
            for program in info.foreground_processes
        } or {0: ("",)}
        known = self._first_seen.get(record.terminal_id, {})
        seen = self._first_seen[record.terminal_id] = {pid: known.get(pid, time.time()) for pid in commands}
        return tuple(Process(pid, seen[pid], "", argv, foreground=True) for pid, argv in commands.items())


def _shell_is_starting(error: BaseException) -> bool:
    return isinstance(error, Failure) and error.code == "agent_pane_busy"


@contextmanager
def _unless_it_shows_a_dialog() -> Iterator[None]:
    """The agent has started all the same, and the next look at it says what it shows."""
    try:
        yield
    except Failure as failure:
        if failure.code != "agent_not_ready":
            raise


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
