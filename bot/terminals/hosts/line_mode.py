"""Programs that read their terminal a line at a time, and so would take each line of a brief as a turn."""

import re
import sys
from contextlib import suppress

from bot.domain.errors import Kind, Refusal
from bot.terminals.hosts.processes import terminal_of
from bot.terminals.protocol import Host

_LINE_SEPARATOR = "\u2028"  # a line break to whoever reads the text, and an ordinary character to a terminal
_LINUX_LIMIT, _BSD_LIMIT = 4095, 1023  # bytes. A terminal in line mode drops the rest of a longer line


def as_one_turn(text: str, limit: int | None) -> str:
    """Give a text as one line if its terminal reads by lines, and refuse one that is too long for that."""
    if limit is None:
        return text
    line = text.replace("\n", _LINE_SEPARATOR)
    if (size := len(line.encode())) > limit:
        message = f"The agent may read one line of at most {limit:,} bytes at a time, and the text has {size:,}."
        next_step = "Shorten it, or use an agent that takes a bracketed paste, in a terminal that the service can open."
        raise Refusal(Kind.INVALID_INPUT, message, next_step)
    return line


def line_limit(host: Host, tty: str, pid: int) -> int | None:
    """The bytes that a line may have, or None if the terminal is known not to be read line by line."""
    out = b""
    with suppress(Refusal):  # a machine that only its multiplexer reaches
        out = host.run(["sh", "-c", 'uname; LC_ALL=C stty -a <"$1"', "sh", tty or terminal_of(host, pid)]).out
    if b"-icanon" not in out.split():
        return _LINUX_LIMIT if out.startswith(b"Linux") else _BSD_LIMIT
    # readline edits the line itself, at any length. It is told by its taking Ctrl-V away from the terminal.
    return sys.maxsize if re.search(rb"lnext\s=\s<undef>", out) else None
