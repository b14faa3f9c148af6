"""A person's files. Text is read in one way: as UTF-8, with or without a BOM, and with any line ends."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from bot.domain.errors import Kind, Refusal


class MissingFile(Refusal):
    """The refusal for a file that does not exist, which a caller that can do without the file may catch."""


def read_text(
    source: Path | BinaryIO, *, limit: int = 0, errors: str = "strict", kind: Kind = Kind.INVALID_INPUT, fix: str = ""
) -> str:
    """Read the text of a file or a stream, or refuse with the cause.

    Messages call a stream standard input. `limit` is in bytes, and `fix` says what to do if the file cannot be opened.
    """
    name = source if isinstance(source, Path) else "Standard input"
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            data = file.read(limit + 1 if limit else -1)
        if limit and len(data) > limit:
            message = f"{name} is larger than {limit // 1024:,} KiB."
            raise Refusal(kind, message, "Check that it is the right file, or shorten it.")
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors).read()
    except UnicodeError:
        raise Refusal(kind, f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        refusal = MissingFile if isinstance(error, FileNotFoundError | NotADirectoryError) else Refusal
        raise refusal(kind, f"{name} cannot be read: {error.strerror}.", fix or "Check the path.") from None


@contextmanager
def naming_in_errors(path: Path) -> Iterator[None]:
    """Let the system's errors name this file, and not the temporary one through which it is written."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
