"""opencode's screen: messages, then an input box with a bar on its left and a floor, then a footer.

A wide window has a side bar on the right, and dialogs float over the messages while the box stays drawn.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from bot.terminals.harnesses import readings
from bot.terminals.harnesses.screen import Row, joined, rows_of
from bot.terminals.protocol import Reading, Screen

_FLOOR = re.compile(r"( *)╹▀+")
_BUSY = re.compile(r"^[⬝■]|^\[⋯\]|\besc (?:again to )?interrupt|\battempt #\d")  # a long error covers the first two
_CLOSE_HINT = re.compile(r"(?<=  )esc(?=  |\s*$)")
_MARGIN = 2  # where the box starts in a session; the home screen centres it
_EMPTY_HEIGHT = 3
_INPUT_INDENT = 3


@dataclass(frozen=True)
class Box:
    """A screen, divided at its input box."""

    left: int
    above: Sequence[Row]
    lines: Sequence[Row]
    mode: Row  # the agent and the model, or "Shell"
    footer: Sequence[Row]

    def is_muted(self, rows: Sequence[Row]) -> bool:
        """Say whether the rows have the colour of placeholders and errors, which is that of the dot in `mode`."""
        dot = self.mode.text.find("·")
        return dot >= 0 and all(style.colour == self.mode.styles[dot].colour for row in rows for style in row.ink)

    @property
    def shows_placeholder(self) -> bool:
        """Whether the box holds only the home screen's example of a prompt."""
        return bool(re.match(r'Ask anything(?:…|\.\.\.) "', joined(self.lines))) and self.is_muted(self.lines)


def classify(screen: Screen) -> Reading:
    """Read the state from the screen."""
    rows = rows_of(screen.text)
    if any(map(_heads_dialog, rows)):
        return readings.DIALOG
    box = _find_box(rows)
    if not box:
        return _panel(rows)
    footer = joined(box.footer[:3])
    if _BUSY.search(footer):
        return readings.while_retrying(footer)
    blank = len(box.lines) == _EMPTY_HEIGHT and not joined(box.lines)
    if box.mode.words.startswith("Shell") or not (blank or box.shows_placeholder):
        return readings.TYPING
    if not re.search(r"\bcommands\b", footer):
        return readings.OTHER_VIEW
    return _last_error(box) or readings.IDLE


def has_blanks_typed(screen: Screen, column: int | None) -> bool:
    """Say whether the prompt holds spaces, which only the cursor's column shows."""
    box = _find_box(rows_of(screen.text))
    return box is not None and column not in (None, box.left + _INPUT_INDENT)


def names_its_model(screen: Screen) -> bool:
    """Say whether the box names an agent and a model. Until it has loaded those, opencode drops a prompt."""
    box = _find_box(rows_of(screen.text))
    return box is not None and bool(re.search(r"\S · \S", box.mode.words)) and "No provider" not in box.mode.words


def is_home(screen: Screen) -> bool:
    """Say whether this is the home screen. Only it has a placeholder, the logo, or a box away from the margin."""
    box = _find_box(rows_of(screen.text))
    if not box or screen.title.startswith("OC | "):
        return False
    return box.left > _MARGIN or box.shows_placeholder or any(row.words.startswith("█▀▀█ █▀▀█") for row in box.above)


def _find_box(rows: Sequence[Row]) -> Box | None:
    floors = [(index, found) for index, row in enumerate(rows) if (found := _FLOOR.match(row.text))]
    if not floors:
        return None
    at, floor = floors[-1]
    if any(row.at_margin or row.words.startswith("┃") for row in rows[at + 1 :]):
        return None  # a shell or a panel is drawn below it
    left = floor.end(1)
    rows = [row.cut(left, floor.end()) for row in rows]
    body = [row.cut(1) for row in takewhile(_has_bar, reversed(rows[:at]))][::-1]
    if len(body) <= _EMPTY_HEIGHT:
        return None
    return Box(left, rows[: at - len(body)], body[:-1], body[-1], rows[at + 1 :])


def _has_bar(row: Row) -> bool:
    return row.text.startswith("┃")


def _heads_dialog(row: Row) -> bool:
    """A dialog's first row ends in "esc", on a panel of its own. A message that says so has no such panel."""
    hint = _CLOSE_HINT.search(row.text)
    if not hint:
        return False
    background = row.styles[hint.start()].background
    panel = len(list(takewhile(lambda style: style.background == background, reversed(row.styles[: hint.start()]))))
    before = row.text[: hint.start() - panel]
    return not background or bool(before and before.strip() != "┃") or len(before) > _MARGIN + 1


def _panel(rows: Sequence[Row]) -> Reading:
    """Permissions and questions take the place of the box."""
    upwards = dropwhile(lambda row: not _has_bar(row), (row.cut(_MARGIN) for row in reversed(rows)))
    panel = joined([row.cut(1) for row in takewhile(_has_bar, upwards)][::-1])
    if "△ " in panel and "confirm" in panel:
        return readings.PERMISSION
    return readings.QUESTION if "esc dismiss" in panel else readings.NO_PROMPT


def _last_error(box: Box) -> Reading | None:
    """An error is a barred block of muted text, under which at most the message's signature (▣) stands."""
    upwards = dropwhile(lambda row: not row.words or row.words.startswith("▣"), reversed(box.above))
    block = [row.cut(1) for row in takewhile(_has_bar, upwards)][::-1]
    notice = joined(block)
    return readings.after_error(notice) if notice and notice[0] not in "#$" and box.is_muted(block) else None
