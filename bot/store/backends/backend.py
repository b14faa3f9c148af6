"""What differs between the databases, with SQLite's answers."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import URL, Connection, create_engine, event

from bot.domain.errors import Kind, Refusal
from bot.store.backends.leases import Leases
from bot.store.errors import as_refusal, store_fault


class Signals:
    """Hints that something was committed. They can be lost between replicas, so every listener also polls."""

    def __init__(self) -> None:
        self.job_added = threading.Event()
        self.generation = 0  # grows when a handoff changes
        self._changed = threading.Condition()

    def tell(self, *, job_added: bool, changed: bool) -> None:
        """Wake those who wait for a new job, or for a change of a handoff."""
        if job_added:
            self.job_added.set()
        if changed:
            with self._changed:
                self.generation += 1
                self._changed.notify_all()

    def wait_for_change(self, generation: int, timeout: float) -> None:
        """Wait until a handoff has changed since that generation, or until the timeout."""
        with self._changed:
            self._changed.wait_for(lambda: self.generation != generation, timeout)


class Backend(Protocol):
    """What the store needs of a database."""

    leases: Leases
    shared: bool  # other replicas may use it too
    replica: str = ""  # this process among them

    def reading(self) -> Any:
        """Return a context manager for a connection that sees one snapshot."""

    def writing(self, *, serial: bool = True) -> Any:
        """Return a context manager for a transaction that is on disk when it ends. Serial ones take turns."""

    def unhurried(self, connection: Connection) -> None:
        """Let this transaction rest for as long as it needs, as a backup to a slow disk does."""
        return

    def notify(self, connection: Connection, *, job_added: bool, changed: bool) -> None:
        """Tell other replicas, as part of the transaction."""
        return

    def scrub(self) -> None:
        """Overwrite what has been deleted, where the database's files are Coordinator's own."""
        return

    def serve(self, state_dir: Path) -> None:
        """Begin to work as a service."""

    def others_serve(self, state_dir: Path) -> bool:
        """Tell whether another process is at work as a service. On SQLite, none can start after this says no."""

    def no_other_runs_as(self, replica: str) -> bool:
        """Tell whether it is certain that this is the only process which could still act as that replica."""
        return True

    def close(self) -> None:
        """Close its connections, and release its locks."""


class SQLite(Backend):
    """A SQLite database, which one service uses alone."""

    shared = False

    def __init__(self, url: URL) -> None:
        self.leases = Leases()
        if url.database and url.database != ":memory:":
            Path(url.database).touch(mode=0o600)
        self._engine = create_engine(
            url, pool_size=4, max_overflow=-1, connect_args={"timeout": 30, "check_same_thread": False}
        )
        event.listen(self._engine, "connect", _configure_connection)
        self._writer = self._engine.connect()
        self._turn = threading.Lock()
        self._lock_file: Any = None
        files = [Path(f"{url.database}{end}") for end in ("", "-wal") if url.database not in (None, ":memory:")]
        self._writer.exec_driver_sql("SELECT 1 FROM sqlite_master").all()  # which opens the second file
        self._files = {file: file.stat().st_ino for file in files}

    def _require_files(self) -> None:
        """Refuse to go on if a file of the database was removed or replaced.

        SQLite would go on writing to it, and all of that would be lost.
        """
        for file, inode in self._files.items():
            with as_refusal(OSError):
                if file.stat().st_ino != inode:
                    raise store_fault(f"{file} was replaced while the service ran")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Give a connection that sees one snapshot."""
        self._require_files()
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self, *, serial: bool = True) -> Iterator[Connection]:
        """Give a transaction on the one writing connection. All take turns, whatever `serial` says."""
        with self._turn:
            try:
                self._writer.exec_driver_sql("BEGIN IMMEDIATE")
                yield self._writer
                self._require_files()
                self._writer.commit()
            except BaseException:
                self._writer.rollback()
                self._writer.connection.rollback()  # a commit that failed may have left the transaction open
                raise

    def scrub(self) -> None:
        """Rebuild the database and empty its log, so that nothing deleted is left in its files."""
        with self._turn:
            self._writer.exec_driver_sql("VACUUM")
            is_in_use = self._writer.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            self._writer.commit()
        if is_in_use:
            raise store_fault("a long read, such as a backup, keeps the database's log from being emptied")

    def serve(self, state_dir: Path) -> None:
        """Take the state folder's lock, or refuse if another service holds it."""
        if self.others_serve(state_dir):
            next_step = "Stop it, or give this one another COORDINATOR_STATE_DIR."
            raise Refusal(Kind.BUSY, f"Another service is using {state_dir}.", next_step)

    def others_serve(self, state_dir: Path) -> bool:
        """Tell whether another process holds the state folder's lock. If none does, this one takes and keeps it."""
        self._lock_file = self._lock_file or (state_dir / "service.lock").open("a")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def close(self) -> None:
        """Close the connections, and release the state folder's lock."""
        with self._turn:
            self._writer.close()
        self._engine.dispose()
        if self._lock_file:
            self._lock_file.close()


def _configure_connection(connection: Any, _: object) -> None:
    connection.isolation_level = None  # transactions begin where this file says
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON"):
        connection.execute(f"PRAGMA {pragma}")
