"""The lines of a handover note, with the spellings of Markdown brought to one. Each keeps its number."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bot.domain.errors import invalid

FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
CODE_SPAN = re.compile(r"`([^`]+)`")
EMOJI = r"(?:[\u20e3\u2139\u2190-\u21ff\u2300-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]|:[a-z_]{2,30}:)"
LABEL_LEVEL = 7  # a bold or bare title ranks below every heading

_ITEM = re.compile(r"(?:[-*+•](?: |$)|(?:step )?(?P<number>[0-9]{1,4})(?:[.):](?: |$)|\ufe0f?\u20e3))", re.IGNORECASE)
_LEADING = re.compile(rf"(?:{EMOJI}|\[[ xX]\]|\s)*")
_LABEL = re.compile(r"(?P<name>[^:：`]{1,40})[:：](?!//)(?P<value>.*)")
_BOLD_LABEL = re.compile(r"(\*\*|__)([^*_:：]{1,40})\1 (?:[-–—] )?(?![:：])")
_RULE = re.compile(r"[-=*_+ ]{3,}")


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    code: bool = False

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


@dataclass(frozen=True)
class Item:
    """A line, taken apart."""

    listed: bool
    number: int | None
    marks: str  # the emoji or check box before its words
    words: str


def scan(texts: Sequence[str], source: str) -> list[Line]:
    """Lines with code marked, and without comments and rules."""
    last_close = max((number for number, text in enumerate(texts, 1) if "-->" in text), default=0)
    lines, fence, opened, in_comment = [], "", 0, False
    for number, text in enumerate(texts, 1):
        if fence:
            if text.strip().startswith(fence) and not text.strip().strip(fence[0]):
                fence = ""
            lines.append(Line(number, text, code=True))
            continue
        if in_comment or (text.lstrip().startswith("<!--") and number <= last_close):
            _, closed, text = text.partition("-->")
            in_comment = not closed
        if match := FENCE.match(text):
            fence, opened = match[1], number
        lines.append(Line(number, "" if _RULE.fullmatch(text) else text.expandtabs(4), code=bool(fence)))
    if fence:
        raise invalid(f"{source}, line {opened}: this code block never ends.", f"Close it with {fence[:10]}.")
    return lines


def key(text: str) -> str:
    """A title or label as bare words: "2. ✅ Context & Notes:" is "context and notes"."""
    text = re.sub(rf"{EMOJI}|\([^()]*\)|\[[xX]\]", " ", text[:200]).replace("&", " and ")
    return " ".join(re.findall(r"[^\W\d_]+", text)).lower()


def heading(text: str) -> tuple[int, str] | None:
    """The level and words of a heading, or of a line that is all bold."""
    if match := re.match(r" {0,3}(#{1,6})(?![#\d!])(.*)", text):
        return len(match[1]), item(unbold(match[2]), lists=False).words.rstrip("#: ")
    if match := re.fullmatch(r"(\*\*|__)([^*:]+):?\1:?", item(text, lists=False).words):
        return None if text.startswith(" ") else (LABEL_LEVEL, item(match[2], lists=False).words)
    return None


def item(text: str, *, lists: bool = True) -> Item:
    text = text.strip()
    marks, text = _marks(text)
    marker = _ITEM.match(text) if lists else None
    more, words = _marks(text[marker.end() :]) if marker else ("", text)
    return Item(bool(marker), int(marker["number"]) if marker and marker["number"] else None, marks + more, words)


def _marks(text: str) -> tuple[str, str]:
    words = _LEADING.sub("", text, count=1)
    return text[: len(text) - len(words)].strip(), words


def without_code(text: str) -> str:
    """The text at the same length, with nothing to find in its code spans."""
    return CODE_SPAN.sub(lambda span: "`" * len(span[0]), text)


def unbold(text: str) -> str:
    return re.sub(r"(`[^`]+`)|\*\*", lambda match: match[1] or "", text)


def labelled(text: str) -> tuple[str, str]:
    """The key and value of `Label: value`, however it is dressed. The key is "" if there is none."""
    words = _BOLD_LABEL.sub(r"\2: ", item(text.lstrip("> ")).words, count=1)
    if not (match := _LABEL.match(unbold(words))):
        return "", words
    return key(match["name"]), re.sub(r"^(?:__|[*_]) ", "", match["value"]).strip()


def tables(lines: Sequence[Line]) -> Iterator[tuple[Line, list[str], list[str]]]:
    """Each line, and for a table's row its cells and the table's first row. The rule under that row is left out."""
    head: list[str] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        starts = following is not None and _is_table_rule(following.text)
        if line.code or "|" not in line.text or not (head or starts or line.text.lstrip().startswith("|")):
            head = []
            yield line, [], []
        elif not _is_table_rule(line.text):
            cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line.text.strip().strip("|"))][:20]
            head = head or cells
            yield line, cells, head


def _is_table_rule(text: str) -> bool:
    return "|" in text and "-" in text and not text.strip("|-: ")


def plain(line: Line) -> Line:
    """One spelling of headings and bullets. A mark is kept only if it warns."""
    if line.code or not line.text.strip():
        return line
    if title := heading(line.text):
        return replace(line, text=f"**{title[1].capitalize() if title[1].isupper() else title[1]}**" * bool(title[1]))
    parts = item(line.text)
    warns = re.search(r"[❌✗✘⚠🚧⏳⛔🚫🔴]|\[ \]|:warning:", parts.marks)
    marker = f"{parts.number}." if parts.number is not None else "-" * (parts.listed or bool(parts.marks))
    text = " ".join(filter(None, [marker, parts.marks if warns else "", parts.words]))
    return replace(line, text=" " * line.indent + text if parts.words else "")


def joined(lines: Sequence[Line]) -> str:
    """The lines as text. Outside code, blank lines come singly."""
    texts: list[str] = []
    for line in lines:
        if line.code or line.text or (texts and texts[-1]):
            texts.append(line.text)
    return "\n".join(texts).strip("\n")
