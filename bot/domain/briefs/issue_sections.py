"""The fields of a brief in an issue's body, whether a form wrote them or a person typed them."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from bot.domain.briefs.issue_values import CHECK_BOX, LIST_MARK, READERS, is_empty, says_none
from bot.domain.errors import invalid
from bot.domain.text.invisible import check_size
from bot.domain.text.markdown.blocks import Block, parse_blocks
from bot.domain.text.markdown.page import plain_line_ends

_NAMES = {
    "scope": ("scope", "scope of work"),
    "expected_evidence": ("expected evidence", "evidence expected", "required evidence"),
    "acceptance": ("acceptance", "acceptance criteria", "acceptance criterion"),
    "allowed_actions": ("allowed actions", "allowed action", "actions allowed", "permitted actions"),
    "owner_input": ("owner input", "owner s input", "owner inputs"),
    "agent": ("agent", "target agent"),
    "priority": ("priority",),
    "depends_on": ("depends on", "depends upon", "blocked by"),
    "repeat_until": ("repeat until",),
    "limit": ("limit",),
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names}
_LABEL_LEVEL = 7  # a bold label ranks below every heading
_LABEL = re.compile(r"[^\w*`\[\"']{0,8}(\*\*|__)(?P<name>[^*\n]{1,60}?)(?:[:：]\s?\1|\1\s?[:：]|\1\s*$)")
_PLAIN_LABEL = re.compile(r"[^\w*`\[\"']{0,8}(?P<name>[^:：`\n]{1,40})(?:[:：]|$)")
_TYPED_MARK = re.compile(r"^(?:•|(?=\[[ xX]\] ))", re.MULTILINE)
_ASIDE = re.compile(r"\((?:optional|required)\)|:\w+:|^\s*\d+[.)]")


@dataclass(frozen=True)
class Sections:
    scope: str = ""
    expected_evidence: str = ""
    owner_input: str = ""
    agent: str = ""
    priority: str = ""
    repeat_until: str = ""
    acceptance: tuple[str, ...] = ()
    allowed_actions: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    limit: int | None = None
    rest: str = ""  # all that no field holds, in order


@dataclass(frozen=True)
class _Title:
    """A heading, a bold label, or a field's name at the start of a line."""

    lines: range
    level: int
    field: str  # empty if it names none
    text: str = ""  # what follows the name on its line
    item_end: int = 0  # for a label that starts a list item, which is then all of the section


def parse_sections(body: str) -> Sections:
    check_size(body)
    body = plain_line_ends(body)
    lines = body.split("\n")
    titles = list(_titles(body, lines))
    if not any(title.field == "repeat_until" for title in titles):
        titles = [replace(title, field="") if title.field == "limit" else title for title in titles]
    titles = _without_innocent(titles, lines)

    values: dict[str, Any] = {}
    rest: list[str] = []
    at = 0
    sections = list(_sections(titles, lines))
    looping = any(title.field == "repeat_until" and not is_empty(text) for title, _, text in sections)
    for title, end, text in sections:
        if title.field == "limit" and not looping and not is_empty(text):
            continue
        value, complete = _read(title.field, text)
        if value and values.setdefault(title.field, value) != value:
            name = _NAMES[title.field][0].capitalize()
            raise invalid(f"The section {name} is there twice, with different content.", "Keep one of the two.")
        if complete:
            rest.append("\n".join(lines[at : title.lines.start]))
            at = end
    rest.append("\n".join(lines[at:]))
    return Sections(**values, rest="\n\n".join(filter(None, map(_trim, rest))))


def criteria(text: str) -> tuple[str, ...]:
    """One for each top-level list item. Prose joins the item after it, or the last, so the numbers stay the list's."""
    check_size(text)
    text = _with_list_marks(_trim(plain_line_ends(text)))
    lines = text.split("\n")
    found: list[str] = []
    at = 0
    for item in parse_blocks(text):
        if item.kind == "list_item" and not item.inside and (content := _item_text(lines, item.lines)):
            found.append(_join("\n".join(lines[at : item.lines.start]), content))
            at = item.lines.stop
        elif item.kind == "list_item" and not item.inside:
            lines[item.lines.start] = ""
    if after := _trim("\n".join(lines[at:])):
        found.append(_join(found.pop() if found else "", after))
    return tuple(found)


def _with_list_marks(text: str) -> str:
    """A bullet pasted from a word processor, or a box with no dash, is a list item to its writer."""
    if not _TYPED_MARK.search(text):
        return text
    prose = {line for block in parse_blocks(text) if block.kind == "paragraph" for line in block.lines}
    lines = enumerate(text.split("\n"))
    return "\n".join(_TYPED_MARK.sub("- ", line) if number in prose else line for number, line in lines)


