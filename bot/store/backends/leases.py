"""An item, a pane and the poll are each worked on by one thread of one replica at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from bot.domain.errors import Kind, Refusal


class Busy(Refusal):
    """The refusal of work whose lease is held by other work, or has lapsed."""

    def __init__(self, name: str) -> None:
        super().__init__(Kind.BUSY, f"Other work holds the {name.replace(':', ' ', 1)}.", "Try again in a moment.")


class Leases:
    """Leases within one process, which on SQLite is the only one. A thread may take a lease that it holds again."""

    def __init__(self) -> None:
        self._holders: dict[str, int] = {}
        self._freed = threading.Condition()

    @contextmanager
    def hold(self, name: str, wait: float = 0) -> Iterator[None]:
        """Hold the named lease for the length of the block. Raise Busy if it is not free after `wait` seconds."""
        me = threading.get_ident()
        if self._holders.get(name) == me:
            yield
            return
        with self._freed:
            if not self._freed.wait_for(lambda: name not in self._holders, wait):
                raise Busy(name)
            self._holders[name] = me
        try:
            with self._among_replicas(name, wait):
                yield
        finally:
            with self._freed:
                del self._holders[name]
                self._freed.notify_all()

    @contextmanager
    def _among_replicas(self, name: str, wait: float) -> Iterator[None]:
        yield

    def held(self) -> set[str]:
        """Return the names that anyone holds now, so that a worker need not try for each."""
        return set(self._holders.copy())

    def fence(self, connection: Connection) -> None:
        """Raise Busy if a lease of this thread has lapsed, so that its transaction cannot commit."""

    def stands(self, name: str) -> bool:
        """Tell whether this thread still holds it. Asked just before an act that cannot be undone."""
        return self._holders.get(name) == threading.get_ident()
