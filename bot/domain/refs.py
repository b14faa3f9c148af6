"""Repositories and items, however people write them.

The canonical forms are `owner/repo` and `owner/repo#n` in lower case, as GitHub ignores case in names.
"""

import re
from collections.abc import Sequence

from bot.domain.errors import invalid

_NAME = r"(?P<owner>[\w-]+)/(?P<repo>[\w.-]+?)(?:\.git)?"
_HOST = r"(?:[a-z+]+://[^/\s]+/|[\w.-]+@[\w.-]+:|[\w-]+(?:\.[\w-]+)+[:/])"
_NUMBER = r"(?P<number>[1-9]\d{0,8})"
_FLAGS = re.IGNORECASE | re.ASCII
_REPO = re.compile(rf"{_HOST}?{_NAME}/*(?:[?#].*)?", _FLAGS)
_ITEM = re.compile(rf"{_HOST}?{_NAME}(?:/?#|/(?:issues|pulls?)/){_NUMBER}(?:[/?#]\S*)?", _FLAGS)
_SHORT = re.compile(rf"#{_NUMBER}", _FLAGS)
_COMMENT = re.compile(r"#issuecomment-(\d{1,19})/?$", _FLAGS)


def find_repo(text: str) -> str | None:
    """Return the repository that a name, web URL or git remote stands for, or None."""
    match = _REPO.fullmatch(text.strip())
    return _read_repo_name(match) if match else None


def parse_repo(text: str) -> str:
    """Return the repository that a name, web URL or git remote stands for, and refuse any other text."""
    if repo := find_repo(text):
        return repo
    raise invalid(f"{text[:200]!r} is not a repository.", "Write OWNER/REPO, or the repository's URL.")


def find_item(text: str, repos: Sequence[str] = ()) -> str | None:
    """Return the item that `text` names, or None. `#N` works when `repos` leaves one choice."""
    text = text.strip()
    if (match := _ITEM.fullmatch(text)) and (repo := _read_repo_name(match)):
        return item_ref(repo, int(match["number"]))
    if (match := _SHORT.fullmatch(text)) and len(repos) == 1 and "*" not in repos[0]:
        return item_ref(repos[0], int(match["number"]))
    return None


def parse_item(text: str, repos: Sequence[str] = ()) -> str:
    """Return the item that `text` names, as `find_item` does, and refuse any other text."""
    if ref := find_item(text, repos):
        return ref
    problem = (
        "could be in more than one repository" if _SHORT.fullmatch(text.strip()) else "is not an issue or pull request"
    )
    raise invalid(f"{text[:200]!r} {problem}.", "Write OWNER/REPO#N, or the item's URL.")


def parse_comment(url: str) -> tuple[str, int]:
    """Return the item and the comment id in a comment's URL."""
    if (ref := find_item(url)) and (match := _COMMENT.search(url.strip())):
        return ref, int(match[1])
    raise invalid(f"{url[:200]!r} is not a comment's URL.", "Use the comment's link, which ends in #issuecomment-N.")


def item_ref(repo: str, number: int) -> str:
    """Return an item's canonical name, `owner/repo#n`."""
    return f"{repo.lower()}#{number}"


def repo_of(ref: str) -> str:
    """Return the repository in an item's canonical name."""
    return ref.partition("#")[0]


def number_of(ref: str) -> int:
    """Return the number in an item's canonical name."""
    return int(ref.partition("#")[2])


def _read_repo_name(match: re.Match[str]) -> str | None:
    return f"{match['owner']}/{match['repo']}".lower() if match["repo"].strip(".") else None
