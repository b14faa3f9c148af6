"""YAML from other hands: plain data only, within limits, with the line of every value.

Values are built from the parser's events, so a limit stops the work where it is passed. A scalar becomes a number or a
boolean only if that loses nothing of its spelling: `1.10`, `007`, `no` and dates stay text.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from bot.domain.errors import Kind, Refusal, invalid

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_ALIASES = 100

Place = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")
_CUT_REFERENCE = re.compile(r" +#[0-9]")
_PLAIN_TAGS = {None, "!", *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "timestamp", "seq", "map"))}


class Malformed(Refusal):
    """The text is not YAML, as opposed to YAML that is refused."""


@dataclass(frozen=True)
class Document:
    value: Any
    lines: dict[Place, int]

    def line(self, place: Place) -> int:
        """The line of a value, or of the nearest one around it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)


def clean_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def refuse_size(text: str, source: str, limit: int) -> None:
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        raise invalid(f"{source} is larger than {limit // 1024} KiB.", "Link to long material instead of including it.")


def load_yaml(text: str, source: str) -> Document:
    refuse_size(text, source, MAX_BYTES)
    text = clean_lines(text)
    if bad := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        raise invalid(f"{source}, line {line}: YAML does not allow the character U+{ord(bad[0]):04X}.", "Remove it.")
    builder = _Builder(text, source)
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet its own limit first
            builder.check_depth(MAX_DEPTH + 1)
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Malformed(
            Kind.INVALID_INPUT,
            f"{source}, line {line}: not valid YAML: {error.problem}.",
            "Indent with spaces, and quote any value that holds ': ' or starts with a symbol.",
        ) from None
    return Document(builder.result, builder.lines)


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if not event.implicit[0]:
        return text
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return _WORDS.get(text, text)


@dataclass
class _Node:
    value: Any
    place: Place
    anchor: str | None = None
    size: int = 1  # with aliases written out
    height: int = 0
    key: str | None = None  # of a mapping that awaits the value


@dataclass
class _Builder:
    text: str
    source: str
    result: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    stack: list[_Node] = field(default_factory=list)
    anchors: dict[str, _Node] = field(default_factory=dict)
    aliases: int = 0
    repeated: int = 0
    line: int = 1

    def take(self, event: Any) -> None:
        self.line = event.start_mark.line + 1
        if getattr(event, "tag", None) not in _PLAIN_TAGS:
            raise self._refusal("YAML tags are not allowed", "Quote a value that starts with '!'.")
        if isinstance(event, yaml.ScalarEvent):
            self._take_scalar(event)
        elif isinstance(event, yaml.AliasEvent):
            self._take_alias(event.anchor or "")
        elif isinstance(event, yaml.CollectionStartEvent):
            self.check_depth(1)
            value: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            self.stack.append(_Node(value, self._place(), event.anchor, height=1))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._add(self.stack.pop())

    def _take_scalar(self, event: Any) -> None:
        if event.value and event.implicit[0] and _CUT_REFERENCE.match(self.text, event.end_mark.index):
            raise self._refusal("YAML drops ' #' and what follows it", "Put the value in quotes.", Malformed)
        if not self._wants_key():
            self._add(_Node(_scalar(event), self._place(), event.anchor, len(event.value) + 1))
            return
        parent = self.stack[-1]
        if event.value in parent.value:
            first = self.lines[(*parent.place, event.value)]
            raise self._refusal(f"{event.value[:80]!r} is already given on line {first}", "Keep one of the two.")
        parent.key = event.value
        parent.size += len(event.value)
        self.lines[(*parent.place, event.value)] = self.line

    def _take_alias(self, name: str) -> None:
        if (node := self.anchors.get(name)) is None:
            raise self._refusal("this alias has no anchor", "Quote a value that starts with '*'.", Malformed)
        self.aliases += 1
        self.repeated += node.size
        if self.aliases > MAX_ALIASES or self.repeated > MAX_BYTES:
            limits = f"at most {MAX_ALIASES} aliases, repeating {MAX_BYTES // 1024} KiB in all, are allowed"
            raise self._refusal(limits, "Write the values out.")
        self.check_depth(node.height)
        self._add(_Node(node.value, self._place(), None, node.size, node.height))

    def _wants_key(self) -> bool:
        return bool(self.stack) and isinstance(self.stack[-1].value, dict) and self.stack[-1].key is None

    def _place(self) -> Place:
        if self._wants_key():
            raise self._refusal("a key must be plain text", "Quote a value that starts with '{'.", Malformed)
        place: Place = ()
        if self.stack:
            parent = self.stack[-1]
            place = (*parent.place, len(parent.value) if parent.key is None else parent.key)
        self.lines.setdefault(place, self.line)
        return place

    def _add(self, node: _Node) -> None:
        if node.anchor:
            self.anchors[node.anchor] = node
        if not self.stack:
            self._finish(node.value)
            return
        parent = self.stack[-1]
        parent.size += node.size
        parent.height = max(parent.height, node.height + 1)
        if parent.key is None:
            parent.value.append(node.value)
        else:
            parent.value[parent.key], parent.key = node.value, None

    def _finish(self, value: Any) -> None:
        if value is None:  # what a closing `---` leaves
            return
        if self.result is not None:
            raise self._refusal("a second YAML document ends here", "Keep one document in each file.")
        self.result = value

    def check_depth(self, height: int) -> None:
        if len(self.stack) + height > MAX_DEPTH:
            raise self._refusal(f"nested more than {MAX_DEPTH} levels deep", "Flatten it.")

    def _refusal(self, problem: str, next_step: str, sort: type[Refusal] = Refusal) -> Refusal:
        return sort(Kind.INVALID_INPUT, f"{self.source}, line {self.line}: {problem}.", next_step)
