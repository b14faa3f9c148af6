"""Ending what a handoff has left running, also after `nohup` or `setsid`, by a variable that each process inherits."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_GRACE_SECONDS, _MOST_SECONDS = 1, 5


class _Process(NamedTuple):
    pid: int
    parent: int
    is_marked: bool


def end_marked_processes(mark: str) -> None:
    """End each process whose environment holds `mark`, a NAME=value that is one handoff's alone, and its children."""
    began = time.monotonic()
    family: set[int] = set()
    while (living := _find_family(mark, family)) and (waited := time.monotonic() - began) < _MOST_SECONDS:
        is_late = waited > _GRACE_SECONDS
        for pid in living if is_late else living - family:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
        family = living
        time.sleep(0.02)


def _find_family(mark: str, known: set[int]) -> set[int]:
    """A child that has cleared its environment is remembered, as its parent may end first."""
    processes = list(_ask_ps(mark) if sys.platform == "darwin" else _read_proc(mark))
    family = {each.pid for each in processes if each.is_marked or each.pid in known}
    while children := {each.pid for each in processes if each.parent in family} - family:
        family |= children
    return family


def _read_proc(mark: str) -> Iterator[_Process]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                variables = []
                with suppress(PermissionError):  # as for ssh-agent, which can still be a marked process's child
                    variables = (folder / "environ").read_bytes().split(b"\0")
                yield _Process(int(folder.name), int(parent), os.fsencode(mark) in variables)


def _ask_ps(mark: str) -> Iterator[_Process]:
    command = ["ps", "-AEww", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "command="]
    for row in subprocess.run(command, capture_output=True, check=False).stdout.split(b"\n")[:-1]:
        pid, parent, state, *words = row.split()
        if not state.startswith(b"Z"):
            yield _Process(int(pid), int(parent), os.fsencode(mark) in words)
