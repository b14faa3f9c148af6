"""Which issues and pull requests a text names, and which of them it says that it closes."""

import re

from markdown_it import MarkdownIt

from bot.sandbox.github.model import Repo

_MARKDOWN = MarkdownIt()
_KEYWORD = r"(?P<keyword>\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)?"
_REPO = r"[\w.-]+/[\w.-]+"


def mentions(text: str, home: Repo, *, markdown: bool = True) -> list[tuple[str, bool]]:
    """Find the items that a text refers to.

    Each reference, and whether a closing word stands before it. Code and HTML comments name nothing.
    """
    url = rf"{re.escape(home.site)}/(?P<url_repo>{_REPO})/(?:issues|pull)/"
    pattern = re.compile(rf"{_KEYWORD}(?<![\w./-])(?:(?P<repo>{_REPO})?#|{url})(?P<number>\d{{1,18}})\b", re.IGNORECASE)
    if markdown and pattern.search(text):  # most texts name nothing, and are spared the parsing
        text = _prose(text)
    return [
        (f"{found['repo'] or found['url_repo'] or home.full_name}#{found['number']}", bool(found["keyword"]))
        for found in pattern.finditer(text)
    ]


def _prose(text: str) -> str:
    parts = []
    for block in _MARKDOWN.parse(text):
        parts += [
            each.content if each.type == "text" else str(each.attrs.get("href", "")) for each in block.children or ()
        ]
    return " | ".join(parts)
