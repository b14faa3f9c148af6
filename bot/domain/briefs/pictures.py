"""The pictures in a brief's text: which ones an approver could see, their limits, and what became of each."""

import re
from collections.abc import Iterable

from bot.domain.text.markdown.page import Page
from bot.domain.values import Value

FOLDER = ".git/pictures"  # in the handoff's repository, where git sees no change
MOST_SAVED = 10
MOST_LISTED = 50
LARGEST = 10 * 2**20  # bytes, as on GitHub
_LONGEST_ADDRESS = 1000
_MAY_HAVE_ONE = re.compile(r"!\[|<img", re.IGNORECASE)
_SIGNATURES = {"png": rb"\x89PNG\r\n\x1a\n", "jpg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"RIFF.{4}WEBP"}

# Each completes "Left out of the brief, as ...".
NOT_ATTACHED = "it is not an attachment on GitHub"
LEADS_AWAY = "it redirects away from GitHub's attachments"
NOT_GIVEN = "GitHub would not give it"
NO_ANSWER = "GitHub did not answer in time"
NO_PICTURE = "it is not a PNG, JPEG, GIF or WebP picture"
TOO_LARGE = f"it is larger than {LARGEST // 2**20} MiB"
TOO_MANY = f"a brief takes at most {MOST_SAVED} pictures"
NOT_SAVED = "it could not be saved in the handoff's folder"
NO_POOL = "only a pool's agent is given pictures"


class Picture(Value):
    """What became of one picture: it has a file, or a problem."""

    address: str
    file: str = ""
    problem: str = ""


def find_addresses(texts: Iterable[str]) -> tuple[str, ...]:
    """List the address of each picture that these Markdown texts show, in order and once."""
    shown = (address for text in texts if _MAY_HAVE_ONE.search(text) for address in Page(text).pictures)
    return tuple(dict.fromkeys(address[:_LONGEST_ADDRESS] for address in shown if address))[:MOST_LISTED]


def suffix_of(content: bytes | bytearray) -> str | None:
    """Give the suffix for a picture's file, or None unless it is of a kind that the agent programs can look at."""
    return next((suffix for suffix, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)
