"""The service's log: one line per event. No event is given a key, a token or a brief."""

from contextlib import suppress
from typing import TextIO

import structlog
from structlog.typing import Processor


def configure(stream: TextIO) -> None:
    """Send the log to a stream: as text on a terminal, and otherwise as JSON.

    Tracebacks come without their local variables, which may hold a key, a token or a brief.
    """
    for_people = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    for_programs: list[Processor] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    stamps: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper(fmt="iso")]
    renderers = [for_people] if stream.isatty() else for_programs
    structlog.configure(processors=[*stamps, *renderers], logger_factory=lambda *_: _Lines(stream))


class _Lines(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        """Write one line, and drop it if the stream cannot be written."""
        with suppress(OSError):  # a full disk must not end the thread that reports it
            super().msg(message)

    info = warning = error = msg