def _read(field: str, text: str) -> tuple[object, bool]:
    """A section's value, and whether that holds all that the section says."""
    if field == "allowed_actions" and says_none(text):
        return ("deploy:none",), True  # grants nothing, where no answer would give the label's default
    if is_empty(text):
        return None, True
    if field in READERS:
        return READERS[field](text)
    return criteria(text) if field == "acceptance" else text, True


def _without_innocent(titles: list[_Title], lines: list[str]) -> list[_Title]:
    """A title such as Agent with only prose under it is an ordinary one, and stays in the section around it."""
    innocent = {
        title
        for title, _, text in _sections(titles, lines)
        if title.field in ("agent", "priority", "depends_on") and _read(title.field, text) in (("", False), ((), False))
    }
    return [replace(title, field="") if title in innocent else title for title in titles]


def _sections(titles: list[_Title], lines: list[str]) -> Iterator[tuple[_Title, int, str]]:
    """Each field's title, the line at which its section ends, and its text."""
    current: _Title | None = None
    for title in [*titles, _Title(range(len(lines), len(lines)), 0, "")]:
        if current and title.item_end and (not current.item_end or title.lines.start < current.item_end):
            continue  # a list inside a section is that section's content
        if current and (title.field or title.level <= current.level):
            end = min(title.lines.start, current.item_end or len(lines))
            if _is_one_line(current, lines[current.lines.stop : end]):
                end = current.lines.stop
            below = "\n".join(lines[current.lines.stop : end])
            below = textwrap.dedent(below) if current.item_end else below
            yield current, end, _trim(f"{current.text}\n{below}")
            current = None
        if title.field:
            current = title


def _is_one_line(title: _Title, below: list[str]) -> bool:
    """`Agent: builder` says it all, unless the value plainly goes on. A dependency is never cut off."""
    if title.field not in READERS or title.field == "depends_on" or not title.text or title.text.endswith((",", ":")):
        return False
    return not LIST_MARK.match(next((line for line in below if line.strip()), ""))


def _titles(body: str, lines: list[str]) -> Iterator[_Title]:
    item: Block | None = None
    for block in parse_blocks(body):
        if block.kind == "list_item" and not block.inside:
            item = block
        elif block.kind == "heading" and not block.inside:
            yield from _heading(block, lines)
        elif block.kind == "paragraph" and set(block.inside) <= {"list_item"}:
            for line, (start, end) in zip(block.lines, block.spans, strict=True):
                # A label right below a list is, to Markdown, still part of its last item.
                if not block.inside or end - start == len(lines[line]):
                    yield from _label(body[start:end], line)
                elif item and line == item.lines.start:
                    yield from _label(body[start:end], line, item.lines.stop)


def _heading(block: Block, lines: list[str]) -> Iterator[_Title]:
    if block.markup.startswith("#"):
        place, level = block.lines, len(block.markup)
        words = lines[place.start].strip().lstrip("#")
        if (bare := words.rstrip("#")).endswith(" "):
            words = bare
    else:
        # An underline makes a heading of the whole paragraph above it, but the writer meant the last line.
        place, level = block.lines[-2:], 1 if block.markup == "=" else 2
        words = lines[place.start]
        for line in block.lines[:-2]:
            yield from _label(lines[line], line)
    name, _, text = words.partition(":")
    if field := _field(words):
        yield _Title(place, level, field)
    else:
        yield _Title(place, level, _field(name), text.removeprefix("**").strip())


def _label(text: str, line: int, item_end: int = 0) -> Iterator[_Title]:
    if label := _LABEL.match(text):
        yield _Title(range(line, line + 1), _LABEL_LEVEL, _field(label["name"]), text[label.end() :].strip(), item_end)
    elif (label := _PLAIN_LABEL.match(text)) and (field := _field(label["name"])):
        # Without a colon, a list item or the last word of a wrapped sentence could pass for a title.
        alone = not item_end and text[0].isupper() and text.rstrip()[-1].isalpha()
        if alone or label[0].endswith((":", "：")):
            yield _Title(range(line, line + 1), _LABEL_LEVEL, field, text[label.end() :].strip(), item_end)


def _field(name: str) -> str:
    return _FIELDS.get(" ".join(re.findall(r"[^\W_]+", _ASIDE.sub("", name.lower()))), "")


def _item_text(lines: list[str], item: range) -> str:
    first = CHECK_BOX.sub("", LIST_MARK.sub("", lines[item.start]))
    return _trim(f"{first}\n" + textwrap.dedent("\n".join(lines[item.start + 1 : item.stop])))


def _join(first: str, second: str) -> str:
    return _trim(f"{_trim(first)}\n{second}")


def _trim(text: str) -> str:
    """Without empty lines around it. The first line keeps its indentation, which may make it code."""
    text = text.rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]
