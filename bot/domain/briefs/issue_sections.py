"""The fields of a brief in an issue's body, whether a form wrote them or a person typed them."""

import re
import textwrap
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from bot.domain.briefs import issue_values
from bot.domain.briefs.issue_values import CHECK_BOX, LIST_MARK, READERS, is_empty, says_none
from bot.domain.briefs.limits import FIELD_LIMIT, TEXT_LIMIT, check_length
from bot.domain.briefs.stated_dependencies import stated_dependencies
from bot.domain.errors import Refusal, invalid
from bot.domain.text.markdown.blocks import Block, parse_blocks
from bot.domain.text.markdown.page import plain_line_ends

_NAMES = {
    "scope": ("scope", "scope of work"),
    "expected_evidence": ("expected evidence", "evidence expected", "required evidence"),
    "acceptance": (
        "acceptance",
        "acceptance criteria",
        "acceptance criterion",
        "definition of done",
        "success criteria",
    ),
    "allowed_actions": ("allowed actions", "allowed action", "actions allowed", "permitted actions"),
    "owner_input": ("owner input", "owner s input", "owner inputs"),
    "agent": ("agent", "target agent"),
    "priority": ("priority",),
    "depends_on": ("depends on", "depends upon", "blocked by", "blocked on"),
    "repeat_until": ("repeat until",),
    "limit": ("limit",),
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names}
_LABEL_LEVEL = 7  # a bold label ranks below every heading
_LABEL = re.compile(
    r"[^\w*`\[\"']{0,8}(\*\*|__)(?P<name>[^*\n]{1,80}?)"
    r"(?:[:：]\s?\1|\1(?P<aside> \([^()]{1,80}\))?\s?(?:[:：]|$))"
)
_PLAIN_LABEL = re.compile(r"[^\w*`\[\"']{0,8}(?P<name>[^:：`\n]{1,80})(?:[:：]|$)")
_TYPED_MARK = re.compile(r"^(?:[•✅☑✔✓☐]\ufe0f?|(?=\[[ xX]\] ))", re.MULTILINE)
_DECORATION = re.compile(r"\((?:optional|required)\)|:\w+:|^\s*\d+[.)]", re.IGNORECASE)
_ASIDE = re.compile(r"[(\[]|\s[-–—/]\s|(?<=criteria) (?:for|to|and|&) ", re.IGNORECASE)
_OTHER_TOPIC = re.compile(
    r"\b(?:notes?|context|background|scope|goals|references?|links?|related|steps|tasks|logs?|environment)\b",
    re.IGNORECASE,
)
_LISTS = ("acceptance", "depends_on")  # given twice, they add up
_LONGEST_ACCEPTANCE = 4 * FIELD_LIMIT  # as typed, with its list marks and indentation


@dataclass(frozen=True)
class Sections:
    """The fields that were found in an issue's body, and the rest of its text."""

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
    unread: tuple[str, ...] = ()  # why a section that seems to be a field was left in the rest


@dataclass(frozen=True)
class _Title:
    """A heading, a bold label, or a field's name at the start of a line."""

    lines: range
    level: int
    field: str  # empty if it names none
    text: str = ""  # what follows the name on its line
    item_end: int = 0  # for a label that starts a list item, which is then all of the section
    plain: bool = False  # neither a heading nor bold, as a line of pasted output is
    aside: bool = False  # it says more than the name, as "Acceptance (any of these)" does


@dataclass(frozen=True)
class _Section:
    title: _Title
    end: int
    text: str

    @property
    def name(self) -> str:
        """The usual name of its field, for messages."""
        return _NAMES[self.title.field][0].capitalize()


