"""Herdr, on this machine, over ssh, or on a machine that Herdr has saved."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bot.domain.agents import AgentState, Delivery, Outcome
from bot.domain.errors import Kind, Refusal
from bot.terminals.harnesses.records import Recent
from bot.terminals.hosts.processes import terminal_of
from bot.terminals.multiplexers.herdr_cli import Failure, HerdrCli, ProcessInfo, Record, SavedMachine
from bot.terminals.multiplexers.herdr_tabs import Tabs, window_of
from bot.terminals.pools.launch import is_launch_of
from bot.terminals.protocol import Host, Multiplexer, Pane, Process, Screen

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

    def require_usable(self) -> None:
        """Refuse unless its server runs now. Coordinator starts none, as that would revive the owner's own agents."""
        self._version_until = 0
        self._usable_version()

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
        """List its panes that have an agent, and the pools' windows."""
        self._usable_version()
        return list(self._panes(self._list()).values())

    def find(self, targets: Sequence[str]) -> dict[str, Pane]:
        """Give the pane of each of these targets that has one."""
        if not targets:
            return {}
        self._usable_version()
        by_target = {
            key: record
            for record in self._list()
            for key in (record.name, record.pane_id, window_of(record))
            if key and key in targets
        }
        panes = self._panes(list(by_target.values()))
        return {key: panes[record.pane_id] for key, record in by_target.items() if record.pane_id in panes}

    def lasting_target(self, pane_id: str) -> str:
        """Give the pane's id, which Herdr keeps."""
        return pane_id

    def prompt(self, pane: Pane, text: str, *, starts_turn: bool = True) -> Delivery | None:
        """Have Herdr submit a text, and give the outcome if Herdr's answer settles it."""
        wait = _UNTIL_IT_REACTS if starts_turn else ()
        try:
            if pane.state is None:  # a pool's program that Herdr does not know. No shell is behind it
                self._cli.text("pane", "run", pane.id, text)
                return None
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
        if "/" in pane_id:
            pane_id = next((pane.pane_id for pane in self._tabs.list_panes() if window_of(pane) == pane_id), "")
        return self._cli.text("pane", "read", pane_id, "--source", "visible") if pane_id else ""

    def window_target(self, pool: str, window: str) -> str:
        """Give the name by which a pool's window is found."""
        return f"{pool}/{window}"  # no pane's id or agent's name holds a slash

    def open_window(self, pool: str, window: str, launch: Sequence[str]) -> None:
        """Start a command in a new tab of the pool's."""
        try:
            self.require_usable()
            self._tabs.open(pool, window, launch)
        except Failure as failure:  # a server that restarts is worth another try
            raise Refusal(Kind.COMMAND_FAILED, failure.reason.message, failure.reason.next_step) from None

    def windows(self, pool: str) -> list[str]:
        """List the pool's windows in which their launch still runs."""
        return [window for window, pane in self._list_windows(pool) if not self._is_revived(pane)]

    def revived_windows(self, pool: str) -> list[str]:
        """List the pool's windows that Herdr has filled anew after a restart, with a shell or with a bare agent."""
        return [window for window, pane in self._list_windows(pool) if self._is_revived(pane)]

    def close_window(self, pool: str, window: str, *, only_revived: bool = False) -> None:
        """End the processes of a pool's window, and close it."""
        for pane in _list_if_running(lambda: self._tabs.find_panes(pool, window)):
            if not only_revived or (window_of(pane) and self._is_revived(pane)):
                self._tabs.close(pane)

    def attach_command(self, pool: str, window: str | None) -> list[str]:
        """Give what a person runs to see a window, or all of Herdr."""
        place = ["env", f"HERDR_SOCKET_PATH={self._socket}"] if self._socket else []
        return [*place, "herdr", *(["agent", "attach", window] if window and not self._saved else [])]

    def _list_windows(self, pool: str) -> list[tuple[str, Record]]:
        panes = _list_if_running(self._tabs.list_panes)
        places = [((window_of(pane) or "").partition("/"), pane) for pane in panes]
        return [(window, pane) for (its_pool, _, window), pane in places if its_pool == pool]

    def _is_revived(self, record: Record) -> bool:
        info = self._cli.process_info(record.pane_id)
        return not info or not _has_launch(record, self._processes(record, info, self._terminal(record, info)))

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
        """Give its agents, and each pool's window even if Herdr knows no agent there."""
        records = {agent.pane_id: agent for agent in self._cli.result(list[Record], "agents", "agent", "list")}
        for pane in self._tabs.list_panes():
            record = records.get(pane.pane_id) or pane.model_copy(update={"agent": None})
            records[pane.pane_id] = record.model_copy(update={"label": pane.label})
        return list(records.values())

    def _panes(self, records: list[Record]) -> dict[str, Pane]:
        with ThreadPoolExecutor(4) as pool:
            return {pane.id: pane for pane in pool.map(self._pane, records) if pane}

    def _pane(self, record: Record) -> Pane | None:
        """In a pool's window only its launch counts, so that nothing that Herdr has revived there is typed into."""
        if not (info := self._cli.process_info(record.pane_id)):
            return None
        try:
            screen = self._cli.text("pane", "read", record.pane_id, "--source", "visible", "--format", "ansi")
        except Failure as failure:
            if failure.code in _NO_AGENT:
                return None
            raise
        tty, cwd = self._terminal(record, info), record.foreground_cwd or record.cwd
        processes, window = self._processes(record, info, tty), window_of(record)
        if window:
            if not _has_launch(record, processes):
                return None
            cwd = next((each.cwd for each in info.foreground_processes if each.pid == info.shell_pid), cwd)
            self._name_agent(record, window.partition("/")[2])
        has_state = bool(record.agent) or not window
        return Pane(
            id=record.pane_id,
            screen=Screen(screen, record.terminal_title or ""),
            cwd=cwd,
            processes=processes,
            obstacle="it is still starting" if record.launch_pending else "",
            terminal=record.terminal_id,
            agent=record.agent,
            conversation=record.agent_session.value if record.agent_session else None,
            state=_STATES.get(record.agent_status, AgentState.UNKNOWN) if has_state else None,
            state_change_seq=record.state_change_seq if has_state else None,
            tty=tty,
        )

    def _name_agent(self, record: Record, name: str) -> None:
        if record.agent and not record.name:
            with suppress(Failure):  # the name is only for a person who attaches
                self._cli.text("agent", "rename", record.pane_id, name)

    def _can_probe(self, record: Record) -> bool:
        """A saved machine need not be within reach of ssh, unless a pool runs there."""
        return not self._saved or window_of(record) is not None

    def _terminal(self, record: Record, info: ProcessInfo) -> str:
        """Herdr does not say which device a pane's terminal is, so its host is asked, once."""
        pid = info.shell_pid or min((program.pid for program in info.foreground_processes), default=0)
        if not self._can_probe(record) or not pid:
            return ""
        key = (record.terminal_id, pid)
        return self._terminals.get(key) or self._terminals.put(key, terminal_of(self._server_host, pid))

    def _processes(self, record: Record, info: ProcessInfo, tty: str) -> tuple[Process, ...]:
        """From the machine itself where that is in reach, since Herdr gives no start times and no suspended process."""
        pids = {program.pid for program in info.foreground_processes}
        if (first := info.shell_pid or min(pids, default=0)) and self._can_probe(record):
            probed = self._server_host.processes({tty: first})[tty]
            if _has_launch(record, probed) or any(each.foreground and each.pid in pids for each in probed):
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


def _list_if_running(list_panes: Callable[[], list[Record]]) -> list[Record]:
    try:
        return list_panes()
    except Failure as failure:
        if failure.code == "server_not_running":
            return []
        raise


def _has_launch(record: Record, processes: Sequence[Process]) -> bool:
    pool, _, window = (window_of(record) or "").partition("/")
    return any(is_launch_of(pool, window, process.argv) for process in processes)


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
