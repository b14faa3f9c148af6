"""The store. A change of state and its audit record commit together, or not at all."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError

from bot.clock import SYSTEM_CLOCK, Clock
from bot.domain.errors import Kind, Refusal
from bot.environment import bad_setting
from bot.settings import Settings
from bot.store import schema
from bot.store.backends.backend import Backend, Signals, SQLite
from bot.store.errors import as_refusal, store_fault
from bot.store.keys import KeyFile
from bot.store.tables.audit import Audit
from bot.store.tables.erased_items import ErasedItems
from bot.store.tables.handoffs import Handoffs
from bot.store.tables.items import Items
from bot.store.tables.jobs import Job, Jobs
from bot.store.tables.meta import Meta
from bot.store.tables.notes import Notes, Packets
from bot.store.tables.queues import Queues
from bot.store.tables.requests import Requests
from bot.store.tables.sightings import Sightings
from bot.store.tables.tokens import Answers, Tokens
from bot.store.tables.writes import Writes

DATABASE_FILE = "coordinator.db"
KEY_FILE = "signing.key"
_NO_STORE = "Check COORDINATOR_STATE_DIR, restore a backup, or run `coordinator setup` for a new one."


class Transaction:
    """Access to every table, on one connection and with one reading of the clock."""

    def __init__(self, connection: Connection, now: float, key: KeyFile) -> None:
        self.connection, self.now = connection, now
        self.after_commit: list[Callable[[], None]] = []  # run before the next writer's turn
        self.meta = Meta(connection, now)
        self.erased = ErasedItems(connection, now)
        self.audit = Audit(connection, now, self.erased, self.meta, key)
        self.jobs = Jobs(connection, now)
        self.items = Items(connection, now, self.erased)
        self.handoffs = Handoffs(connection, now, self.erased)
        self.requests = Requests(connection, now, self.erased)
        self.queues = Queues(connection, now)
        self.writes = Writes(connection, now, self.erased)
        self.notes = Notes(connection, now)
        self.packets = Packets(connection, now)
        self.sightings = Sightings(connection, now)
        self.tokens = Tokens(connection, now)
        self.answers = Answers(connection, now, self.erased)


class Store:
    """The database and the signing key.

    Opening it makes the folder, the key and the tables, and brings an older database up to date.

    Without `create` it changes nothing, and refuses a store that is not there or is not of this release.
    """

    def __init__(self, settings: Settings, clock: Clock = SYSTEM_CLOCK, *, create: bool = True) -> None:
        self.clock = clock
        self.signals = Signals()
        self._turn = threading.Lock()
        url = database_url(settings)
        key_path = settings.state_dir / KEY_FILE
        with as_refusal(OSError):
            if create:
                settings.state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            elif not exists(settings):
                raise Refusal(Kind.NOT_FOUND, f"There is no store in {settings.state_dir}.", _NO_STORE)
            self.key = KeyFile(key_path)
            self.backend = open_backend(url, self.signals)
        self.leases = self.backend.leases
        try:
            with as_refusal(), self.backend.writing() if create else self.backend.reading() as connection:
                if create:
                    schema.upgrade(connection, clock)
                else:
                    schema.require_current(connection)
        except Refusal:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Give a transaction for reading, which sees one snapshot."""
        with as_refusal(), self.backend.reading() as connection:
            yield Transaction(connection, self.clock.now(), self.key)

    @contextmanager
    def write(self, *, serial: bool = True) -> Iterator[Transaction]:
        """Give a transaction that signs what it added to the audit log, and commits, when the block ends.

        Writers take turns, so what one reads stays true until it commits. Do no other I/O inside.
        """
        with self._turn if serial else nullcontext():
            with as_refusal(), self.backend.writing(serial=serial) as connection:
                tx = Transaction(connection, self.clock.now(), self.key)
                yield tx
                tx.audit.sign()
                self.leases.fence(connection)
                self.backend.notify(connection, job_added=tx.jobs.added, changed=tx.handoffs.changed)
            for action in tx.after_commit:
                action()
        self.signals.tell(job_added=tx.jobs.added, changed=tx.handoffs.changed)

    def require_writable(self) -> None:
        """Refuse if the key is gone, or the state folder or the database cannot be written.

        It is for a health check, and changes nothing.
        """
        self.key.require_file()
        if not os.access(self.key.path.parent, os.W_OK):
            raise store_fault(f"{self.key.path.parent} is read-only")
        with as_refusal(), self.backend.writing(serial=False) as connection:
            connection.exec_driver_sql("DELETE FROM leases WHERE 1 = 0")

    def add_jobs(self, *jobs: Job) -> None:
        """Add jobs in a transaction of their own, which is not a serial one."""
        if jobs:
            with self.write(serial=False) as tx:
                tx.jobs.add(*jobs)

    def close(self) -> None:
        """Close the database."""
        self.backend.close()


def exists(settings: Settings) -> bool:
    """Tell whether the store's files are there: the signing key, and on SQLite the database."""
    url = database_url(settings)
    files = [settings.state_dir / KEY_FILE, *([Path(url.database or "")] if url.get_backend_name() == "sqlite" else [])]
    return all(file.exists() for file in files)


def database_url(settings: Settings) -> URL:
    """Return the database's URL from the settings. The default is a SQLite file in the state folder."""
    if not settings.database_url:
        return URL.create("sqlite", database=str(Path(settings.state_dir, DATABASE_FILE).absolute()))
    try:
        return make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise bad_setting("DATABASE_URL", "is not a database URL") from None


def open_backend(url: URL, signals: Signals) -> Backend:
    """Open the SQLite or PostgreSQL database at this URL, and refuse any other kind."""
    if url.get_backend_name() == "sqlite":
        return SQLite(url)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise bad_setting("DATABASE_URL", "must start with sqlite: or postgresql:")
    try:
        from bot.store.backends.postgres import Postgres
    except ImportError:
        raise bad_setting("DATABASE_URL", "needs psycopg", "Install Coordinator with its `postgres` extra.") from None
    return Postgres(url, signals)
