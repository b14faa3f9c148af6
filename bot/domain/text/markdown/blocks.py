"""The blocks of a text, by markdown-it's block parser.

Tables and footnotes follow GitHub's parser where markdown-it's differs. So do link definitions, which GitHub takes
off the front of a finished paragraph: they are left to `inlines`.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from bot.domain.errors import Refusal, invalid

MOST_NESTING = 100  # a quote counts once, a list twice
_STEPS_PER_CHARACTER = 2
_SPARE_STEPS = 20_000

_Rule = Callable[[StateBlock, int, int, bool], bool]
Span = tuple[int, int]

_CONTAINERS = ("blockquote", "list_item", "footnote")
_PIPE = re.compile(r"(?<!\\)\|")
_DELIMITER_CELL = re.compile(r"[ \t]*:?-+:?[ \t]*")
_FOOTNOTE = re.compile(r"\[\^([^\] \t\n]{1,999})\]:[ \t]*")


@dataclass(frozen=True, slots=True)
class Block:
    """One Markdown block, and where it is in the text."""

    kind: str  # paragraph, heading, table, html_block, fence, code_block, hr, or one of the containers
    lines: range
    inside: tuple[str, ...]  # the containers around it, outermost first
    spans: Sequence[Span]  # each line without indentation and container marks; empty for quotes and list items
    markup: str  # a fence's or a heading's marks, a footnote's label


class Excerpt:
    """Spans of the source joined by line ends, with the way back to the source."""

    def __init__(self, source: str, spans: Sequence[Span]) -> None:
        self.text = "\n".join(source[start:end] for start, end in spans)
        self._spans = spans
        self._starts = [0, *accumulate(end - start + 1 for start, end in spans[:-1])]

    def place(self, index: int) -> int:
        """Return the position in the source of a position in the excerpt."""
        line = bisect_right(self._starts, index) - 1
        return self._spans[line][0] + index - self._starts[line]

    def span(self, start: int, end: int) -> Span:
        """Return the span in the source of a span in the excerpt."""
        return self.place(start), self.place(end)


@lru_cache(maxsize=2)  # the steps from a body to a brief read the same text one after another
def parse_blocks(text: str) -> tuple[Block, ...]:
    """Return every block in order, containers before their content. Lines end in LF."""
    tokens: list[Token] = []
    _PARSER.block.parse(text, _PARSER, {"steps": _SPARE_STEPS + _STEPS_PER_CHARACTER * len(text)}, tokens)
    return tuple(_flatten(tokens))


def cells(source: str, row: Span) -> list[Span]:
    """Return the span of each cell in a table's row."""
    start, end = row
    end = start + len(source[start:end].rstrip(" \t"))
    pipes = [pipe.start() for pipe in _PIPE.finditer(source, start, end)]
    found = list(zip([start, *(pipe + 1 for pipe in pipes)], [*pipes, end], strict=True))
    return [cell for cell in found if cell not in ((start, start), (end, end))]


def too_tangled() -> Refusal:
    """Return the refusal of Markdown that takes too much work to read."""
    return invalid(
        "The text's Markdown is too tangled to tell what GitHub shows of it.",
        "Put pasted output in a code fence, and leave an empty line after each quote.",
    )


def _flatten(tokens: list[Token]) -> Iterator[Block]:
    inside: tuple[str, ...] = ()
    for token in tokens:
        kind = token.type.removesuffix("_open").removesuffix("_close")
        if token.map and (kind in _CONTAINERS or "spans" in token.meta):
            yield Block(kind, range(*token.map), inside, token.meta.get("spans", ()), token.markup)
        if kind in _CONTAINERS:
            inside = (*inside, kind) if token.nesting > 0 else inside[:-1]


def _line_span(state: StateBlock, line: int) -> Span:
    return min(state.bMarks[line] + state.tShift[line], state.eMarks[line]), state.eMarks[line]


def _enforce_limits(state: StateBlock, _start: int, _end: int, _silent: bool) -> bool:
    """Refuse a text that nests too deeply or takes too many steps.

    This runs before every other rule. markdown-it drops what is nested too deeply, and rescans unmarked quote lines.
    """
    if state.level > MOST_NESTING:
        raise invalid(
            f"The text nests quotes more than {MOST_NESTING} deep, or lists more than {MOST_NESTING // 2}.",
            "Put pasted output in a code fence.",
        )
    state.env["steps"] -= 1
    if state.env["steps"] < 0:
        raise too_tangled()
    return False


def _record_spans(rule: _Rule) -> _Rule:
    """Wrap a rule so that it notes where a block's lines begin.

    markdown-it knows that only while it is inside their containers.
    """

    def placed(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        first = len(state.tokens)
        found = rule(state, start, end, silent)
        if found and not silent:
            state.tokens[first].meta["spans"] = [_line_span(state, line) for line in range(start, state.line)]
        return found

    return placed


def _parse_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    line = start + 1
    if line >= end or state.sCount[line] < state.blkIndent or state.is_code_block(line):
        return False
    marks = state.src[slice(*_line_span(state, line))]
    if marks.strip("-:| \t") or not marks.strip("- \t") or marks.startswith(("- ", "-\t")):
        return False
    columns = cells(state.src, _line_span(state, line))
    if not columns or len(columns) != len(cells(state.src, _line_span(state, start))):
        return False
    if not all(_DELIMITER_CELL.fullmatch(state.src, *column) for column in columns):
        return False
    if not silent:
        state.line = next((row for row in range(line + 1, end) if _ends_table(state, row, end)), end)
        state.push("table", "table", 0).map = [start, state.line]
    return True


def _ends_table(state: StateBlock, line: int, end: int) -> bool:
    if (
        state.sCount[line] < state.blkIndent
        or state.is_code_block(line)
        or not cells(state.src, _line_span(state, line))
    ):
        return True
    return any(rule(state, line, end, True) for rule in state.md.block.ruler.getRules("blockquote"))


def _parse_footnote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a footnote's definition. `[^label]:` opens a container whose further lines are indented by four."""
    label = None if state.is_code_block(start) else _FOOTNOTE.match(state.src, *_line_span(state, start))
    if label is None or silent:
        return label is not None
    token = state.push("footnote_open", "", 1)
    saved = state.tShift[start], state.sCount[start], state.blkIndent
    state.blkIndent += 4
    state.tShift[start], state.sCount[start] = label.end() - state.bMarks[start], state.blkIndent
    state.md.block.tokenize(state, start, end)
    state.tShift[start], state.sCount[start], state.blkIndent = saved
    state.push("footnote_close", "", -1)
    token.map, token.markup = [start, state.line], label[1]
    return True


def _make_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * MOST_NESTING}).disable("reference")
    ruler = parser.block.ruler
    interrupts = ["paragraph", "blockquote", "list"]
    ruler.before("table", "meter", _enforce_limits, {"alt": interrupts})
    for name in ("fence", "hr", "html_block", "heading"):
        ruler.at(name, _record_spans(getattr(rules_block, name)), {"alt": interrupts})
    for name in ("code", "lheading", "paragraph"):
        ruler.at(name, _record_spans(getattr(rules_block, name)))
    ruler.before("lheading", "footnote", _record_spans(_parse_footnote), {"alt": interrupts})
    ruler.before("lheading", "github_table", _record_spans(_parse_table), {"alt": ["paragraph"]})
    ruler.getRules("")  # fills the ruler's cache before threads share it
    return parser


_PARSER = _make_parser()
