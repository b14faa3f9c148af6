"""Other people's text, made harmless for the place where it goes."""

import re
import unicodedata
from html import unescape
from itertools import count

from bot.domain.text.invisible import clean
from bot.domain.text.markdown import html
from bot.domain.text.markdown.blocks import parse_blocks, too_tangled
from bot.domain.text.markdown.page import Page
from bot.domain.text.visible import visible_markdown

_MOST_PASSES = 5

# Claude Code takes an @ for a file after white space or CJK punctuation.
_FILE_MENTION = re.compile(r"(?<![!-~\w])@(?=@*[^\s@])\S*")
# `@name` cannot be told from a file of that name, so only these stay as typed: a call whose arguments become part of
# the supposed name, and words that nobody calls a file.
_DECORATOR = re.compile(
    r"@(?:[A-Za-z_][\w.]*\((?!.*\.\.)[^\w#]*[A-Za-z0-9].*"
    r"|(?:property|(?:static|class|abstract)method|(?:functools\.)?(?:cached_property|lru_cache|wraps)"
    r"|(?:dataclasses\.)?dataclass|(?:async)?contextmanager|overload|[Oo]verride|pytest\.(?:fixture|mark\.\w+)"
    r"|Test|Deprecated|Autowired|Inject|Injectable|Component|param|returns?|throws|import|keyframes)(?:\(\)?)?)"
)
_MARKER = re.compile(r"<!--(?=\s*coordinator)", re.IGNORECASE)
_DASH = r"\u2010-\u2015\u2043\u2212\u2500\u2501\u2e3a\u2e3b\u30fc"
_SIGNATURE = re.compile(rf"\s*(?:[-{_DASH}]{{2,}}|[{_DASH}])\s*coordinator", re.IGNORECASE)
_DRESSING = re.compile(r"</?[a-zA-Z][^<>]*>|[\\*_`~#]")
_SLASH_COMMAND = re.compile(r"^([^\S\n]*)(?=/handoff|/[a-z][\w-]*(?!\S))", re.IGNORECASE | re.MULTILINE)
_URL_OR_MENTION = re.compile(
    r"(?P<url>https?://[^\s<>]+)|(?<![a-z0-9])\\?(?:@|&commat;|&#0*64;?|&#x0*40;?)(?=[a-z0-9&])",
    re.IGNORECASE | re.ASCII,
)
_CLOSING = re.compile(
    r"(?<![a-z])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[*_~:]{0,6}\s+"
    r"(?=[*_~:\[<\s]{0,8}(?:(?:[\w.-]{1,100}/[\w.-]{1,100})?\\?#\d|gh-\d|https?://\S{1,300}/(?:issues|pull)/\d))"
    r"|(?<![a-z])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?(?=#\d)",
    re.IGNORECASE,
)
_RAW_BLOCK = re.compile(r"<(?:pre|script|style|textarea)", re.IGNORECASE)


def for_pane(text: str) -> str:
    """Quote a text for a pane, line by line, with a backslash before each @ that could attach a file."""
    return _quote(_FILE_MENTION.sub(_escape_file_mention, clean(text)[0]))


def for_comment(text: str) -> str:
    """Quote a text for a comment, as a code block.

    Each line in it is quoted as well, so none can close it or pass for a command or a signature.
    """
    return f"```text\n{_quote(_without_markers(clean(text)[0]))}\n```"


def inline(text: str, limit: int = 200) -> str:
    """Return a code span on one line, with at most `limit` characters of the text."""
    text = " ".join(clean(text)[0].split())
    if len(text) > limit:
        text = clean(text[: limit - 1])[0].rstrip() + "…"
    text = _without_markers(text)
    runs = {len(run) for run in re.findall("`+", text)}
    ticks = "`" * next(length for length in count(1) if length not in runs)
    return f"{ticks} {text} {ticks}" if runs else f"`{text or ' '}`"


