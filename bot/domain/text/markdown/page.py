"""One reading of a text: where its code and tags are, and which parts of it GitHub does not show."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape

from markdown_it.common.utils import normalizeReference

from bot.domain.text.invisible import clean
from bot.domain.text.markdown import html
from bot.domain.text.markdown.blocks import Block, Excerpt, Span, cells, parse_blocks
from bot.domain.text.markdown.inlines import Link, definitions, parse_inlines

BRACKETED = "bracketed word"  # as in List<User>: an unknown tag to GitHub, but hardly meant as one

_LANGUAGE = re.compile(r"(?:`+|~+)[ \t]*([\w+#.-]{1,30}(?![\w+#.-]))?", re.ASCII)
# GitHub draws these fences, so their comments do not show.
_DRAWN = {"mermaid": re.compile(r"%%.*"), "math": re.compile(r"(?<!\\)%.*|\\[hv]?phantom\b.*")}
_INLINE_MARKUP = re.compile(r"[<\[&`$]")
_PHANTOM = re.compile(r"\\[hv]?phantom\b[^$]*")
_NO_INK = " \t\n*_~\\"


@dataclass(frozen=True, slots=True)
class Hidden:
    """A part of a text that GitHub does not show, and what to call it."""

    noun: str
    span: Span
    whole: Span  # the markup that hides it


def plain_line_ends(text: str) -> str:
    """Drop a byte order mark and make every line end LF, as GitHub does to a text before it parses it."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Page:
    """A Markdown text as GitHub would show it: its blocks, its code, and its hidden parts."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks = parse_blocks(text)
        self.code: list[Span] = []
        self._hidden: list[Hidden] = []
        self._mask = bytearray(len(text))  # 1 where hidden
        self._pieces: list[html.Piece] = []
        self._links: list[tuple[Excerpt, Link]] = []
        self._definitions: list[tuple[Excerpt, Link]] = []
        self._cited: list[tuple[int, str]] = []

        prose = [part for block in self.blocks for part in self._read_block(block)]
        defined = {link.label for _, link in self._definitions}
        for excerpt, start in prose:
            self._read_inlines(excerpt, start, defined)
        self._pieces.sort(key=lambda piece: piece.span)
        # In this order, since a use counts only where it shows.
        self._hide_html()
        self._hide_descriptions()
        self._hide_footnotes()
        self._hide_empty_anchors()
        self._hide_links()

    @property
    def hidden(self) -> list[Hidden]:
        """The hidden parts in order, without those that lie inside another."""
        found: list[Hidden] = []
        for part in sorted(self._hidden, key=lambda part: (part.span[0], -part.span[1])):
            if not found or part.span[1] > found[-1].span[1]:
                found.append(part)
        return found

    @property
    def tags(self) -> list[html.Piece]:
        """The HTML tags that are not hidden, in order."""
        return [piece for piece in self._pieces if piece.name and self.shows(piece.span[0])]

    @property
    def pictures(self) -> list[str]:
        """The addresses of the pictures that show, in order. One that is drawn too small to be seen does not."""
        defined = {link.label: excerpt.text[slice(*link.target)] for excerpt, link in reversed(self._definitions)}
        found = [
            (excerpt.place(link.whole[0]), defined[link.label] if link.label else excerpt.text[slice(*link.target)])
            for excerpt, link in self._links
            if link.image
        ]
        for tag in self.tags:
            if (tag.name, tag.kind) == ("img", "open"):
                found.append((tag.span[0], html.picture_address(self.shown(*tag.span))))
        return [unescape(address.strip("<>")) for at, address in sorted(found) if address and self.shows(at)]

    def shows(self, at: int) -> bool:
        """Tell whether the character at this position is not hidden."""
        return not self._mask[at]

    def shown(self, start: int, end: int) -> str:
        """Return the text between two positions, without its hidden parts."""
        runs = re.finditer(b"\0+", self._mask[start:end])
        return "".join(self.text[start + run.start() : start + run.end()] for run in runs)

    def _hide(self, noun: str, span: Span, whole: Span | None = None) -> None:
        start, end = span
        if start < end:
            self._hidden.append(Hidden(noun, span, whole or span))
            self._mask[start:end] = b"\1" * (end - start)

    def _read_block(self, block: Block) -> Iterator[tuple[Excerpt, int]]:
        """Yields the block's prose, which can be read only once all definitions are known."""
        if block.kind in ("fence", "code_block"):
            self.code.append((block.spans[0][0], block.spans[-1][1]))
            if block.kind == "fence" and (language := _LANGUAGE.match(self.text, *block.spans[0])):
                self._read_fence(block, language)
        elif block.kind == "html_block":
            excerpt = Excerpt(self.text, block.spans)
            self._pieces += html.pieces(excerpt, 0, len(excerpt.text))
        elif block.kind == "table":
            columns = len(cells(self.text, block.spans[0]))
            for row in block.spans:
                found = cells(self.text, row)
                yield from ((Excerpt(self.text, [cell]), 0) for cell in found[:columns])
                if len(found) > columns and self.text[found[columns][0] : row[1]].strip("| \t"):
                    self._hide("overlong table row", (found[columns][0], row[1]), (found[columns][0] - 1, row[1]))
        elif block.kind in ("paragraph", "heading"):
            excerpt = Excerpt(self.text, block.spans[:-1] if block.markup in ("=", "-") else block.spans)
            links = list(definitions(excerpt.text))
            self._definitions += [(excerpt, link) for link in links]
            yield excerpt, links[-1].whole[1] if links else 0

    def _read_fence(self, fence: Block, language: re.Match[str]) -> None:
        start, end = fence.spans[0]
        if self.text[language.end() : end].strip(" \t"):
            self._hide("code fence annotation", (start + len(language[0].rstrip()), end), (start, end))
        if comments := _DRAWN.get((language[1] or "").lower()):
            for line in fence.spans[1:]:
                if comment := comments.search(self.text, *line):
                    self._hide("diagram or formula comment", comment.span(), (start, end))

    def _read_inlines(self, excerpt: Excerpt, start: int, defined: set[str]) -> None:
        if not _INLINE_MARKUP.search(excerpt.text):
            return
        found = parse_inlines(excerpt.text, start, defined)
        self.code += [excerpt.span(*span) for span in found.code]
        self._links += [(excerpt, link) for link in found.links]
        self._cited += [(excerpt.place(at), label) for at, label in found.footnotes]
        for span in found.html + found.entities:
            self._pieces += html.pieces(excerpt, *span)
        if (maths := excerpt.text.find("$", start)) >= 0:
            for phantom in _PHANTOM.finditer(excerpt.text, maths, excerpt.text.rfind("$")):
                code = bisect_left(found.code, phantom.span())
                if not code or found.code[code - 1][1] <= phantom.start():
                    self._hide("invisible formula", excerpt.span(*phantom.span()))

    def _hide_html(self) -> None:
        closers = html.closers(self._pieces)
        for piece in self._pieces:
            if self.shows(piece.span[0]) or (piece.runs_on and self.shows(len(self.text) - 1)):
                self._hide_piece(piece, closers.get(piece.span))

    def _hide_piece(self, piece: html.Piece, closer: Span | None) -> None:
        start, end = piece.span
        if piece.runs_on:
            noun = "unclosed HTML tag" if piece.name else "unclosed HTML comment"
            self._hide(noun, (start, closer[1] if closer and not piece.name else len(self.text)), piece.span)
        elif piece.kind == "entity":
            if html.is_unseen_entity(self.text[start:end]):
                self._hide("invisible character reference", piece.span)
        elif not piece.name:
            self._hide(f"HTML {piece.kind}", piece.span)
        elif piece.name in html.ESCAPED:
            if piece.opaque and closer:
                self._hide("hidden HTML element", (start, closer[1]), piece.span)
        else:
            self._hide_tag(piece, closer)

    def _hide_tag(self, tag: html.Piece, closer: Span | None) -> None:
        start, end = tag.span
        is_alone = tag.kind == "open" and not (closer or tag.unfinished)
        is_bare = end - start == len(f"<{tag.name}>")
        if is_alone and (is_bare if tag.name in html.NAMED_IN_PROSE else not (tag.name in html.SHOWN or tag.opaque)):
            self._hide(BRACKETED, tag.span)
        elif tag.name in html.SHOWN and not tag.unfinished:
            for attribute in tag.unseen:
                self._hide("HTML attribute", attribute, tag.span)
            if tag.opaque and self.text[end : (last := closer[0] if closer else tag.block_end)].strip():
                self._hide("hidden HTML element", (end, last), tag.span)
        elif tag.opaque:
            self._hide("hidden HTML element", (start, closer[1] if closer else tag.block_end), tag.span)
        else:
            self._hide("HTML tag", tag.span)

    def _hide_descriptions(self) -> None:
        for excerpt, link in reversed(self._links):  # outermost first
            whole = excerpt.span(*link.whole)
            if not self.shows(whole[0]):
                continue
            self._hide("link title", excerpt.span(*link.title), whole)
            # In `![label]` the description is also the name of the definition.
            if link.image and not (link.label and link.target[1] - link.target[0] <= len("[]")):
                self._hide("image description", excerpt.span(*link.text), whole)

    def _hide_footnotes(self) -> None:
        notes = [block for block in self.blocks if block.kind == "footnote"]
        spans = [(note.spans[0][0], max(end for start, end in note.spans if start < end)) for note in notes]
        in_note = bytearray(len(self.text))
        for start, end in spans:
            in_note[start:end] = b"\1" * (end - start)
        cited = {label for at, label in self._cited if self.shows(at) and not in_note[at]}
        for note, span in zip(notes, spans, strict=True):
            if (label := normalizeReference(note.markup)) in cited:
                cited.remove(label)
            else:
                self._hide("unused footnote", span, (span[0], span[0] + 1))

    def _hide_empty_anchors(self) -> None:
        anchors = [tag for tag in self.tags if tag.name == "a"]
        for index, tag in enumerate(anchors):
            following = anchors[index + 1] if index + 1 < len(anchors) else None
            end = following.span[0] if following else len(self.text)
            if tag.kind == "open" and self._is_blank(tag.span[1], end):
                closed = following and following.kind == "close"
                self._hide("empty link", (tag.span[0], following.span[1]) if following and closed else tag.span)

    def _hide_links(self) -> None:
        used = set()
        for excerpt, link in self._links:
            whole = excerpt.span(*link.whole)
            if not self.shows(whole[0]):
                continue
            if not link.image and self._is_blank(*excerpt.span(*link.text)):
                self._hide("empty link", whole)
            elif link.label:
                used.add(link.label)
            else:
                self._hide_worded_target(excerpt, link)
        for excerpt, link in self._definitions:
            whole = excerpt.span(*link.whole)
            if link.label in used:
                used.remove(link.label)
                self._hide("link title", excerpt.span(*link.title), whole)
                self._hide_worded_target(excerpt, link)
            else:
                self._hide("unused link definition", whole)

    def _hide_worded_target(self, excerpt: Excerpt, link: Link) -> None:
        """Hide a link target such as `<several words>`, which is no address.

        An address stays, since the agent needs it.
        """
        start, end = link.target
        if excerpt.text.startswith("<", start, end) and " " in excerpt.text[start:end]:
            self._hide("link target", excerpt.span(start + 1, end - 1), excerpt.span(*link.whole))

    def _is_blank(self, start: int, end: int) -> bool:
        text = re.sub(r"<(?!img\b)/?[a-z][^<>]*>|\n[ \t>]*", "", self.shown(start, end), flags=re.IGNORECASE)
        return not clean(unescape(re.sub(r"&#\d{8,}", "x", text)))[0].strip(_NO_INK).strip()
