"""A note's Markdown blocks as entries: one to a line, with its words apart from its bullet, number and emoji."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from bot.domain.text.markdown.blocks import Block, cells, parse_blocks

CODE_SPAN = re.compile(r"`([^`]+)`")
EMOJI = r"(?:[\u20e3\u2139\u2190-\u21ff\u2300-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]|:[a-z_]{2,30}:)"
MARKS = rf"(?:{EMOJI}|\[[ xX]\]|\s)*"
BOLD_LEVEL = 7  # a bold or bare title ranks below every heading

_MARKER = r"[-*+•](?: |$)|(?:[sS]tep |STEP )?(?P<number>[0-9]{1,4})(?:[.):](?: |$)|\ufe0f?\u20e3)"
_PARTS = re.compile(rf"(?P<before>{MARKS})(?P<marker>{_MARKER})?(?P<after>{MARKS})(?P<words>.*)")
_BOLD_TITLE = re.compile(rf"(?! ){MARKS}(\*\*|__)([^*:]+):?\1:?")
_BOLD_LABEL = re.compile(r"(\*\*|__)([^*_:：]{1,40})\1 (?:[-–—] )?(?![:：])")
_LABEL = re.compile(r"(?P<name>[^:：`]{1,40})[:：](?!//)(?:(?:__|[*_]) )?(?P<value>.*)")
_WARNING = re.compile(r"[❌✗✘⚠🚧⏳⛔🚫🔴]|\[ \]|:warning:")


@dataclass(frozen=True)
class Entry:
    """One line of a note, taken apart into its marks, its label and its words."""

    line: int
    text: str  # in the one spelling in which notes are written out
    words: str = ""
    label: str = ""  # the key of `Label: value`, or of a row's first cell
    value: str = ""
    indent: int = 0
    listed: bool = False
    number: int | None = None
    marks: str = ""  # the emoji or check box before its words
    level: int = 0  # of a heading
    code: bool = False
    cells: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # the first row of its table; empty in that row itself
    wraps: bool = False  # it continues the line above


def read_entries(text: str) -> Iterator[Entry]:
    """Yield the entries of a note's text. Comments and rules are left out."""
    rows = text.split("\n")
    for block in parse_blocks(text):
        lines = [(at + 1, rows[at]) for at in block.lines] if block.spans and block.kind != "footnote" else []
        if block.kind == "fence":
            yield from (Entry(line, row, code=True) for line, row in lines)
        elif block.kind == "heading" and lines[0][1].lstrip().startswith("#"):
            yield _read_heading(lines[0][0], lines[0][1].lstrip("# "), len(block.markup))
        elif block.kind == "table" or (lines and all(row.lstrip().startswith("|") for _, row in lines)):
            yield from _read_rows(text, block, lines)
        elif block.kind == "html_block" and lines[0][1].lstrip().startswith("<!--") and "-->" in lines[-1][1]:
            yield from _read_prose([(lines[-1][0], lines[-1][1].partition("-->")[2])])
        else:
            yield from _read_prose(lines)


def entry(line: int, row: str) -> Entry:
    """Read a line of prose or of a list. People also number with "Step 1:", and use "•" or an emoji as a bullet."""
    parts = _PARTS.match(row)
    assert parts  # every part is optional
    words = parts["words"]
    marks = parts["before"].strip() + parts["after"].strip()
    indent = len(row) - len(row.lstrip())
    number = int(parts["number"]) if parts["number"] else None
    listed = bool(parts["marker"] or marks)
    marker = "-" * listed if number is None else f"{number}."
    text = " " * indent + " ".join(filter(None, [marker, marks if _WARNING.search(marks) else "", words]))
    found = _LABEL.match(unbold(_BOLD_LABEL.sub(r"\2: ", words.lstrip("> "), count=1)))
    label, value = (key(found["name"]), found["value"].strip()) if found else ("", words)
    return Entry(line, text, words, label, value, indent, listed, number, marks)


def _read_prose(lines: Iterable[tuple[int, str]]) -> Iterator[Entry]:
    wraps = False
    for line, row in lines:
        if title := _BOLD_TITLE.fullmatch(row):
            yield _read_heading(line, title[2], BOLD_LEVEL)
        elif (found := entry(line, row.expandtabs(4))).words.strip("-=*_+ "):
            yield replace(found, wraps=True) if wraps and not (found.listed or found.label) else found
        wraps = not title


def _read_heading(line: int, words: str, level: int) -> Entry:
    words = unbold(words).rstrip("#: ")
    shown = re.sub(f"^{MARKS}", "", words)
    text = f"**{shown.capitalize() if shown.isupper() else shown}**" if shown else ""
    return replace(entry(line, words), text=text, level=level, listed=False)


def _read_rows(text: str, table: Block, lines: list[tuple[int, str]]) -> Iterator[Entry]:
    columns: tuple[str, ...] = ()
    for (line, row), span in zip(lines, table.spans, strict=True):
        found = tuple(text[start:end].strip() for start, end in cells(text, span)[:20]) if row.strip("|-: ") else ()
        first, *others = found or [""]
        yield Entry(line, row, row if found else "", key(first), " ".join(others), cells=found, columns=columns)
        columns = columns or found


def unwrapped(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the entries, with each wrapped line joined to the one that it continues."""
    joined: list[list[Entry]] = []
    for each in entries:
        if each.wraps and joined:
            joined[-1].append(each)
        else:
            joined.append([each])
    for first, *more in joined:
        rest = "".join(f" {each.words}" for each in more)
        yield replace(first, words=first.words + rest, value=(first.value + rest).strip())


def as_text(entries: Iterable[Entry]) -> str:
    """Write entries as text again, with one empty line wherever the note had a gap."""
    texts, last = [], 0
    for each in entries:
        texts.append(each.text if each.line - last in (0, 1) else f"\n{each.text}")
        last = each.line
    return "\n".join(texts).strip("\n")


def key(text: str) -> str:
    """Return a title or label as bare words: "2. ✅ Context & Notes:" is "context and notes"."""
    text = re.sub(rf"{EMOJI}|\([^()]*\)|\[[xX]\]", " ", text[:200]).replace("&", " and ")
    return " ".join(re.findall(r"[^\W\d_]+", text)).lower()


def without_code(text: str) -> str:
    """Return the text at the same length, with nothing to find in its code spans."""
    return CODE_SPAN.sub(lambda span: "`" * len(span[0]), text)


def unbold(text: str) -> str:
    """Remove the `**` marks that are outside code spans."""
    return re.sub(r"(`[^`]+`)|\*\*", lambda match: match[1] or "", text)
