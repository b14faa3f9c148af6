"""The two things that Coordinator changes on a host: it writes a file, and it ends a program that it started."""

import os
import posixpath
import re
from collections import defaultdict
from pathlib import Path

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
    """Write a file whole or not at all, and for its owner alone."""
    mode, problem = 0o700 if is_program else 0o600, None
    if isinstance(host, LocalHost):  # a launch writes a dozen, and the script starts six programs for each
        try:
            _write_here(Path(path), os.fsencode(text), mode)
        except OSError as error:
            problem = error.strerror or str(error)
    elif (ran := host.run(["sh", "-c", _WRITE, "sh", path, f"{mode:o}"], stdin=os.fsencode(text))).code:
        problem = last_line(ran)
    if problem:
        next_step = f"Make room in {posixpath.dirname(path)}, or let its user write there."
        raise Refusal(Kind.COMMAND_FAILED, f"{path} cannot be written on {host.name}: {problem}", next_step)


def _write_here(path: Path, content: bytes, mode: int) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
    draft.replace(path)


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