def parse_sections(body: str, agents: Collection[str] | None = None, checks: Collection[str] | None = None) -> Sections:
    """Read a brief's fields from an issue's body.

    Where `agents` and `checks` are given, a name that is not among them is no value.
    """
    check_length("The text", len(body), TEXT_LIMIT)
    body = plain_line_ends(body)
    lines = body.split("\n")
    blocks = parse_blocks(body)
    breaks = [block.lines.start for block in blocks if not block.inside and block.kind not in ("list_item", "fence")]
    titles = list(_find_titles(body, lines))
    body_text = _find_false_titles(
        list(_split_sections(titles, lines, breaks)), {"agent": agents, "repeat_until": checks}
    )
    titles = [replace(title, field="") if title in body_text else title for title in titles]

    values: dict[str, Any] = {}
    rest: list[str] = []
    unread = list(filter(None, body_text.values()))
    at = 0
    for section in _split_sections(titles, lines, breaks):
        title = section.title
        value, complete = _read_section(section)
        if value and title.field in _LISTS and title.field in values:
            values[title.field] = tuple(dict.fromkeys(values[title.field] + value))
        elif value and values.setdefault(title.field, value) != value:
            raise invalid(f"The section {section.name} is there twice, with different content.", "Keep one of the two.")
        if title.field == "acceptance" and not section.text:
            unread.append("The section Acceptance has nothing under it.")
        if complete:
            rest.append("\n".join(lines[at : title.lines.stop if title.aside else title.lines.start]))
            at = section.end
    rest.append("\n".join(lines[at:]))
    values["depends_on"] = tuple(dict.fromkeys(values.get("depends_on", ()) + stated_dependencies(body)))
    return Sections(**values, rest="\n\n".join(filter(None, map(_trim, rest))), unread=tuple(dict.fromkeys(unread)))


def criteria(text: str) -> tuple[str, ...]:
    """Split a text into criteria: one for each top-level list item, led by its subheading.

    Prose joins the item after it, or the last, so the numbers stay the list's.
    """
    if len(text) > _LONGEST_ACCEPTANCE:
        check_length("acceptance", len(text), FIELD_LIMIT)
    text = _with_list_marks(_trim(plain_line_ends(text)))
    lines = text.split("\n")
    items = [block.lines for block in parse_blocks(text) if block.kind == "list_item" and not block.inside]
    subheadings = {
        title.lines.start: re.sub(r"^[#*_ ]+|[#*_: ]{1,20}$", "", lines[title.lines.start])
        for title in _find_titles(text, lines)
        if not (title.text or title.item_end) and _leads_a_list(title, lines)
    }
    found: list[str] = []
    at, lead = 0, ""
    for item in items:
        for line in subheadings.keys() & range(at, item.start):
            lead, lines[line] = f"{subheadings[line]}: ", ""
        # To Markdown, a bold line right below a list is still part of its last item.
        own = range(item.start, min(subheadings.keys() & item, default=item.stop))
        if content := _item_text(lines, own):
            found.append(_join("\n".join(lines[at : item.start]), lead + content))
            at = own.stop
        else:
            lines[item.start] = ""
    if after := _trim("\n".join(lines[at:])):
        found.append(_join(found.pop() if found else "", after))
    return tuple(found)


def _with_list_marks(text: str) -> str:
    """Turn typed bullets and bare check boxes into Markdown list items.

    A bullet pasted from a word processor, or a box with no dash, is a list item to its writer.
    """
    if not _TYPED_MARK.search(text):
        return text
    prose = {line for block in parse_blocks(text) if block.kind == "paragraph" for line in block.lines}
    lines = enumerate(text.split("\n"))
    return "\n".join(_TYPED_MARK.sub("- ", line) if number in prose else line for number, line in lines)


def _read_section(section: _Section) -> tuple[Any, bool]:
    """Return a section's value, and whether that holds all that the section says."""
    field, text = section.title.field, section.text
    if field == "allowed_actions" and says_none(text):
        return ("deploy:none",), True  # grants nothing, where no answer would give the label's default
    if is_empty(text):
        return None, True
    if field in READERS:
        return READERS[field](text)
    return criteria(text) if field == "acceptance" else text, True


