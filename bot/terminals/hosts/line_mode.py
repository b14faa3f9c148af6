"""Programs that read their terminal a line at a time, and so would take each line of a brief as a turn."""

import os
import re
import sys
import termios

from bot.domain.errors import Kind, Refusal
from bot.terminals.protocol import Host

_LINE_SEPARATOR = "\u2028"  # a line break to whoever reads the text, and an ordinary character to a terminal
_LINUX_LIMIT, _BSD_LIMIT = 4095, 1023  # bytes. A terminal in line mode drops the rest of a longer line


def as_one_turn(text: str, line_limit: int | None) -> str:
    if line_limit is None:
        return text
    line = text.replace("\n", _LINE_SEPARATOR)
    if (size := len(line.encode())) > line_limit:
        message = f"The agent reads one line of at most {line_limit:,} bytes at a time, and the text has {size:,}."
        raise Refusal(Kind.INVALID_INPUT, message, "Shorten it, or use an agent that takes a bracketed paste.")
    return line


def local_line_limit(tty: str) -> int | None:
    try:
        terminal = os.open(tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            *_, modes, _, _, keys = termios.tcgetattr(terminal)
            no_key = os.fpathconf(terminal, "PC_VDISABLE")
        finally:
            os.close(terminal)
    except (OSError, termios.error):  # another user's terminal
        return None
    return _limit(bool(modes & termios.ICANON), ord(keys[termios.VLNEXT]) == no_key, sys.platform == "linux")


def ask_stty(host: Host, tty: str) -> int | None:
    out = host.run(["sh", "-c", 'uname; LC_ALL=C stty -a <"$1"', "sh", tty]).out
    return _limit(b"icanon" in out.split(), bool(re.search(rb"lnext\s=\s<undef>", out)), out.startswith(b"Linux"))


def _limit(canonical: bool, without_quote_key: bool, linux: bool) -> int | None:
    """readline edits the line itself, at any length. It is told by its taking Ctrl-V away from the terminal."""
    if canonical:
        return _LINUX_LIMIT if linux else _BSD_LIMIT
    return sys.maxsize if without_quote_key else None
