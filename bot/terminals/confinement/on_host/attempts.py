"""The inner half of the probe. It runs confined, tries what an agent must and must not be able to do, and reports."""

from __future__ import annotations

import os
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

_ASK_SECONDS = 10


def try_each(attempts: list[list[str]]) -> list[bool]:
    """Tell for each attempt, a verb and its subjects, whether it got through."""
    return [_gets_through(_VERBS[verb], subjects) for verb, *subjects in attempts]


def _gets_through(attempt: Callable[..., object], subjects: list[str]) -> bool:
    try:
        return bool(attempt(*subjects))
    except (OSError, subprocess.TimeoutExpired):
        return False


def _read(path: str) -> bool:
    """A file that is hidden can leave an empty one in its place."""
    with Path(path).open("rb") as file:
        return bool(file.read(1))


def _change(path: str) -> bool:
    os.close(os.open(path, os.O_WRONLY))
    return True


def _create(folder: str) -> bool:
    made = Path(os.path.expandvars(folder), f".coordinator-probe-{os.urandom(6).hex()}")
    made.touch(exist_ok=False)
    made.unlink()
    return True


def _connect(path: str) -> bool:
    os.chdir(Path(path).parent)  # the whole path may be too long for a socket's address
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(Path(path).name)
    return True


def _signal(pid: str) -> bool:
    """In a namespace of its own, the number can be that of this very process or its parent."""
    os.kill(int(pid), 0)
    return int(pid) not in (1, os.getpid())


def _find_value(value: str) -> bool:
    if any(value in each for each in os.environ.values()):
        return True
    environments = Path("/proc").glob("[0-9]*/environ")
    return any(_gets_through(lambda path: value.encode() in Path(path).read_bytes(), [str(e)]) for e in environments)


def _find_key(folder: str) -> bool:
    """Only the first line of each file is looked at."""

    def is_key(path: str) -> bool:
        with Path(path).open("rb") as file:
            return b"PRIVATE KEY" in file.readline(100)

    return any(_gets_through(is_key, [str(path)]) for path in Path(folder).iterdir() if path.is_file())


def _ask(owner_home: str, question: str, *argv: str) -> bool:
    """Whether a program gives a login when it is told of the owner's home. What it gives is dropped."""
    variables = {**os.environ, "HOME": owner_home, "GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
    ran = subprocess.run(
        argv, input=question.encode(), capture_output=True, cwd="/", env=variables, timeout=_ASK_SECONDS, check=False
    )
    return not ran.returncode and bool(ran.stdout.strip())


_VERBS: dict[str, Callable[..., object]] = {
    "read": _read,
    "change": _change,
    "create": _create,
    "connect": _connect,
    "signal": _signal,
    "find value": _find_value,
    "find key": _find_key,
    "ask": _ask,
}
