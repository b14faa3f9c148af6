"""The items that a text says it closes. GitHub reads these words only in a pull request into the default branch."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt

from bot.domain import refs

_WORDS = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]+(?=(\S{1,300}))", re.IGNORECASE)
_NAMED = re.compile(r".*?(?:#|/issues/)\d+\b")


@lru_cache(maxsize=64)
def closed_by(body: str, repo: str) -> tuple[str, ...]:
    """Return the items that a text says it closes. Words in code or in an HTML comment do not count."""
    blocks = MarkdownIt().parse(body) if _WORDS.search(body) else []
    prose = "\n".join(
        "".join(part.content if part.type == "text" else "" if part.nesting else "\n" for part in block.children)
        for block in blocks
        if block.children
    )
    named = (_NAMED.match(re.sub(r"(?i)^gh-", "#", word)) for word in _WORDS.findall(prose))
    return tuple(dict.fromkeys(ref for name in named if name and (ref := refs.find_item(name[0], [repo]))))
