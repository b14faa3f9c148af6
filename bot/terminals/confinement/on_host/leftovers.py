"""Ending what a handoff has left running, also after `nohup` or `setsid`, by a variable that each process inherits."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS, _MOST_SECONDS = 1, 5


def end_marked_processes(mark: str) -> None:
    """End each process whose environment holds `mark`, a NAME=value that is one handoff's alone."""
    began = time.monotonic()
    asked: set[int] = set()
    while (marked := _find_marked(mark)) and (waited := time.monotonic() - began) < _MOST_SECONDS:
        is_late = waited > _GRACE_SECONDS
        for pid in marked if is_late else marked - asked:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if is_late else signal.SIGTERM)
        asked |= marked
        time.sleep(0.02)


def _find_marked(mark: str) -> set[int]:
    if sys.platform == "darwin":
        listed = subprocess.run(["ps", "-AEww", "-o", "pid=,command="], capture_output=True, check=False).stdout
        return {int(row.split()[0]) for row in os.fsdecode(listed).splitlines() if mark in row.split()}
    marked = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.fsencode(mark) in (process / "environ").read_bytes().split(b"\0"):
                marked.add(int(process.name))
    return marked
