"""Herdr, on this machine, over ssh, or on a machine that Herdr has saved."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bot.domain.agents import AgentState, Delivery, Outcome
from bot.domain.errors import Kind, Refusal
from bot.terminals.harnesses.records import Recent
from bot.terminals.hosts.changes import end_with_children
from bot.terminals.hosts.processes import terminal_of
from bot.terminals.multiplexers.herdr_cli import Failure, HerdrCli, ProcessInfo, Record, SavedMachine
from bot.terminals.multiplexers.herdr_tabs import Tabs
from bot.terminals.pools.launch import is_launch_of
from bot.terminals.protocol import Host, Launch, Multiplexer, Pane, Process, Screen

MINIMUM = (0, 8, 2)  # before it, a prompt to a blocked agent presses Enter on its dialog
FORWARDS = (0, 9, 1)  # the first with --machine
_VERSION_SECONDS = 30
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
    """`host` runs the command. `reach` gives the host of a saved machine, from its label and its ssh destination."""

    def __init__(
        self,
        machine: str,
        host: Host,
        socket: str | None,
        reach: Callable[[str, str], Host],
        saved: SavedMachine | None = None,
    ) -> None:
        place = ["env", f"HERDR_SOCKET_PATH={socket}"] if socket else []
        self._cli = HerdrCli(machine, host, [*place, "herdr", *(["--machine", saved.label] if saved else [])])
        self._host = host
        self._socket = socket
        self._saved = saved
        self._version: tuple[int, ...] = ()
        self._version_until = 0.0
        self._terminals: Recent[str] = Recent()
        self._first_seen: dict[str, dict[int, float]] = {}
        self._reach = reach
        self._server_host = reach(saved.label, saved.target) if saved else host
        self._tabs = Tabs(self._cli, self._server_host)

    def version(self) -> str:
        """Give its name and version, or refuse one that is too old."""
        return f"herdr {_dotted(self._usable_version())}"

    def saved_machines(self) -> list[tuple[str, str, Multiplexer]]:
        """List the machines that it forwards to, each with its label, its address and a way to reach it."""
        saved = self._cli.saved_machines() if self._usable_version() >= FORWARDS else []
        return [
            (
                each.label,
                each.target,
                Herdr(f"{self._cli.machine}/{each.label}", self._host, self._socket, self._reach, each),
            )
            for each in saved
            if each.enabled
        ]

    def panes(self) -> list[Pane]:
        """List its panes that have an agent."""
        self._usable_version()
        return list(self._panes(self._list()).values())

    def find(self, targets: Sequence[str]) -> dict[str, Pane]:
        """Give the pane of each of these targets that has one."""
        if not targets:
            return {}
        self._usable_version()
        windows = {target: self._find_in_window(*target.split("/", 1)) for target in targets if "/" in target}
        found = {target: pane for target, pane in windows.items() if pane}
        return found | self._find_named([target for target in targets if target not in windows])

    def _find_named(self, targets: Sequence[str]) -> dict[str, Pane]:
        if not targets:
            return {}
        records = self._get(targets[0]) if len(targets) == 1 else self._list()
        by_target = {key: record for record in records for key in (record.name, record.pane_id) if key in targets}
        panes = self._panes(list(by_target.values()))
        return {key: panes[record.pane_id] for key, record in by_target.items() if key and record.pane_id in panes}

    def lasting_target(self, pane_id: str) -> str:
        """Give the pane's id, which Herdr keeps."""
        return pane_id

    def prompt(self, pane: Pane, text: str, *, starts_turn: bool = True) -> Delivery | None:
        """Have Herdr submit a text, and give the outcome if Herdr's answer settles it."""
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
        """Wait until the pane's agent is out of its turn, for at most so many seconds."""
        until = ["--until", "idle", "--until", "done", "--until", "blocked", "--timeout", str(round(seconds * 1000))]
        with suppress(Failure):
            self._cli.text("agent", "wait", pane.id, *until, timeout=seconds + 5)

    def read(self, pane_id: str, lines: int) -> str:
        """Only what is visible: to read further back, Herdr scrolls the agent's own view."""
        if "/" not in pane_id:
            return self._cli.text("agent", "read", pane_id, "--source", "visible")
        panes = [pane for tab in self._tabs.find(*pane_id.split("/", 1)) for pane in self._tabs.list_panes(tab)]
        return self._cli.text("pane", "read", panes[0].pane_id, "--source", "visible") if panes else ""

    def window_target(self, pool: str, window: str) -> str:
        """Give the name by which a pool's window is found."""
        return f"{pool}/{window}"  # no pane's id or agent's name holds a slash

    def open_window(self, pool: str, window: str, launch: Launch) -> None:
        """Start a command in a new tab of the pool's."""
        self._usable_version()
        self._tabs.open(pool, window, launch)

    def windows(self, pool: str) -> list[str]:
        """List the labels of the tabs in the pool's workspace."""
        return [tab.label for tab in self._tabs.find(pool) if tab.label]

    def close_window(self, pool: str, window: str) -> None:
        """End the processes of a pool's window, and close its tab."""
        try:
            tabs = self._tabs.find(pool, window)
        except Failure as failure:
            if failure.code == "server_not_running":
                return
            raise
        for tab in tabs:
            for pane in self._tabs.list_panes(tab):
                info = self._cli.result(ProcessInfo, "process_info", "pane", "process-info", "--pane", pane.pane_id)
                if info.shell_pid:
                    end_with_children(self._server_host, info.shell_pid)
            with suppress(Failure):  # a tab goes by itself with its last program
                self._cli.text("tab", "close", tab.tab_id)

    def attach_command(self, pool: str, window: str | None) -> list[str]:
        """Give what a person runs to see a window, or all of Herdr."""
        place = ["env", f"HERDR_SOCKET_PATH={self._socket}"] if self._socket else []
        return [*place, "herdr", *(["agent", "attach", window] if window and not self._saved else [])]

    def _find_in_window(self, pool: str, window: str) -> Pane | None:
        """Only an agent beside the window's launch counts. After a restart, Herdr revives one bare and unconfined."""
        tab_ids = {tab.tab_id for tab in self._tabs.find(pool, window)}
        for record in self._list() if tab_ids else ():
            pane = self._pane(record) if record.tab_id in tab_ids else None
            if pane and any(is_launch_of(pool, window, process.argv) for process in pane.processes):
                if record.name != window:
                    with suppress(Failure):  # the name is only for a person who attaches
                        self._cli.text("agent", "rename", record.pane_id, window)
                return pane
        return None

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


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
