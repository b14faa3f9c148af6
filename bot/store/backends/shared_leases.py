"""Leases among replicas. They run on the database's clock, so no host's clock or sleep can lengthen one."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, Engine, TextClause, text

from bot.domain.errors import Refusal
from bot.store.backends.leases import Busy, Leases
from bot.store.errors import as_refusal

SECONDS = 15
_MARGIN = 5  # what must be left of a lease for a send to begin
_NOW = "extract(epoch FROM clock_timestamp())"

# A lapsed row that a frozen replica's transaction has locked is passed over, not waited for.
_TAKE = text(f"""
    WITH lapsed AS (SELECT name FROM leases WHERE name = :name AND until < {_NOW} FOR UPDATE SKIP LOCKED),
    taken AS (
        UPDATE leases SET holder = :holder, until = {_NOW} + {SECONDS} WHERE name IN (SELECT name FROM lapsed)
        RETURNING 1
    ),
    made AS (INSERT INTO leases VALUES (:name, :holder, {_NOW} + {SECONDS}) ON CONFLICT DO NOTHING RETURNING 1)
    SELECT 1 FROM taken UNION ALL SELECT 1 FROM made""")
_RENEW = text(f"""
    UPDATE leases SET until = {_NOW} + {SECONDS} WHERE name IN (
        SELECT name FROM leases WHERE holder = ANY(:holders) AND until >= {_NOW} FOR UPDATE SKIP LOCKED
    ) RETURNING 1""")
_FREE = text("DELETE FROM leases WHERE name = :name AND holder = :holder RETURNING 1")
_SWEEP = text(f"DELETE FROM leases WHERE until < {_NOW} - 3600 RETURNING 1")
_FENCE = text(f"SELECT name FROM leases WHERE holder = ANY(:holders) AND until >= {_NOW} FOR SHARE")
_STANDS = text(f"SELECT 1 FROM leases WHERE name = :name AND holder = :holder AND until >= {_NOW} + {_MARGIN}")
_HELD = text(f"SELECT name FROM leases WHERE until >= {_NOW} AND NOT starts_with(name, 'replica:')")
_PEERS = text(f"SELECT 1 FROM leases WHERE starts_with(name, 'replica:') AND name != :name AND until >= {_NOW}")


class SharedLeases(Leases):
    """Leases that are also rows in the database, which a thread renews while they are held."""

    def __init__(self, engine: Engine, replica: str) -> None:
        super().__init__()
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._held: dict[str, str] = {}  # a new holder for each hold, so that one that lapsed never comes back
        self._replica, self._joined = f"replica:{replica}", False
        self._closed = threading.Event()
        self._renewer = threading.Thread(target=self._renew_until_closed, name="leases", daemon=True)
        self._renewer.start()

    @contextmanager
    def _among_replicas(self, name: str, wait: float) -> Iterator[None]:
        holder, deadline = secrets.token_hex(8), time.monotonic() + wait
        while not self._run_statement(_TAKE, name=name, holder=holder):
            if time.monotonic() >= deadline:
                raise Busy(name)
            time.sleep(0.05)
        self._held[name] = holder
        try:
            yield
        finally:
            del self._held[name]
            with suppress(Refusal):  # then it lapses
                self._run_statement(_FREE, name=name, holder=holder)

    def held(self) -> set[str]:
        """Return the names that any replica holds now."""
        with as_refusal(), self._engine.connect() as connection:
            return set(connection.scalars(_HELD))

    def fence(self, connection: Connection) -> None:
        """Raise Busy if a lease of this thread has lapsed.

        Otherwise lock its leases' rows until the transaction ends.
        """
        me = threading.get_ident()
        if mine := {name: holder for name, holder in self._held.copy().items() if self._holders.get(name) == me}:
            standing = set(connection.scalars(_FENCE, {"holders": list(mine.values())}))
            if lapsed := mine.keys() - standing:
                raise Busy(min(lapsed))

    def stands(self, name: str) -> bool:
        """Tell whether this thread still holds the lease, with enough of it left to begin a send."""
        with suppress(Refusal):
            return super().stands(name) and self._run_statement(_STANDS, name=name, holder=self._held[name])
        return False

    def join(self) -> None:
        """Count as a running replica, until `close`."""
        self._joined = True
        self._run_statement(_SWEEP)
        self._run_statement(_TAKE, name=self._replica, holder=self._replica)

    def has_peers(self) -> bool:
        """Tell whether another replica is running."""
        return self._run_statement(_PEERS, name=self._replica)

    def _renew_until_closed(self) -> None:
        while not self._closed.wait(SECONDS / 5):
            with suppress(Refusal):
                if holders := [*self._held.copy().values(), *[self._replica] * self._joined]:
                    self._run_statement(_RENEW, holders=holders)
                if self._joined:
                    self._run_statement(_TAKE, name=self._replica, holder=self._replica)

    def _run_statement(self, statement: TextClause, **values: object) -> bool:
        with as_refusal(), self._engine.connect() as connection:
            return connection.execute(statement, values).first() is not None

    def close(self) -> None:
        """Stop renewing leases, and cease to count as a running replica."""
        self._closed.set()
        self._renewer.join(5)
        if self._joined:
            with suppress(Refusal):
                self._run_statement(_FREE, name=self._replica, holder=self._replica)
