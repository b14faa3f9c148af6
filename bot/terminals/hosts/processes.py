"""Which processes are on a terminal: from /proc on this machine if it is Linux, and from `ps` anywhere else."""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from bot.domain.errors import Kind, Refusal
from bot.terminals.protocol import Host, Process

_GONE, _STOPPED = "ZX", "Tt"


class Stat(NamedTuple):
    state: str
    parent: int
    group: int
    session: int
    terminal: int  # its number, which a terminal in a container can have too. Only the session tells them apart
    keyboard_group: int
    start_ticks: int

    @staticmethod
    def parse(line: bytes) -> "Stat":
        """Read a line of `/proc/PID/stat`."""
        fields = line.rpartition(b")")[2].split(maxsplit=20)  # the name before it may hold spaces and brackets
        return Stat(fields[0].decode(), *map(int, (*fields[1:6], fields[19])))

    def shares_terminal_with(self, other: "Stat") -> bool:
        """Tell whether both processes are on the same terminal."""
        return (self.terminal, self.session) == (other.terminal, other.session)


class ProcTable:
    """Remembers each process's terminal, so that a look reads only new processes and those in the panes it wants."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._terminals: dict[tuple[str, int], int] = {}

    def on(self, terminals: Mapping[str, int]) -> dict[str, tuple[Process, ...]]:
        """List the processes on each of these terminals, from `/proc`."""
        members = self._members()
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        hertz = os.sysconf("SC_CLK_TCK")
        found = {}
        for tty, first_pid in terminals.items():
            first = _stat(first_pid)
            pids = members[first.terminal] - {first_pid} if first and first.terminal else set()
            stats = {first_pid: first} | {pid: _stat(pid) for pid in pids}
            found[tty] = parents_first(
                _process(pid, stat, tty, booted + stat.start_ticks / hertz)
                for pid, stat in stats.items()
                if first and stat and stat.shares_terminal_with(first) and stat.state not in _GONE
            )
        return found

    def _members(self) -> dict[int, set[int]]:
        members = defaultdict(set)
        with self._lock, os.scandir("/proc") as entries:
            known, self._terminals = self._terminals, {}
            for entry in entries:
                if entry.name.isdigit():
                    key = (entry.name, entry.inode())  # a pid that is used again gets a new inode
                    if (terminal := known.get(key)) is None:
                        terminal = stat.terminal if (stat := _stat(int(entry.name))) else 0
                    self._terminals[key] = terminal
                    if terminal:
                        members[terminal].add(int(entry.name))
        return members


def _read(path: str) -> bytes:
    """A small file of /proc, or nothing if its process has gone. This is several times cheaper than `open`."""
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            return os.read(file, 8192)
        finally:
            os.close(file)
    except OSError:
        return b""


def _stat(pid: int) -> Stat | None:
    line = _read(f"/proc/{pid}/stat")
    return Stat.parse(line) if line else None


def _process(pid: int, stat: Stat, tty: str, started_at: float) -> Process:
    argv = tuple(os.fsdecode(_read(f"/proc/{pid}/cmdline")).rstrip("\0").split("\0"))
    foreground = stat.group == stat.keyboard_group and stat.state not in _STOPPED
    reads_terminal = False
    if foreground:
        with suppress(OSError):
            reads_terminal = os.readlink(f"/proc/{pid}/fd/0") in (tty, "/dev/tty")  # noqa: PTH115 - once a process
    return Process(pid, started_at, str(stat.start_ticks), argv, foreground, stat.parent, reads_terminal)


# Linux's `lstart` moves when the clock is set, so there the start is taken from /proc, as are the exact arguments.
_PS = r"""
export LC_ALL=C TZ=UTC0
command -v ps >/dev/null || exit 127
for tty; do
    ps -ww -t "${tty#/dev/}" -o pid= -o ppid= -o pgid= -o tpgid= -o stat= -o etime= -o lstart= -o args= |
    while read -r pid row; do
        stat= argv= stdin=
        if [ -r "$proc/$pid/stat" ]; then
            read -r stat <"$proc/$pid/stat" || continue
            argv=$(tr '\0' '\037' <"$proc/$pid/cmdline")
            [ "$proc/$pid/fd/0" -ef "$tty" ] && stdin=terminal
        fi
        printf '%s\0' "$tty" "$pid $row" "$stat" "$argv" "$stdin"
    done
done
exit 0
"""


def ask_ps(host: Host, terminals: Mapping[str, int], proc: str = "/proc") -> dict[str, tuple[Process, ...]]:
    """List the processes on each of these terminals, from `ps`."""
    found: dict[str, list[Process]] = {tty: [] for tty in terminals}
    if not found:
        return {}
    ran = host.run(["sh", "-c", f"proc={proc}{_PS}", "sh", *found])
    if ran.code:
        raise Refusal(
            Kind.COMMAND_FAILED, f"ps cannot be run on {host.name}.", "Install it there (the package procps)."
        )
    fields = iter(ran.out.split(b"\0"))
    sessions: dict[int, int] = {}  # by pid, where there is a /proc
    for tty, row, stat, argv, stdin in zip(*[fields] * 5, strict=False):
        with suppress(ValueError, IndexError):  # a process that ended as it was read
            if process := _from_ps(os.fsdecode(row), stat, os.fsdecode(argv), bool(stdin)):
                sessions |= {process.pid: Stat.parse(stat).session} if stat else {}
                found[os.fsdecode(tty)].append(process)
    return {
        tty: parents_first(each for each in processes if sessions.get(each.pid) == sessions.get(terminals[tty]))
        for tty, processes in found.items()
    }


def terminal_of(host: Host, pid: int) -> str:
    """The path of a process's terminal, or nothing."""
    script = 'ps -o tty= -p "$1" 2>/dev/null || readlink "/proc/$1/fd/0"'
    name = host.run(["sh", "-c", script, "sh", str(pid)]).out.decode(errors="replace").strip().removeprefix("/dev/")
    return f"/dev/{name}" if re.fullmatch(r"pts/\d+|tty\w+", name) else ""


def _from_ps(row: str, stat: bytes, exact_argv: str, reads_terminal: bool) -> Process | None:
    pid, parent, group, keyboard_group, state, elapsed, *rest = row.split()
    if state[0] in _GONE:
        return None
    token = str(Stat.parse(stat).start_ticks) if stat else " ".join(rest[:5])
    argv = tuple(exact_argv.rstrip("\x1f").split("\x1f") if exact_argv else rest[5:]) or ("",)
    foreground = group == keyboard_group and state[0] not in _STOPPED
    return Process(int(pid), time.time() - _seconds(elapsed), token, argv, foreground, int(parent), reads_terminal)


def _seconds(elapsed: str) -> int:
    """Of `[[days-]hours:]minutes:seconds`. It is rounded down, so an agent seems up to a second younger."""
    parts = reversed(elapsed.replace("-", ":").split(":"))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def ancestors(process: Process, by_pid: Mapping[int, Process]) -> list[int]:
    """List a process's parent, its parent's parent and so on, as far as they are known."""
    line: list[int] = []
    while process.parent in by_pid and process.parent not in line:
        line.append(process.parent)
        process = by_pid[process.parent]
    return line


def parents_first(processes: Iterable[Process]) -> tuple[Process, ...]:
    """Sort processes so that each comes after its parent."""
    by_pid = {process.pid: process for process in processes}
    return tuple(sorted(by_pid.values(), key=lambda process: (len(ancestors(process, by_pid)), process.pid)))
