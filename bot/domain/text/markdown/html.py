"""Raw HTML as a browser splits it, and what GitHub's sanitiser leaves of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html.entities import html5

from bot.domain.text.invisible import is_unseen
from bot.domain.text.markdown.blocks import Excerpt, Span


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


VOID = _split_names("br hr img source wbr")
SHOWN = VOID | _split_names(
    "a b blockquote code dd del details div dl dt em h1 h2 h3 h4 h5 h6 i ins kbd li mark ol p picture pre q rt ruby s "
    "samp span strike strong sub summary sup table tbody td tfoot th thead tr tt ul var video"
)
# GitHub escapes the `<` of these, so they show as typed.
ESCAPED = _split_names("iframe noembed noframes plaintext script style textarea title xmp")
# Their content may not be shown. That depends on the sanitiser's version, so it counts as hidden.
OPAQUE = _split_names("audio iframe math noscript rp script style svg template video")
# Bare and never closed, these are words of a sentence: the tag is dropped, and the text after it shows.
NAMED_IN_PROSE = _split_names("audio math svg video")
# GitHub drops the `<T>` of `List<T>` as an unknown tag. The sentence needs it, and these few words carry no message.
_TYPE_ARGUMENT = re.compile(
    r"(?<=\w)<(?:[EKNRTV]\d?|[iuf](?:8|16|32|64|128|size)|Self|(?i:any|bool|boolean|byte|char|double|error|float|int"
    r"|integer|long|number|object|str|string|unknown|void))>",
    re.ASCII,
)
_CONCEALS = re.compile(
    r"[\s/]*(?:hidden(?![\w-])|style\b.*(?:display\s*:\s*none|visibility\s*:\s*hidden))", re.IGNORECASE | re.DOTALL
)

_OPENER = re.compile(r"<!--|<(/?)([a-zA-Z][^\s/>]*)|<[!?/]|&#?\w+;?", re.ASCII)
_COMMENT_END = re.compile(r"--!?>")
_ATTRIBUTE = re.compile(r"""[\s/]*([^\s/>][^\s/>=]*)(?:\s*=\s*("[^"]*"?|'[^']*'?|[^\s>]*))?""", re.ASCII)
_NUMERIC = re.compile(r"&#(?:[xX]0*([0-9a-fA-F]{1,6})|0*([0-9]{1,7}));?")
_ADDRESS = re.compile(r"[^\s<>]+")
_SIZE = re.compile(r"\d{1,5}(?:%|px)?|auto")
_TINY = re.compile(r"0*(?:(?:\d|1[0-5])(?:px)?|[01]%)")  # under 16 pixels
_USEFUL = {
    "a href": _ADDRESS,
    "img src": _ADDRESS,
    "video src": _ADDRESS,
    "align": re.compile("left|right|center|top|middle|bottom|justify", re.IGNORECASE),
    "open": re.compile("(?:open|true)?"),
    **dict.fromkeys(("width", "height", "colspan", "rowspan", "start"), _SIZE),
}


@dataclass(frozen=True, slots=True)
class Piece:
    """One tag, comment, declaration or entity of raw HTML, and where it is in the source."""

    kind: str  # open, close, comment, declaration or entity
    span: Span
    block_end: int
    name: str = ""
    unseen: tuple[Span, ...] = ()  # attributes that a reader gets nothing from
    runs_on: bool = False  # an unclosed comment or quotation mark, which takes the following blocks with it
    unfinished: bool = False
    opaque: bool = False  # opens an element whose content counts as hidden


