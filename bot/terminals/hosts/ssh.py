"""Another machine, reached with the user's own ssh configuration over one shared connection."""

import os
import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.domain.errors import Kind, Refusal
from bot.terminals.hosts.local import last_line, public_environment, spawn
from bot.terminals.hosts.processes import ask_ps
from bot.terminals.protocol import Process, Ran

_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=5",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=2",
    "ControlMaster=auto",
    "ControlPersist=120",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "RemoteCommand=none",
)
_SOCKET_FOLDER_LIMIT = 70  # macOS allows a socket 103 bytes of path; our name and ssh's own suffix take 30
_BEGIN = "--coordinator--"  # what a login script prints comes before this
_USUAL_FOLDERS = "/usr/local/bin:/opt/homebrew/bin:$HOME/.local/bin"  # a login without a terminal often lacks them


class SshHost:
    def __init__(self, name: str, destination: str, state_dir: Path) -> None:
        self.name = name
        self.destination = destination
        self._state_dir = state_dir
        self._lock = threading.Lock()
        self._socket: Path | None = None
        self._own_folder: Path | None = None
        self._closed = False

    def run(self, argv: Sequence[str], *, stdin: bytes = b"", cwd: str | None = None, timeout: float = 10) -> Ran:
        """The command and its input, which must be text, travel as a script on ssh's standard input.

        So neither shows on ssh's command line, and the login shell may be of any kind. The braces make a script that
        was cut short a syntax error, of which nothing runs.
        """
        command = shlex.join(argv)
        command = f"printf %s {shlex.quote(os.fsdecode(stdin))} | {command}" if stdin else f"exec {command} </dev/null"
        enter = f"cd -- {shlex.quote(cwd)} || exit 127; " if cwd else ""
        script = f"{{ PATH=$PATH:{_USUAL_FOLDERS}; printf %s {_BEGIN}; {enter}{command}; }}\n"
        if "\0" in script:
            return Ran(126, b"", "embedded null byte")
        options = [word for option in _OPTIONS for word in ("-o", option)]
        ssh = ["ssh", "-T", *options, "-S", self._control_path(), "--", self.destination, "exec sh"]
        next_step = f"Check that `ssh {self.destination} true` works without asking anything."
        try:
            ran = spawn(ssh, os.fsencode(script), timeout=timeout)
        except Refusal:
            raise Refusal(Kind.TIMEOUT, f"{self.name} did not answer over ssh in {timeout:g} s.", next_step) from None
        _, began, out = ran.out.partition(_BEGIN.encode())
        if ran.code == 255 or not began:
            raise Refusal(Kind.COMMAND_FAILED, f"{self.name} cannot be reached over ssh: {last_line(ran)}", next_step)
        return Ran(ran.code, out, ran.err)

    def read(self, path: str, start: int = 0, limit: int = 4 << 20) -> bytes | None:
        """Read part of a file, or give None if it cannot be read. A negative start counts from the end."""
        offset = f"+{start + 1}" if start >= 0 else str(-start)
        return self._sh('[ -f "$1" ] && [ -r "$1" ] && tail -c "$2" <"$1" | head -c "$3"', path, offset, str(limit))

    def size(self, path: str) -> int | None:
        """Give a file's size, or None if it is not there."""
        out = self._sh('[ -f "$1" ] && wc -c <"$1"', path)
        return int(out) if out else None

    def glob(self, folder: str, pattern: str) -> list[str]:
        """List the files in a folder that match a pattern, oldest first."""
        # With IFS empty, the unquoted pattern is matched against names and nothing else is done to it.
        out = self._sh('cd -- "$1" && IFS= && ls -dtrpL -- $2; true', folder, pattern)
        return [f"{folder.rstrip('/')}/{name}" for name in _lines(out) if not name.endswith("/")]

    def environ(self, pid: int) -> dict[str, str]:
        """Give a process's variables, as far as they can be read."""
        out = self._sh('printf "HOME=%s\\0" "$HOME"; cat "/proc/$1/environ"; true', str(pid)) or b""
        return dict(entry.split("=", 1) for entry in os.fsdecode(out).split("\0") if "=" in entry)

    def processes(self, terminals: Mapping[str, int]) -> dict[str, tuple[Process, ...]]:
        """List the processes on each of these terminals, parents first."""
        return ask_ps(self, terminals)

    def connect_anew(self) -> "SshHost":
        """Give the same machine, over a connection of its own."""
        return SshHost(self.name, self.destination, self._state_dir)

    def forward(self, socket: str, target: str) -> Ran:
        """Ask that a socket there lead to `HOST:PORT` here, for as long as the connection that is open now lasts."""
        listen = re.sub(r"[:\\]", r"\\\g<0>", _escaped(socket))
        return spawn([*self._on_open_connection(), "-O", "forward", "-R", f"{listen}:{target}", "--", self.destination])

    @contextmanager
    def held_open(self) -> Iterator[subprocess.Popen[bytes]]:
        """Keep the connection that is open now from falling idle. Give a process that ends when it drops.

        That process reads a pipe from this one, so it also ends if this one is killed.
        """
        with subprocess.Popen(
            [*self._on_open_connection(), "-T", "--", self.destination, "exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=public_environment(),
            start_new_session=True,
        ) as session:
            try:
                yield session
            finally:
                session.kill()

    def close(self) -> None:
        """The shared connection ends once the commands that are using it have."""
        with self._lock:
            self._closed = True
            if self._socket and self._socket.exists():
                with suppress(Refusal):
                    spawn(["ssh", "-S", _escaped(self._socket), "-O", "stop", "--", self.destination], timeout=2)
            if self._own_folder:
                shutil.rmtree(self._own_folder, ignore_errors=True)

    def _sh(self, script: str, *arguments: str) -> bytes | None:
        ran = self.run(["sh", "-c", script, "sh", *arguments])
        return None if ran.code else ran.out

    def _on_open_connection(self) -> list[str]:
        """Give an ssh that makes no connection itself, and adds none of the forwardings in the user's settings."""
        return ["ssh", "-F", os.devnull, "-o", "ProxyCommand=false", "-S", self._control_path()]

    def _control_path(self) -> str:
        with self._lock:
            if not self._socket and not self._closed:
                with suppress(OSError):  # with nowhere to put the socket, each command makes its own connection
                    folder = self._state_dir.absolute() / "ssh"
                    if len(bytes(folder)) > _SOCKET_FOLDER_LIMIT:
                        folder = self._own_folder = Path(tempfile.mkdtemp(prefix="coordinator-ssh-", dir="/tmp"))
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._socket = folder / secrets.token_hex(6)
            return _escaped(self._socket) if self._socket and not self._closed else "none"


def _escaped(socket: Path | str) -> str:
    return str(socket).replace("%", "%%")


def _lines(out: bytes | None) -> list[str]:
    return os.fsdecode(out or b"").split("\n")[:-1]