def _find_false_titles(sections: list[_Section], known: dict[str, Collection[str] | None]) -> dict[_Title, str]:
    """Find the titles that only share a word with a field.

    Each comes with the reason, if its author may have meant the field.
    """
    found: dict[_Title, str] = {}
    given: dict[str, dict[_Section, object]] = {}
    for section in sections:
        title = section.title
        # Passing over these could allow more than was meant, or send once what was to be repeated.
        if title.field in ("allowed_actions", "limit") or is_empty(section.text):
            continue
        try:
            value = _plausible_value(section, known.get(title.field))
        except Refusal as refusal:
            if title.field in ("acceptance", "repeat_until") and not title.plain:
                raise
            found[title] = refusal.reason.message
        else:
            if value:
                given.setdefault(title.field, {})[section] = value
            elif not _read_section(section)[1] or title.field not in READERS:
                found[title] = ""
    for field, values in given.items():
        if field in (*_LISTS, "repeat_until"):
            continue
        meant = {value for section, value in values.items() if not section.title.plain} or set(values.values())
        for section, value in values.items():
            if len(meant) > 1 or value not in meant:
                found[section.title] = f"The section {section.name} is there twice, with different content."
    if "repeat_until" not in given:
        found |= {each.title: "" for each in sections if each.title.field == "limit" and not is_empty(each.text)}
    return found


def _plausible_value(section: _Section, known: Collection[str] | None) -> object:
    title, (value, _) = section.title, _read_section(section)
    if value and known is not None and value.casefold() not in map(str.casefold, known):
        names = ", ".join(known) or "none"
        if title.field == "agent":
            raise invalid(f"The section Agent names none of this label's agents ({names}).")
        raise invalid(f"Repeat until must be the name of a check in the policy ({names}). A command is never run.")
    if title.plain and title.field not in READERS:
        if title.field == "scope":
            check_length("The section Scope", len(section.text), FIELD_LIMIT)
        return value if re.search(r"[^\W\d]", title.text or section.text) else None
    return value


def _split_sections(titles: list[_Title], lines: list[str], breaks: list[int]) -> Iterator[_Section]:
    """Yield the section under each title that names a field.

    `breaks` are the lines at which something other than a list or code begins.
    """
    current: _Title | None = None
    grouped = False  # its items stand under titles of their own
    for title in [*titles, _Title(range(len(lines), len(lines)), 0, "")]:
        if current and title.item_end and (not current.item_end or title.lines.start < current.item_end):
            continue  # a list inside a section is that section's content
        if current and (title.field or title.level <= current.level):
            if grouped := _is_group(title, current, lines, first=not grouped):
                continue
            end = _find_section_end(current, min(title.lines.start, current.item_end or len(lines)), lines, breaks)
            below = "\n".join(lines[current.lines.stop : end])
            below = textwrap.dedent(below) if current.item_end else below
            yield _Section(current, end, _trim(f"{current.text}\n{below}"))
            current = None
        if title.field:
            current = title


def _is_group(title: _Title, above: _Title, lines: list[str], *, first: bool) -> bool:
    """Tell whether a title only groups the criteria of the Acceptance label above it.

    A label ranks below every title, but one with nothing under it has its criteria under the titles that follow.
    """
    if above.field != "acceptance" or above.level != _LABEL_LEVEL or above.text or title.field or title.text:
        return False
    if first and any(line.strip() for line in lines[above.lines.stop : title.lines.start]):
        return False
    return _leads_a_list(title, lines) and not _OTHER_TOPIC.search(lines[title.lines.start])


def _leads_a_list(title: _Title, lines: list[str]) -> bool:
    below = next((line for line in lines[title.lines.stop : title.lines.stop + 5] if line.strip()), "")
    return bool(LIST_MARK.match(below) or _TYPED_MARK.match(below))


