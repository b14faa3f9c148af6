"""`coordinator-guard SETTINGS`, which a window's launch runs before its agent.

The agent's start waits for this command. So it only listens, and returns; a child loads the libraries and serves.
A request that comes meanwhile waits in the socket's queue.
"""

import json
import os
import socket
import sys
from pathlib import Path

from bot.domain.guard.settings import PORT_PLACEHOLDER, GuardSettings


def main() -> None:
    """Listen, tell the inside where, and go on in the background until the calling process ends."""
    if len(sys.argv) != 2 or not sys.argv[1].endswith(".json"):
        sys.exit("Coordinator starts this for each window of a pool. It is not run by hand.")
    os.umask(0o077)
    path = Path(sys.argv[1]).absolute()
    try:
        settings = GuardSettings(**json.loads(path.read_bytes()))
        path.unlink()  # it holds secrets
        listeners = _listen(settings)
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"The guard cannot start: {error}. Is the same version of Coordinator on every machine?")
    launcher = os.getppid()
    if child := os.fork():
        path.with_suffix(".pid").write_text(f"{child}\n")
        os._exit(0)
    _detach(path.with_suffix(".log"))
    os.environ.update(settings.variables)
    from bot.guard.server import serve

    serve(settings, listeners, path.parent, launcher)


def _listen(settings: GuardSettings) -> list[socket.socket]:
    for_git = socket.create_server(("127.0.0.1", 0))
    for_git.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for_gh = socket.create_server(settings.socket, family=socket.AF_UNIX)
    for name, text in settings.files.items():
        Path(name).write_text(text.replace(PORT_PLACEHOLDER, str(for_git.getsockname()[1])), encoding="utf-8")
    return [for_git, for_gh]


def _detach(log: Path) -> None:
    """Leave the agent's terminal and folder, so that nothing can prompt there or read settings from there."""
    os.setsid()
    os.chdir("/")
    with Path(os.devnull).open("rb") as nothing, log.open("ab") as output:
        os.dup2(nothing.fileno(), 0)
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
