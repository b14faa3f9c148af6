"""The two things that Coordinator changes on a host: it writes a file, and it ends a program that it started."""

import os
import posixpath
import re
from collections import defaultdict

import psutil

from bot.domain.errors import Kind, Refusal
from bot.terminals.hosts.local import LocalHost, last_line
from bot.terminals.protocol import Host

_WRITE = 'umask 077; mkdir -p "$(dirname "$1")" && cat >"$1.new" && chmod "$2" "$1.new" && mv -f "$1.new" "$1"'
_END = """
kill -TERM "$@"
for _ in 1 2 3 4 5 6 7 8 9 10; do kill -0 "$1" || break; sleep 0.1; done
kill -KILL "$@"
"""


def write_file(host: Host, path: str, text: str, *, is_program: bool = False) -> None:
    """Whole or not at all, and for its owner alone."""
    ran = host.run(["sh", "-c", _WRITE, "sh", path, "700" if is_program else "600"], stdin=os.fsencode(text))
    if ran.code:
        message = f"{path} cannot be written on {host.name}: {last_line(ran)}"
        raise Refusal(
            Kind.COMMAND_FAILED, message, f"Make room in {posixpath.dirname(path)}, or let its user write there."
        )


def end_with_children(host: Host, pid: int) -> None:
    """Closing a terminal does not stop a program that ignores the hang-up, or what that has started."""
    children = defaultdict(list)
    for child, parent in _parents(host):
        children[parent].append(child)
    family = [pid]
    for member in family:
        family += children.pop(member, [])
    host.run(["sh", "-c", _END, "sh", *map(str, family)])


def _parents(host: Host) -> list[tuple[int, int]]:
    if isinstance(host, LocalHost):
        return [(each.pid, each.info["ppid"]) for each in psutil.process_iter(["ppid"])]
    listed = host.run(["ps", "-A", "-o", "pid=", "-o", "ppid="]).out
    return [(int(child), int(parent)) for child, parent in re.findall(rb"(\d+) +(\d+)", listed)]
