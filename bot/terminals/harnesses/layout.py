"""The layout that Claude Code and Codex share: entries, then an input box between two rules, then a footer.

Both indent whatever a model or a user wrote, so a character in the first column is the program's own.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.terminals.harnesses.screen import Row

_TALLEST_FOOTER = 16
_OPTION = re.compile(r"(?:[❯›>] )?\d\. \S")


@dataclass(frozen=True)
class Box:
    """A screen, divided at its input box."""

    above: Sequence[Row]
    lines: Sequence[Row]
    footer: Sequence[Row]

    @property
    def sign(self) -> str:
        """The character that starts the prompt."""
        return self.lines[0].text[0]

    @property
    def content(self) -> Row:
        """The box's first line, without its sign."""
        return self.lines[0].cut(2)

    @property
    def shows_placeholder(self) -> bool:
        """Whether the box holds only dim text, whose first character may be under the cursor."""
        ink = [style for line in (self.content, *self.lines[1:]) for style in line.ink]
        return len(ink) > 1 and (ink[0].dim or ink[0].inverse) and all(style.dim for style in ink[1:])


def is_rule(row: Row) -> bool:
    """Say whether the row is a line across the screen."""
    return row.text.startswith("─") and row.words.endswith("─")


def find_box(rows: Sequence[Row], signs: str) -> Box | None:
    """Find the input box whose prompt is one of `signs`, if nothing but a footer is drawn below it."""
    margin = [index for index, row in enumerate(rows) if row.at_margin]
    if len(margin) < 3:
        return None
    top, first, bottom = margin[-3:]
    framed = is_rule(rows[top]) and is_rule(rows[bottom]) and first == top + 1 and rows[first].text[0] in signs
    if framed and 0 < len(rows) - bottom - 1 <= _TALLEST_FOOTER:
        return Box(rows[:top], rows[first:bottom], rows[bottom + 1 :])
    return None


def entries(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Yield each row that starts at the margin together with the indented rows under it, newest first.

    A dashed rule divides an entry, and starts none.
    """
    end = len(rows)
    for index in reversed(range(end)):
        if (rows[index].at_margin and not rows[index].text.startswith("╌")) or index == 0:
            yield rows[index:end]
            end = index


def offers_choice(rows: Sequence[Row]) -> bool:
    """Say whether the rows hold a numbered list of options."""
    return sum(bool(_OPTION.match(row.words)) for row in rows) > 1
