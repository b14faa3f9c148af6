"""A fault of the disk or the database, as a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from bot.domain.errors import Kind, Refusal


def store_fault(cause: str) -> Refusal:
    """Return the refusal that says that the store cannot be used, and why."""
    next_step = "Check that the disk has room, the state folder is there and writable, and the database is up."
    return Refusal(Kind.AUDIT_FAILED, f"The store cannot be used: {cause}.", next_step)


@contextmanager
def as_refusal(*of_own_files: type[OSError]) -> Iterator[None]:
    """Turn the database's errors, and those of the given types, into refusals.

    An OSError is the store's fault only around its own files. Within a transaction it keeps its real cause.
    """
    try:
        yield
    except DBAPIError as error:
        raise store_fault(str(error.orig).partition("\n")[0]) from None
    except of_own_files as error:
        raise store_fault(str(error)) from None
