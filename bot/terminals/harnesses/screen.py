"""A captured pane as rows of styled text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)")
_PIECES = re.compile(f"({_ESCAPE.pattern}|\n)")
_STYLING = re.compile(r"\x1b\[([\d;:]*)m")
_MOST_ROWS, _MOST_COLUMNS = 500, 2000  # more than any terminal shows


def plain(ansi_text: str) -> str:
    """Return the text without its styles and links."""
    return _ESCAPE.sub("", ansi_text)


class Style(NamedTuple):
    """How one character is drawn."""

    dim: bool = False
    inverse: bool = False
    colour: str = ""
    background: str = ""

    def after(self, parameters: str) -> "Style":
        """Return the style that results from an escape sequence with these parameters."""
        dim, inverse, colour, background = self
        codes = iter(parameters.split(";"))
        for code in codes:
            if code in ("38", "48", "58"):
                code = ":".join([code, *(next(codes, "") for _ in range(1 if next(codes, "") == "5" else 3))])
            if code in ("", "0"):
                dim, inverse, colour, background = Style()
            elif code in ("2", "22"):
                dim = code == "2"
            elif code in ("7", "27"):
                inverse = code == "7"
            elif re.match(r"[39]\d", code):
                colour = "" if code == "39" else code
            elif re.match(r"(4|10)\d", code):
                background = "" if code == "49" else code
        return Style(dim, inverse, colour, background)


@dataclass(frozen=True)
class Row:
    """One row of a screen."""

    text: str
    styles: Sequence[Style]  # one for each character

    @property
    def words(self) -> str:
        """The text without the space around it."""
        return self.text.strip()

    @property
    def at_margin(self) -> bool:
        """Whether something is drawn in the first column."""
        return bool(self.text[:1].strip())

    @property
    def ink(self) -> list[Style]:
        """The styles of the characters that show."""
        return [style for character, style in zip(self.text, self.styles, strict=True) if not character.isspace()]

    def cut(self, start: int, end: int | None = None) -> "Row":
        """Return the part between two columns."""
        return Row(self.text[start:end], self.styles[start:end])


def rows_of(ansi_text: str) -> list[Row]:
    """Split a captured screen into rows, down to the last that is not blank."""
    rows: list[Row] = []
    text, style = "", Style()
    styles: list[Style] = []
    lines = ansi_text.removeprefix("\ufeff").replace("\r", "").rstrip("\n").rsplit("\n", _MOST_ROWS)[-_MOST_ROWS:]
    for index, piece in enumerate(_PIECES.split("\n".join([*lines, ""]))):
        if index % 2 == 0:
            piece = piece[: _MOST_COLUMNS - len(text)]
            text += piece
            styles += [style] * len(piece)
        elif piece == "\n":
            rows.append(Row(text, styles))
            text, styles = "", []
        elif styling := _STYLING.fullmatch(piece):
            style = style.after(styling[1])
    while rows and not rows[-1].words:
        rows.pop()
    return rows


def joined(rows: Sequence[Row]) -> str:
    """Join the rows into one line, so that where they wrapped does not matter."""
    return " ".join(word for row in rows for word in row.text.split())
