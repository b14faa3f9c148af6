"""A comment that was sent by e-mail, without the messages that it quotes.

GitHub does not say which comments came by e-mail, so a typed one must pass unchanged: a quote goes only below a mail
program's own words.
"""

import re

from bot.domain.text.invisible import check_size
from bot.domain.text.markdown.blocks import parse_blocks
from bot.domain.text.markdown.page import plain_line_ends

_LONGEST_ATTRIBUTION = 3  # lines, as mail programs wrap it
# GitHub masks addresses as ***@***.***
_ADDRESS = re.compile(r"\*\*\*@\*\*\*|(?:notifications@|@noreply\.|@reply\.)github\.com")
_DATED = re.compile(r"\d{4}|\d:\d\d")
_WROTE = re.compile(r"On .{0,80}\d:\d\d.{0,160} wrote:")
_HEADER = re.compile(r"\*{0,2}[^\s:：*][^:：]{0,19}[:：]\*{0,2} ?\S")
_SENDER = re.compile(
    r"\*{0,2}(?:from|von|de|van|da|från|fra|od|от|发件人|寄件者|差出人|보낸 사람) ?[:：]", re.IGNORECASE
)
_DIVIDER = re.compile(
    r"-{3,} ?(?:original(?: message)?|ursprüngliche nachricht|message d'origine|原始邮件) ?-{3,}", re.IGNORECASE
)
_FOOTER = re.compile(r"Reply to this email directly|You are receiving this because you")
_LEFT_OVER = re.compile(r"[-_—\s]*|(?:Sent from my|Get Outlook for) [\w ]{1,30}(?:<\S+>)?")


def without_history(comment: str) -> str:
    """Return the sender's own words, whether they stand above, below or between the quotes."""
    check_size(comment)
    text = plain_line_ends(comment)
    lines = text.split("\n")
    code = {line for block in parse_blocks(text) if block.kind == "fence" for line in block.lines}
    for at in range(len(lines)):
        if at in code:
            continue
        if _starts_copy(lines, at):
            return _join_own_lines(lines[:at])
        if end := _attribution_end(lines, at):
            below = [line for line in lines[end:] if line.strip()]
            if not below or not below[0].startswith(">"):
                return _join_own_lines(lines[:at])  # nothing marks where the history ends
            own = [line for line in lines[end:] if not line.startswith(">")]
            footer = next((number for number, line in enumerate(own) if _FOOTER.match(line)), len(own))
            return "\n\n".join(
                filter(None, [_join_own_lines(lines[:at]), re.sub(r"\n{3,}", "\n\n", _join_own_lines(own[:footer]))])
            )
    return text


def _starts_copy(lines: list[str], at: int) -> bool:
    """Tell whether the earlier message follows with no quote marks, under its headers or a divider."""
    if _DIVIDER.fullmatch(lines[at].strip()) or _FOOTER.match(lines[at]):
        return True
    if not _SENDER.match(lines[at]):
        return False
    headers = [line for line in lines[at : at + 6] if _HEADER.match(line)]
    return len(headers) > 2 and any(map(_ADDRESS.search, headers))


def _attribution_end(lines: list[str], at: int) -> int | None:
    """Find the line after "On DATE, NAME <ADDRESS> wrote:", in any language, if that starts here."""
    if not _DATED.search(lines[at]):
        return None
    words = ""
    for end, line in enumerate(lines[at : at + _LONGEST_ATTRIBUTION], at + 1):
        if not line.strip("> ") or (words and _DATED.search(line)):
            return None
        words = f"{words} {line.strip('> ')}".strip()
        if words.endswith((":", "：")):
            return end if _ADDRESS.search(words) or _WROTE.fullmatch(words) else None
    return None


def _join_own_lines(lines: list[str]) -> str:
    """Join the lines, without the rule or the phone's signature that stood above the history."""
    end = len(lines)
    while end and _LEFT_OVER.fullmatch(lines[end - 1].strip()):
        end -= 1
    return "\n".join(lines[:end]).strip("\n")
