"""A count on standard error, for runs that take a while."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def counted(things: Iterable[T], what: str = "records") -> Iterator[T]:
    """Yield each thing, and print a running count on standard error.

    A terminal has one line redrawn, and a log gets a line now and then. A short run prints nothing.
    """
    pause, end = (0.25, "\r") if sys.stderr.isatty() else (10, "\n")
    due = time.monotonic() + 2
    shown = ""
    for count, thing in enumerate(things):
        if count % 500 == 0 and time.monotonic() > due:
            due = time.monotonic() + pause
            shown = f"{count:,} {what} so far"
            print(shown, end=end, file=sys.stderr, flush=True)
        yield thing
    if shown and end == "\r":
        print(" " * len(shown), end=end, file=sys.stderr)