def pieces(excerpt: Excerpt, start: int, end: int) -> Iterator[Piece]:
    """Yield the tags, comments, declarations and entities in a part of an excerpt."""
    text, block_end = excerpt.text, excerpt.place(len(excerpt.text))
    while opener := _OPENER.search(text, start, end):
        first = opener.start()
        if _TYPE_ARGUMENT.match(text, first, end):
            start = opener.end()
        elif opener[2]:
            piece, start = _read_tag(excerpt, opener, end, block_end)
            yield piece
        elif opener[0] == "<!--":
            closer = _COMMENT_END.search(text, first + 2, end)
            if closer and closer[0] == "--!>" and closer.start() < opener.end():
                closer = _COMMENT_END.search(text, opener.end(), end)
            start = closer.end() if closer else end
            yield Piece("comment", excerpt.span(first, start), block_end, runs_on=not closer)
        elif opener[0][0] == "<":
            start = text.find(">", first, end) + 1 or end
            yield Piece("declaration", excerpt.span(first, start), block_end)
        else:
            number = _NUMERIC.match(text, first, end)
            start = (number or opener).end()
            yield Piece("entity", excerpt.span(first, start), block_end)


def is_unseen_entity(entity: str) -> bool:
    """Tell whether a character reference stands for a character that a reader cannot see."""
    if number := _NUMERIC.fullmatch(entity):
        code = int(number[1], 16) if number[1] else int(number[2])
        return code <= 0x10FFFF and is_unseen(chr(code))
    return is_unseen(html5.get(entity[1:], " "))


def picture_address(tag: str) -> str:
    """Return the address in an `img` tag, or nothing if its size keeps a reader from seeing what it shows."""
    attributes = {name.lower(): value.strip("\"'") for name, value in _ATTRIBUTE.findall(tag, len("<img"))}
    is_tiny = any(_TINY.fullmatch(attributes.get(side, "")) for side in ("width", "height"))
    return "" if is_tiny else attributes.get("src", "")


def closers(found: Sequence[Piece]) -> dict[Span, Span]:
    """Find the end tag of each element, and for an unclosed comment the next comment, whose end ends it."""
    ends: dict[Span, Span] = {}
    waiting: defaultdict[str, list[Span]] = defaultdict(list)
    for piece in found:
        opened = waiting[piece.name]
        if piece.kind == "open" or (piece.kind == "comment" and piece.runs_on):
            opened.append(piece.span)
        elif piece.kind == "close" and opened:
            ends[opened.pop()] = piece.span
        elif piece.kind == "comment":
            ends.update(dict.fromkeys(opened, piece.span))
            opened.clear()
    return ends


def track(open_tags: list[str], tags: Iterable[Piece]) -> None:
    """Update the list of open elements with these tags.

    An end tag out of order closes none, as a browser may ignore it.
    """
    for tag in tags:
        if tag.kind == "open" and tag.name in SHOWN and tag.name not in VOID:
            open_tags.append(tag.name)
        elif tag.kind == "close" and open_tags[-1:] == [tag.name]:
            open_tags.pop()


def _read_tag(excerpt: Excerpt, opener: re.Match[str], end: int, block_end: int) -> tuple[Piece, int]:
    text, at, name = excerpt.text, opener.end(), opener[2].lower()
    kind = "close" if opener[1] else "open"
    opaque = kind == "open" and name in OPAQUE
    if name in ESCAPED:
        at += text.startswith(">", at)
        return Piece(kind, excerpt.span(opener.start(), at), block_end, name, opaque=opaque), at
    unseen, seen, value = [], set(), ""
    while attribute := _ATTRIBUTE.match(text, at, end):
        key, value, at = attribute[1].lower(), attribute[2] or "", attribute.end()
        useful = _USEFUL.get(f"{name} {key}") or _USEFUL.get(key)
        if kind == "close" or key in seen or not (useful and useful.fullmatch(value.strip("\"'"))):
            unseen.append(excerpt.span(*attribute.span()))
        seen.add(key)
        opaque |= kind == "open" and name not in VOID and bool(_CONCEALS.match(attribute[0]))
    closer = text.find(">", at, end)
    runs_on = value.startswith(("'", '"')) and value[0] not in value[1:]
    at = closer + 1 or end
    span = excerpt.span(opener.start(), at)
    return Piece(kind, span, block_end, name, tuple(unseen), runs_on, closer < 0, opaque), at
