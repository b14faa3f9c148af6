"""PostgreSQL, which several replicas can share."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, create_engine, event

from bot.store.backends.backend import Signals
from bot.store.backends.leases import Leases
from bot.store.backends.replica_locks import ReplicaLocks
from bot.store.backends.shared_leases import SharedLeases

_TURN = 0x636F6F7264  # the advisory lock by which writers take turns
_CHANNEL = "coordinator"
_POOL = {"pool_size": 10, "max_overflow": 15, "pool_timeout": 120, "pool_use_lifo": True}
_TIMEOUTS = {"connect_timeout": 10, "tcp_user_timeout": 20_000}
_SESSION = (
    "SET synchronous_commit = on",
    "SET lock_timeout = '30s'",
    "SET idle_in_transaction_session_timeout = '10s'",  # or a frozen replica would keep the turn
)


class Postgres:
    """A PostgreSQL database as the store's backend. Replicas share its leases, and hear of each other's commits."""

    shared = True

    def __init__(self, url: URL, signals: Signals) -> None:
        self._engine = create_engine(url.set(drivername="postgresql+psycopg"), connect_args=_TIMEOUTS, **_POOL)
        event.listen(self._engine, "connect", _configure_connection)
        self._signals, self._closed = signals, threading.Event()
        self.replica = secrets.token_hex(8)
        self._leases = SharedLeases(self._engine, self.replica)
        self._locks: ReplicaLocks | None = None
        self._listener = threading.Thread(target=self._listen, name="listen", daemon=True)
        self.leases: Leases = self._leases

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Give a read-only connection that sees one snapshot."""
        with self._engine.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)

    @contextmanager
    def writing(self, *, serial: bool = True) -> Iterator[Connection]:
        """Give a transaction that commits when the block ends. Serial ones take turns among all replicas."""
        with self._engine.begin() as connection:
            if serial:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_TURN})")
            yield connection

    def unhurried(self, connection: Connection) -> None:
        """Lift the limit on how long this transaction may be idle."""
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")

    def notify(self, connection: Connection, *, job_added: bool, changed: bool) -> None:
        """Tell the replicas of a new job or a changed handoff, once the transaction commits."""
        if job_added or changed:
            connection.exec_driver_sql(f"NOTIFY {_CHANNEL}, '{'job_added ' * job_added}{'changed' * changed}'")

    def serve(self, state_dir: Path) -> None:
        """Count as a running replica, and begin to listen to the others."""
        self._locks = ReplicaLocks(state_dir, self.replica)
        self._leases.join()
        self._listener.start()

    def others_serve(self, state_dir: Path) -> bool:
        """Tell whether another replica is running."""
        return self._leases.has_peers()

    def no_other_runs_as(self, replica: str) -> bool:
        """Tell whether that replica is this process, or is proved to have ended."""
        return replica == self.replica or bool(replica and self._locks and self._locks.has_ended(replica))

    def _listen(self) -> None:
        arguments, options = self._engine.dialect.create_connect_args(self._engine.url)
        while not self._closed.is_set():
            with suppress(psycopg.Error), psycopg.connect(*arguments, **options, autocommit=True) as connection:
                connection.execute(f"LISTEN {_CHANNEL}")
                self._signals.tell(job_added=True, changed=True)  # for what was missed while it was not listening
                while not self._closed.is_set():
                    for notice in connection.notifies(timeout=0.5):
                        self._signals.tell(job_added="job_added" in notice.payload, changed="changed" in notice.payload)
            self._closed.wait(1)

    def scrub(self) -> None:
        """Do nothing, as the database's files are the server's own."""

    def close(self) -> None:
        """Stop listening, cease to count as a replica, and close the connections."""
        self._closed.set()
        self._leases.close()
        if self._listener.is_alive():
            self._listener.join(2)
        self._engine.dispose()
        if self._locks:
            self._locks.close()


def _configure_connection(connection: Any, _: object) -> None:
    connection.execute("; ".join(_SESSION))
    connection.commit()
