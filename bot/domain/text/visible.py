"""Only what the approver could see is sent."""

import re
from collections import Counter
from dataclasses import dataclass

from bot.domain.text.invisible import check_size, clean, counted
from bot.domain.text.markdown.blocks import too_tangled
from bot.domain.text.markdown.page import BRACKETED, Page, plain_line_ends

_MOST_PASSES = 4
_ADVICE = {BRACKETED: " (GitHub hides <words> like these as HTML: put them in backticks)"}
_MARKUP = re.compile(r"\\phantom|\\[hv]phantom|\\[^<&]|[<\[|]|&(?!lt;|amp;)|\A(?:```|~~~)")
_AS_TEXT = {"<": "&lt;", "&": "&amp;", "[": r"\[", "|": r"\|", "```": r"\`\`\`", "~~~": r"\~~~"}


@dataclass(frozen=True)
class Visible:
    """What a reader could see of a text, and what was removed from it."""

    text: str
    removed: tuple[str, ...]  # counts in fixed words, never the removed text


def visible_plain(text: str) -> Visible:
    """Return what a reader sees of text that is not rendered as Markdown, such as a title."""
    check_size(text)
    return Visible(*clean(text))


def visible_markdown(text: str) -> Visible:
    """Return what GitHub shows of a body, still as Markdown."""
    check_size(text)
    page = Page(plain_line_ends(text))
    shown, characters = clean(page.shown(0, len(page.text)))
    markup = Counter(part.noun for part in page.hidden)
    if shown != page.text:
        shown = _escape_joined_markup(shown)
    return Visible(
        shown, (*(counted(count, noun) + _ADVICE.get(noun, "") for noun, count in markup.items()), *characters)
    )


def _escape_joined_markup(text: str) -> str:
    """Escape markup that a removal joined together. The approver saw it as text, so it must not be removed in turn."""
    for _ in range(_MOST_PASSES):
        check_size(text)
        hidden = Page(text).hidden
        if not hidden:
            return text
        parts, at = [], 0
        for start, end in sorted(part.whole for part in hidden):
            if end > at:
                start = max(start, at)
                parts += [text[at:start], _MARKUP.sub(_escape_markup, text[start:end])]
                at = end
        text = "".join(parts) + text[at:]
    raise too_tangled()


def _escape_markup(markup: re.Match[str]) -> str:
    return _AS_TEXT.get(markup[0], markup[0][1:] if markup[0].endswith("phantom") else markup[0])
