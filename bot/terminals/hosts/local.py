"""This machine, as a host."""

import os
import signal
import stat
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from bot.domain.errors import Kind, Refusal
from bot.domain.text.secrets import masked_start
from bot.terminals.hosts.processes import ProcTable, ask_ps
from bot.terminals.protocol import Process, Ran

NOT_RUNNABLE = (126, 127)  # a shell's codes for "cannot be executed" and "not found"
_WITHHELD = (b"COORDINATOR_", b"GIT_DIR", b"GIT_WORK_TREE", b"GIT_INDEX_FILE", b"GIT_COMMON_DIR")


def public_environment() -> dict[bytes, bytes]:
    """Give the variables for a program that the service starts, which leave out its secrets."""
    return {name: value for name, value in os.environb.items() if not name.upper().startswith(_WITHHELD)}


def spawn(argv: Sequence[str], stdin: bytes = b"", cwd: str | None = None, timeout: float = 10) -> Ran:
    """Run a program without the service's secrets. At the time limit its whole process group is ended."""
    env = public_environment()
    with ExitStack() as stack:
        try:
            source = subprocess.DEVNULL
            if stdin:  # a file, since through a pipe our own crash would hand the program half a brief
                spool = stack.enter_context(tempfile.TemporaryFile(buffering=4096))
                spool.write(stdin)
                spool.seek(0)
                source = spool.fileno()
            pipe = subprocess.PIPE
            child = subprocess.Popen(
                argv, stdin=source, stdout=pipe, stderr=pipe, cwd=cwd, env=env, start_new_session=True
            )
        except (OSError, ValueError) as error:
            return Ran(127 if isinstance(error, FileNotFoundError) else 126, b"", str(error))
        stack.enter_context(child)
        try:
            out, err = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            message = f"{argv[0]} did not answer in {timeout:g} s."
            raise Refusal(Kind.TIMEOUT, message, "Check that the machine is not stuck or overloaded.") from None
    return Ran(child.returncode, out, err.decode(errors="replace").strip())


def last_line(ran: Ran) -> str:
    """Give what a failed program said last, which is where most name the cause, with secrets masked."""
    return masked_start(ran.err.rpartition("\n")[2].strip(), 300) or f"exit code {ran.code}"


class LocalHost:
    def __init__(self, name: str) -> None:
        self.name = name
        self._table = ProcTable()

    def run(self, argv: Sequence[str], *, stdin: bytes = b"", cwd: str | None = None, timeout: float = 10) -> Ran:
        """Run a command on this machine."""
        return spawn(argv, stdin, cwd, timeout)

    def read(self, path: str, start: int = 0, limit: int = 4 << 20) -> bytes | None:
        """Read only a regular file, as an agent can link one of its own to a device or a pipe."""
        try:
            with open(
                path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOCTTY)
            ) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    return None
                size = status.st_size
                file.seek(start if start >= 0 else max(0, size + start))
                return file.read(min(limit, size) if size else limit)
        except (OSError, ValueError):
            return None

    def size(self, path: str) -> int | None:
        """Give a file's size, or None if it is not there."""
        try:
            return Path(path).stat().st_size
        except (OSError, ValueError):
            return None

    def glob(self, folder: str, pattern: str) -> list[str]:
        """List the files in a folder that match a pattern, oldest first."""
        changed = {}
        for path in Path(folder).glob(pattern):
            with suppress(OSError):
                if path.is_file():
                    changed[str(path)] = path.stat().st_mtime_ns
        return sorted(changed, key=changed.__getitem__)

    def environ(self, pid: int) -> dict[str, str]:
        """Give a process's variables, as far as they can be read."""
        found = {"HOME": str(Path.home())}
        with suppress(psutil.Error, OSError):
            found |= psutil.Process(pid).environ()
        return found

    def processes(self, terminals: Mapping[str, int]) -> dict[str, tuple[Process, ...]]:
        """List the processes on each of these terminals, parents first."""
        if psutil.LINUX:
            return self._table.on(terminals)
        return {tty: tuple(map(_with_exact_argv, found)) for tty, found in ask_ps(self, terminals).items()}

    def close(self) -> None:
        """It holds nothing open."""


def _with_exact_argv(process: Process) -> Process:
    """`ps` joins arguments with spaces, which splits a path that has one."""
    try:
        return replace(process, argv=tuple(psutil.Process(process.pid).cmdline()) or process.argv)
    except (psutil.Error, OSError):
        return process
