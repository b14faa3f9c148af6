"""Figures and long texts, put so that a person can take them in at a glance."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from bot.domain.handoffs.permissions import as_shown

FOLD_LINES, FOLD_CHARACTERS = 8, 600
_MOST_FIELDS = 24


class Folded(NamedTuple):
    """A text as the part that is always shown, and the rest."""

    head: str
    rest: str = ""

    @property
    def rest_in_words(self) -> str:
        """How much is folded away."""
        lines = self.rest.rstrip("\n").count("\n") + 1
        return f"{lines:,} more lines" if lines > 1 else f"{len(self.rest):,} more characters"


def fold(text: str) -> Folded:
    """Split a long text after its first lines. One that is only a little longer stays whole."""
    lines = text.splitlines(keepends=True)
    if len(lines) <= 1.5 * FOLD_LINES and len(text) <= 1.5 * FOLD_CHARACTERS:
        return Folded(text)
    head = "".join(lines[:FOLD_LINES])[:FOLD_CHARACTERS]
    return Folded(head, text[len(head) :])


def tool_fields(text: str) -> list[tuple[str, Folded]]:
    """Give every field of a permission request by its name, with its own line breaks. Other text has one, unnamed.

    A command is never folded, as its last line runs like its first.
    """
    try:
        given = json.loads(text)
        fields = list(_flatten("", given)) if isinstance(given, dict) else []
    except (ValueError, RecursionError):
        fields = []
    if not 0 < len(fields) <= _MOST_FIELDS:
        return [("", Folded(text) if '"command"' in text else fold(text))]
    shown = [(as_shown(name), as_shown(value)) for name, value in fields]  # JSON's escapes may have hidden something
    shown.sort(key=lambda field: not field[0].lower().endswith(("command", "path")))
    return [(name, Folded(value) if _is_command(name, value) else fold(value)) for name, value in shown]


def _is_command(name: str, value: str) -> bool:
    is_patch = value.startswith("*** Begin Patch\n") and value.rstrip().endswith("\n*** End Patch")
    return name.startswith("command") and not is_patch


def _flatten(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _flatten(f"{name} {key}".strip(), inner)
    else:
        yield name, value if isinstance(value, str) else json.dumps(value)


def rounded(count: int) -> str:
    """Write a large count as `84k` or `1.2M`."""
    if count < 1000:
        return str(count)
    return f"{round(count / 1000)}k" if count < 999_500 else f"{count / 1e6:.1f}M"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as `1 file` or `2 files`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
