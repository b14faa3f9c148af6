"""Files that are named on the command line."""

import sys
from pathlib import Path

from bot.domain.errors import Kind, Refusal
from bot.domain.text.safe_yaml import MAX_BYTES
from bot.files import read_text


def read_input(name: str) -> str:
    """Read a file's text, or standard input if the name is `-`."""
    return read_text(sys.stdin.buffer if name == "-" else Path(name), limit=MAX_BYTES)


def write_new(path: Path, text: str) -> None:
    """Write text to a new file, and refuse to replace one that exists."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Refusal(Kind.DUPLICATE, f"{path} exists, and is left as it is.", "Name a new file.") from None
