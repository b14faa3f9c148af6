"""A fault of the disk or the database, as a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from bot.domain.errors import Kind, Refusal

_NEXT = "Check that the disk has room, the state folder is writable and the database is up. Nothing was lost."


@contextmanager
def as_refusal() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, OSError) as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        raise Refusal(Kind.AUDIT_FAILED, f"The store cannot be used: {cause}.", _NEXT) from None
