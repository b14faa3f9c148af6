"""Proof that a replica has ended. Each holds a lock on a file, which the system frees at its end and no sooner.

A lapsed lease is no such proof: its holder may only be frozen.
"""

import fcntl
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

_KEPT = 100  # files of the latest replicas


class ReplicaLocks:
    """The lock files of this host's replicas. Making it locks this replica's own, and removes old ones."""

    def __init__(self, state_dir: Path, own: str) -> None:
        # A folder for each host, as locks on a network drive may not reach the others.
        self._folder = state_dir / "replicas" / socket.gethostname()
        self._held = ExitStack()
        with suppress(OSError):  # then there is no proof of this one's end
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock_new_file(self._folder / own)
            for file in sorted(self._folder.iterdir(), key=lambda each: each.stat().st_mtime)[:-_KEPT]:
                if self.has_ended(file.name):
                    file.unlink()

    def _lock_new_file(self, path: Path) -> None:
        """Make a file and lock it. The file gets its name only once it is locked."""
        unnamed = path.with_suffix(".new")
        fcntl.flock(self._held.enter_context(unnamed.open("x")), fcntl.LOCK_EX)
        unnamed.rename(path)

    def has_ended(self, replica: str) -> bool:
        """Tell whether a replica is proved to have ended.

        There is no proof for one that had another host or state folder.
        """
        with suppress(OSError), (self._folder / replica).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return True
        return False

    def close(self) -> None:
        """Release this replica's lock, which tells the others that it has ended."""
        self._held.close()
