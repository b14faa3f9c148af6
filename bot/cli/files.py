"""Files that are named on the command line."""

import sys
from pathlib import Path

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.text.safe_yaml import MAX_BYTES, refuse_size
from bot.flows.documents.packet_files import read_text


def read_input(name: str) -> str:
    """A file's text; `-` is standard input."""
    text = _standard_input() if name == "-" else read_text(Path(name))
    refuse_size(text, "Standard input" if name == "-" else name, MAX_BYTES)
    return text.removeprefix("\ufeff")


def _standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    try:
        # Input that is over the limit may have been cut inside a character.
        return data.decode(errors="replace" if len(data) > MAX_BYTES else "strict")
    except UnicodeDecodeError:
        raise invalid("Standard input is not UTF-8 text.", "Give it as UTF-8.") from None


def write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Refusal(Kind.DUPLICATE, f"{path} exists, and is left as it is.", "Name a new file.") from None
