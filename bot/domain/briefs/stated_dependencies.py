"""Dependencies that an issue states in a sentence, such as "Blocked by #4"."""

import re
from collections.abc import Iterator

from bot.domain.briefs.issue_values import is_item, starts_with_reference
from bot.domain.text.markdown.page import Page

_PHRASE = re.compile(r"\b(?:depends (?:up)?on|dependent on|blocked (?:by|on))[*_]{0,3}\s+", re.IGNORECASE)
_ENTRY = re.compile(
    r"(?:(?:the )?(?:issues?|prs?|pull requests?|both) )?[*_<]{0,3}"
    r"(?:\[[^\[\]]{1,200}\]\((?P<link>[^\s()]{1,300})\)|(?P<word>[\w#][\w#/:.-]{0,300}))[*>]{0,3}"
    r"(?P<more>(?: \([^()]{1,100}\))?(?:,?\s(?:and|&|\+)\s|,\s?|\s))?",
    re.IGNORECASE,
)
_NOT_SAID = re.compile(
    r"~~.{1,1000}?~~|<(code|pre|blockquote|del|s)>.{0,10000}?</\1>|[\"“][^\"“”\n]{1,200}[\"”]", re.DOTALL
)
_CLAUSE_END = re.compile(r"[.!?;:,]\s|\s[-–—]\s|\(|\bbut\b")
_NOT_NOW = re.compile(
    r"\b(?:no|not|never|nothing|none|neither|nor|was|were|previously|formerly|originally|used to|if|whether|unless"
    r"|may|maybe|might|could|would|possibly|perhaps)\b|n['’]t\b",
    re.IGNORECASE,
)
_OTHER_SUBJECT = re.compile(r"[#/]\d+\W{0,3} (?:(?:is|are|which|also|still) ){0,3}$")
_LOOK_BACK = 200


def stated_dependencies(body: str) -> tuple[str, ...]:
    """Return the items that the body's sentences say it depends on.

    Those in code or quotes do not count, nor do those that are denied, doubted, struck out or said of another item.
    """
    if not _PHRASE.search(body):
        return ()
    page = Page(body)
    letters = list(body)
    for start, end in [*page.code, *(found.span() for found in _NOT_SAID.finditer(body))]:
        letters[start:end] = "`" * (end - start)
    said = "".join(letters)
    prose = (
        block for block in page.blocks if block.kind in ("paragraph", "heading") and "blockquote" not in block.inside
    )
    paragraphs = ("\n".join(said[start:end] for start, end in block.spans) for block in prose)
    return tuple(dict.fromkeys(item for paragraph in paragraphs for item in _find_dependencies(paragraph)))


def _find_dependencies(text: str) -> Iterator[str]:
    for phrase in _PHRASE.finditer(text):
        before = text[max(0, phrase.start() - _LOOK_BACK) : phrase.start()]
        line = before.rpartition("\n")[2]
        clause = _CLAUSE_END.split(line if phrase[0][0].isupper() else before)[-1]
        if _NOT_NOW.search(clause) or _OTHER_SUBJECT.search(clause) or starts_with_reference(line):
            continue
        items, at = [], phrase.end()
        while (entry := _ENTRY.match(text, at)) and is_item(item := entry["link"] or entry["word"].rstrip(".:_")):
            items.append(item)
            at = entry.end()
            if not entry["more"] or entry["more"] == "\n" or (entry["word"] or "").endswith("."):
                break
        if not text.startswith("?", at):
            yield from items
