"""YAML from other hands: plain data only, within limits, with the line of every value.

A scalar becomes a number or a boolean only if that loses nothing of its spelling: `1.10`, `007`, `no` and dates stay
text.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from bot.domain.errors import Refusal, invalid
from bot.domain.text.markdown.page import plain_line_ends

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_ALIASES = 100

Place = tuple[str | int, ...]

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")
_CUT_REFERENCE = re.compile(r" +#[0-9]")
_PLAIN_TAGS = {None, "!", *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "timestamp", "seq", "map"))}


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Gives each scalar that has neither quotes nor a tag the tag "plain"."""


_Loader.add_implicit_resolver("plain", re.compile(""), None)


@dataclass(frozen=True)
class Document:
    """The data of a YAML document, with the line of each value."""

    value: Any
    lines: dict[Place, int]

    def line(self, place: Place) -> int:
        """Return the line of a value, or of the nearest one around it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)


def refuse_size(text: str, source: str, limit: int) -> None:
    """Refuse a text that takes more than `limit` bytes. `source` is what the message calls it."""
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        raise invalid(f"{source} is larger than {limit // 1024} KiB.", "Link to long material instead of including it.")


def load_yaml(text: str, source: str) -> Document:
    """Read one YAML document as plain data. Refuse one that is invalid or past the limits, and name the line."""
    refuse_size(text, source, MAX_BYTES)
    text = plain_line_ends(text)
    if bad := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        raise invalid(f"{source}, line {line}: YAML does not allow the character U+{ord(bad[0]):04X}.", "Remove it.")
    reader = _Reader(source)
    try:
        reader.check_events(text)
        # A closing `---` leaves an empty document.
        nodes = [node for node in yaml.compose_all(text, _Loader) if node.value or node.tag != "plain"]
    except yaml.MarkedYAMLError as error:
        problem = _TOO_DEEP if "nesting depth" in str(error.problem) else f"not valid YAML: {error.problem}"
        next_step = "Indent with spaces, and quote any value that holds ': ' or starts with a symbol."
        raise reader.refusal(error.problem_mark, problem, next_step) from None
    if not nodes:
        return Document(None, {})
    if len(nodes) > 1:
        raise reader.refusal(nodes[1].end_mark, "a second YAML document ends here", "Keep one document in each file.")
    reader.check_node(nodes[0], ())
    return Document(reader.construct_document(nodes[0]), reader.lines)


class _Reader(yaml.constructor.BaseConstructor):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = source
        self.lines: dict[Place, int] = {}
        self.seen: set[yaml.Node] = set()
        self.repeated = 0

    def check_events(self, text: str) -> None:
        """Refuse tags, values that ` #` cuts short, and too many levels or aliases.

        That must be done before nodes are composed: the composer recurses, and keeps no trace of an alias.
        """
        depth = aliases = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            self._check_limits(event.start_mark, depth, aliases)
            if getattr(event, "tag", None) not in _PLAIN_TAGS:
                raise self.refusal(event.start_mark, "YAML tags are not allowed", "Quote a value that starts with '!'.")
            is_plain = isinstance(event, yaml.ScalarEvent) and event.value and event.implicit[0]
            if is_plain and event.end_mark and _CUT_REFERENCE.match(text, event.end_mark.index):
                raise self.refusal(event.start_mark, "YAML drops ' #' and what follows it", "Put the value in quotes.")

    def check_node(self, node: yaml.Node, place: Place) -> None:
        """Note the line of each value, with aliases written out, and refuse a key that is repeated or is not text."""
        is_scalar = isinstance(node, yaml.ScalarNode)
        self.lines.setdefault(place, node.start_mark.line + 1)
        if node in self.seen:
            self.repeated += 1 + (len(node.value) if is_scalar else 0)
        self.seen.add(node)
        self._check_limits(node.start_mark, len(place) + (not is_scalar))
        if isinstance(node, yaml.SequenceNode):
            for number, child in enumerate(node.value):
                self.check_node(child, (*place, number))
        elif isinstance(node, yaml.MappingNode):
            for key, child in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise self.refusal(
                        key.start_mark, "a key must be plain text", "Quote a value that starts with '{'."
                    )
                if first := self.lines.get((*place, key.value)):
                    problem = f"{key.value[:80]!r} is already given on line {first}"
                    raise self.refusal(key.start_mark, problem, "Keep one of the two.")
                key.tag = "text"  # a key is text, whatever it spells
                self.check_node(key, (*place, key.value))
                self.check_node(child, (*place, key.value))

    def construct_scalar(self, node: Any) -> Any:
        """Return a scalar as a number, a boolean or None if it is plainly spelt as one, and otherwise as text."""
        if node.tag != "plain":
            return node.value
        if match := _NUMBER.fullmatch(node.value):
            number = float(node.value) if match[1] else int(node.value)
            return number if str(number) == node.value else node.value
        return _WORDS.get(node.value, node.value)

    def refusal(self, mark: Any, problem: str, next_step: str) -> Refusal:
        """Return the refusal of a problem at this mark, with its source and line."""
        return invalid(f"{self.source}, line {mark.line + 1 if mark else 1}: {problem}.", next_step)

    def _check_limits(self, mark: Any, depth: int, aliases: int = 0) -> None:
        if depth > MAX_DEPTH:
            raise self.refusal(mark, _TOO_DEEP, "Flatten it.")
        if aliases > MAX_ALIASES or self.repeated > MAX_BYTES:
            limits = f"at most {MAX_ALIASES} aliases, repeating {MAX_BYTES // 1024} KiB in all, are allowed"
            raise self.refusal(mark, limits, "Write the values out.")
