"""Code spans, links and raw HTML in a paragraph.

markdown-it's inline parser keeps no positions, and gives up on a paragraph with many unclosed brackets, such as a
pasted log. This is CommonMark's bracket stack, which GitHub uses too, without emphasis, which hides nothing.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from markdown_it.common.utils import normalizeReference

from bot.domain.text.markdown.blocks import Span

_LONGEST_TICKS = 80  # GitHub reads a longer run as text
_LONGEST_LABEL = 1000
_MOST_PARENTHESES = 32

_SPECIAL = re.compile(
    r"\\[!-/:-@\[-`{-~]|`+|!\[(?!\^)|[\[\]<]|&#?\w{1,32};"
    r"|(?P<url>(?<![a-z])(?:https?|ftp)://(?=[a-z0-9])|(?<![^\s*_~(])www\.)",
    re.IGNORECASE | re.ASCII,
)
_URL_REST = re.compile(r"[^\s<]*", re.ASCII)
_AUTOLINK = re.compile(r"<(?:[a-zA-Z][a-zA-Z0-9+.-]{1,31}:[^\x00-\x20<>]*|[\w.!#$%&'*+/=?^`{|}~-]+@[a-zA-Z0-9.-]+)>")
_TAG = re.compile(
    r"""<[a-z][a-z0-9-]*(?:\s+[a-z_:][\w:.-]*(?:\s*=\s*(?:[^\s"'=<>`]+|'[^']*'|"[^"]*"))?)*\s*/?>"""
    r"|</[a-z][a-z0-9-]*\s*>|<!---?>",
    re.IGNORECASE | re.ASCII,
)
_BRACKETED_HTML = re.compile(r"<!--|<\?|<!\[CDATA\[|<!(?=[a-z])", re.IGNORECASE | re.ASCII)
_HTML_END = {"<!--": "-->", "<?": "?>", "<![CDATA[": "]]>", "<!": ">"}
_SPACE = re.compile(r"\s*", re.ASCII)
_TITLE = re.compile(r"""\s+(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\((?:\\.|[^()\\])*\))""", re.DOTALL | re.ASCII)
_LABEL = re.compile(rf"\[((?:\\.|[^\[\]\\]){{0,{_LONGEST_LABEL}}})\]", re.DOTALL)
_ANGLED_TARGET = re.compile(r"<(?:\\.|[^<>\n\\])*>", re.DOTALL)
_IN_TARGET = re.compile(r"\\[()\\]|[() \t\n]")
_LINE_END = re.compile(r"[ \t]*(?:\n|\Z)")


@dataclass(frozen=True, slots=True)
class Link:
    """A link, an image or a definition. Its parts are empty spans where it has none."""

    whole: Span
    text: Span
    target: Span  # the address, or the brackets that name a definition
    title: Span
    label: str = ""  # of the definition that it is or uses
    image: bool = False


@dataclass(slots=True)
class Inlines:
    """Where a paragraph's code spans, HTML, entities, links and footnote references are."""

    code: list[Span] = field(default_factory=list)
    html: list[Span] = field(default_factory=list)
    entities: list[Span] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    footnotes: list[tuple[int, str]] = field(default_factory=list)  # where each is cited, and its label


def definitions(text: str) -> Iterator[Link]:
    """Yield the link definitions with which a paragraph starts."""
    at = 0
    while (label := _LABEL.match(text, at)) and text.startswith(":", label.end()) and label[1].strip():
        start = _after_space(text, label.end() + 1)
        last = _after_target(text, start)
        if last == start:
            return
        title = _TITLE.match(text, last)
        end = title.end() if title and _LINE_END.match(text, title.end()) else last
        if not (line_end := _LINE_END.match(text, end)):
            return
        yield Link((at, end), label.span(1), (start, last), (last, end), normalizeReference(label[1]))
        at = line_end.end()


def parse_inlines(text: str, start: int, defined: Container[str]) -> Inlines:
    """Find the inline markup of a paragraph from `start` on. `defined` holds the labels of the link definitions."""
    return _Scanner(text, defined).scan(start)


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _after_target(text: str, at: int) -> int:
    """Return the position after the link address that starts here.

    Unlike CommonMark, GitHub takes an address with control characters or an unclosed parenthesis.
    """
    if text.startswith("<", at):
        angled = _ANGLED_TARGET.match(text, at)
        return angled.end() if angled else at
    depth = 0
    for mark in _IN_TARGET.finditer(text, at):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth < 0 or mark[0].isspace():
            return mark.start()
        if depth > _MOST_PARENTHESES:
            return at
    return len(text)


class _Scanner:
    def __init__(self, text: str, defined: Container[str]) -> None:
        self.text = text
        self.defined = defined
        self.found = Inlines()
        self.brackets: list[Span] = []
        self.last_link = -1  # links do not nest, so a bracket before this place opens none
        self.url_end = 0
        self.missing: set[str] = set()  # ends of HTML that were looked for in vain
        self.ticks: defaultdict[int, list[int]] = defaultdict(list)
        for run in re.finditer("`+", text):
            self.ticks[len(run[0])].append(run.start())

    def scan(self, at: int) -> Inlines:
        """Read the text from this position to its end, and return what was found."""
        while mark := _SPECIAL.search(self.text, at):
            at = self._read_mark(mark)
        return self.found

    def _read_mark(self, mark: re.Match[str]) -> int:
        start, end = mark.span()
        first = mark[0][0]
        if first in "\\`" and start < self.url_end:
            return start + 1  # GitHub makes it part of the bare URL, so it neither escapes nor opens code
        if first == "`":
            return self._read_code_span(start, end)
        if first == "<":
            return self._read_angle_bracket(start)
        if first == "]":
            return self._close_bracket(start)
        if first in "![":
            self.brackets.append((start, end))
        elif first == "&":
            self.found.entities.append((start, end))
        elif mark["url"] and not self.brackets and start >= self.url_end and (rest := _URL_REST.match(self.text, end)):
            self.url_end = rest.end()
        return end

    def _read_code_span(self, start: int, end: int) -> int:
        runs = self.ticks[end - start]
        closer = bisect_left(runs, end)
        if closer == len(runs) or end - start > _LONGEST_TICKS:
            return end
        self.found.code.append((start, runs[closer] + end - start))
        return self.found.code[-1][1]

    def _read_angle_bracket(self, start: int) -> int:
        if link := _AUTOLINK.match(self.text, start):
            return link.end()
        if tag := _TAG.match(self.text, start):
            self.found.html.append(tag.span())
            return tag.end()
        opener = _BRACKETED_HTML.match(self.text, start)
        if opener and (closer := _HTML_END[opener[0].upper()]) not in self.missing:
            if (end := self.text.find(closer, opener.end())) >= 0:
                self.found.html.append((start, end + len(closer)))
                return end + len(closer)
            self.missing.add(closer)
        return start + 1

    def _close_bracket(self, at: int) -> int:
        if not self.brackets:
            return at + 1
        start, inside = self.brackets.pop()
        image = inside - start == 2
        if not image and start < self.last_link:
            return at + 1
        if link := self._read_direct_link(start, (inside, at), image) or self._read_labelled_link(
            start, (inside, at), image
        ):
            self.found.links.append(link)
            self.last_link = self.last_link if image else start
            return link.whole[1]
        if self.text[inside] == "^" and at - inside <= _LONGEST_LABEL:
            self.found.footnotes.append((start, normalizeReference(self.text[inside + 1 : at])))
        return at + 1

    def _read_direct_link(self, start: int, text: Span, image: bool) -> Link | None:
        if not self.text.startswith("(", text[1] + 1):
            return None
        first = _after_space(self.text, text[1] + 2)
        last = _after_target(self.text, first)
        title = _TITLE.match(self.text, last)
        title_end = title.end() if title else last
        end = _after_space(self.text, title_end)
        if not self.text.startswith(")", end):
            return None
        return Link((start, end + 1), text, (first, last), (last, title_end), image=image)

    def _read_labelled_link(self, start: int, text: Span, image: bool) -> Link | None:
        after = text[1] + 1
        second = _LABEL.match(self.text, after)
        end = second.end() if second else after
        first, last = second.span(1) if second and second[1].strip() else text
        if last - first > _LONGEST_LABEL or (label := normalizeReference(self.text[first:last])) not in self.defined:
            return None
        return Link((start, end), text, (after, end), (end, end), label, image)