def defuse(markdown: str) -> str:
    """Return markdown that keeps its formatting, but does nothing on GitHub and leaves what follows it alone."""
    # Each step can change how the rest is parsed, so they are repeated until none finds anything.
    for _ in range(_MOST_PASSES):
        lines = visible_markdown(markdown).text.split("\n")
        text = "\n".join(line for line in lines if not _is_signature(line)).rstrip()
        text = _close_open_markup(_without_triggers(_SLASH_COMMAND.sub(r"\1\\", _without_markers(text))))
        if text == markdown:
            return text
        markdown = text
    raise too_tangled()


def _quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.split("\n"))


def _escape_file_mention(mention: re.Match[str]) -> str:
    if _DECORATOR.fullmatch(mention[0]) and mention[0].isascii():
        return mention[0]
    return re.sub(r"(?<![!-~\w])@", r"\\@", mention[0])


def _without_markers(text: str) -> str:
    return _MARKER.sub("<!- -", text)


def _is_signature(line: str) -> bool:
    decoded = re.sub(r"&#?\w{1,32};", lambda entity: unescape(entity[0]), line)
    return bool(_SIGNATURE.match(_DRESSING.sub("", unicodedata.normalize("NFKC", decoded))))


def _without_triggers(text: str) -> str:
    """Keep a text from closing an item or mentioning anyone.

    Outside code, "closes #1" becomes "closes issue #1", and a mention gets a full-width @.
    """
    parts, at = [], 0
    for start, end in [*sorted(Page(text).code), (len(text), len(text))]:
        prose = _CLOSING.sub(lambda words: f"{words[0]}{'' if words[0][-1].isspace() else ' '}issue ", text[at:start])
        parts += [_URL_OR_MENTION.sub(_defuse_mention, prose), text[start:end]]
        at = end
    return "".join(parts)


def _defuse_mention(found: re.Match[str]) -> str:
    # A backslash or an entity would not do: GitHub looks for mentions in the rendered text.
    return re.sub(r"@|&commat;|&#0*64;|&#[xX]0*40;", "%40", found[0]) if found["url"] else "＠"


def _close_open_markup(text: str) -> str:
    last = parse_blocks(f"{text}\n\nend")[-1]
    if last.kind == "fence":
        return f"{text}\n{last.markup}"
    if last.kind == "html_block" and _RAW_BLOCK.match(text, last.spans[0][0]):
        return f"{text}\n</pre>"
    open_tags: list[str] = []
    html.track(open_tags, Page(text).tags)
    return f"{text}\n\n{''.join(f'</{name}>' for name in reversed(open_tags))}" if open_tags else text


def block_quote(text: str) -> str:
    """Mark a text as a quote that wraps on a phone.

    It stays plain text until `with_quotes`, so that `privacy` can read it.
    """
    return f"\x02{_without_markers(clean(text)[0]).strip()}\x03"


def with_quotes(markdown: str) -> str:
    """Turn each marked quote into a Markdown one.

    In it, every sign that means something to Markdown or to GitHub is made only a sign.
    """

    def quoted(found: re.Match[str]) -> str:
        lines = (re.sub(r"[!-/:-@\[-`{-~]", _escape_sign, line.strip()) for line in found[1].split("\n"))
        return "\n".join(f"> {line}  " if line else ">" for line in lines).rstrip()

    return re.sub(r"\x02([^\x03]*)\x03?", quoted, markdown)


def _escape_sign(found: re.Match[str]) -> str:
    """Escape one punctuation mark, if it would mean something there.

    A word joiner keeps GitHub from making a mention or a reference, which it does after reading the escapes.
    """
    sign = found[0]
    is_first = not found.string[: found.start()].strip("0123456789")
    if sign in "@#":
        return f"\\{sign}\N{WORD JOINER}"
    return f"\\{sign}" if sign in "\\`*_[]<>&~|$" or (is_first and sign in "-+=.)/:") else sign