def _find_section_end(title: _Title, end: int, lines: list[str], breaks: list[int]) -> int:
    """Find where a section ends, given the line of the next title.

    A name beside its label ends with that line, unless it plainly goes on. Prose beside a plain label, and dependencies
    below any label, end with their paragraph and its list. All else runs up to the next title.
    """
    at = title.lines.stop
    if title.field in READERS and title.text and not title.text.endswith(":"):
        if title.field == "depends_on" and not issue_values.names_dependency(title.text):
            at = next((line for line in range(at, end) if lines[line].strip()), at)  # "Depends on: these two"
        while at < end and lines[at].strip() and _continues_value(title.field, lines[at - 1], lines[at]):
            at += 1
        return at
    if title.level == _LABEL_LEVEL and (title.field == "depends_on" or (title.plain and title.text)):
        first = at - 1 if title.text else next((line for line in range(at, end) if lines[line].strip()), end)
        following = bisect_right(breaks, first)
        return min([end, *breaks[following : following + 1]])
    return end


def _continues_value(field: str, above: str, line: str) -> bool:
    if field == "depends_on":
        return issue_values.starts_with_reference(line) or (above.rstrip().endswith((",", " and")) and ": " not in line)
    return field == "allowed_actions" and (above.rstrip().endswith((",", " and")) or bool(LIST_MARK.match(line)))


def _find_titles(body: str, lines: list[str]) -> Iterator[_Title]:
    item: Block | None = None
    for block in parse_blocks(body):
        if block.kind == "list_item" and not block.inside:
            item = block
        elif block.kind == "heading" and not block.inside:
            yield from _read_heading(block, lines)
        elif block.kind == "paragraph" and set(block.inside) <= {"list_item"}:
            for line, (start, end) in zip(block.lines, block.spans, strict=True):
                # A label right below a list is, to Markdown, still part of its last item.
                if not block.inside or end - start == len(lines[line]):
                    yield from _read_label(body[start:end], line)
                elif item and line == item.lines.start:
                    yield from _read_label(body[start:end], line, item.lines.stop)


def _read_heading(block: Block, lines: list[str]) -> Iterator[_Title]:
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
            yield from _read_label(lines[line], line)
    name, _, text = words.partition(":")
    if not _find_field(name) or name.count("(") > name.count(")"):
        name, text = words, ""
    yield _Title(place, level, _find_field(name), text.removeprefix("**").strip(), aside=_has_aside(name))


def _read_label(text: str, line: int, item_end: int = 0) -> Iterator[_Title]:
    text = text.rstrip()
    bold = _LABEL.match(text)
    if not (label := bold or _PLAIN_LABEL.match(text)):
        return
    name = label["name"] + (label["aside"] or "" if bold else "")
    # Without a colon, a list item or the last word of a wrapped sentence could pass for a title.
    alone = not item_end and text[0].isupper() and (text[-1] == ")" or (text[-1].isalpha() and not _has_aside(name)))
    if bold or (_find_field(name) and (alone or label[0].endswith((":", "：")))):
        beside = text[label.end() :].strip()
        yield _Title(
            range(line, line + 1), _LABEL_LEVEL, _find_field(name), beside, item_end, not bold, _has_aside(name)
        )


def _find_field(name: str) -> str:
    name, *aside = _ASIDE.split(_DECORATION.sub("", name[:200]).strip(" *_[("), maxsplit=1)
    field = _FIELDS.get(" ".join(re.findall(r"[^\W_]+", name.lower())), "")
    return "" if aside and field == "scope" and re.search(r"\b(?:out|not|non)\b", aside[0], re.IGNORECASE) else field


def _has_aside(name: str) -> bool:
    return bool(_ASIDE.search(_DECORATION.sub("", name[:200]).strip(" *_[(")))


def _item_text(lines: list[str], item: range) -> str:
    first = CHECK_BOX.sub("", LIST_MARK.sub("", lines[item.start]))
    return _trim(f"{first}\n" + textwrap.dedent("\n".join(lines[item.start + 1 : item.stop])))


def _join(first: str, second: str) -> str:
    return _trim(f"{_trim(first)}\n{second}")


def _trim(text: str) -> str:
    """Remove the empty lines around a text. The first line keeps its indentation, which may make it code."""
    text = text.rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]
