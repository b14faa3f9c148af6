"""Tokens, passwords and private keys in text. Only their kind is ever reported."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from bot.domain.errors import Kind, Refusal
from bot.domain.text.invisible import clean, counted
from bot.domain.text.visible import Visible

_Found = tuple[int, int, str]

_START = r"(?<![A-Za-z0-9])"
_TOKENS = {
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|ghs_\d+_[\w.-]{30,}|github_pat_\w{40,}",
    "an Anthropic key": r"sk-ant-[\w-]{20,}",
    "an OpenAI key": rf"{_START}sk-(?:(?:proj|svcacct|admin)-[\w-]{{20,}}|[A-Za-z0-9]{{32,}})",
    "an AWS key": rf"{_START}(?:AKIA|ASIA)[A-Z0-9]{{16}}(?![A-Za-z0-9])",
    "a Slack token": r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}|hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    "a Google key": r"AIza[\w-]{35,}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{28,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "a Hugging Face token": rf"{_START}hf_[A-Za-z0-9]{{34,}}",
    "an npm token": r"npm_[A-Za-z0-9]{36,}",
    "a PyPI token": r"pypi-AgE[\w-]{40,}",
    "a Stripe key": rf"{_START}(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{{20,}}",
    "a Coordinator token": r"cdt_[\w-]{43,}",
    "a JSON Web Token": r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{10,}",
}
_TOKEN_PATTERNS = {kind: re.compile(pattern, re.ASCII) for kind, pattern in _TOKENS.items()}
_BLANKED = re.compile(r"[xX]{12}|(?<=[_-])(?i:your)[_-]")

_KEY_MARK = re.compile(r"-{4,5} ?(BEGIN|END) (?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_KEY_GAP = r"(?:[\s>\"',+#]|\\[nr])"
_KEY_BODY = re.compile(
    rf"(?:{_KEY_GAP}{{0,200}}(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,100}}){{0,4}}"
    rf"{_KEY_GAP}{{0,200}}[A-Za-z0-9+/]{{16,}}=*(?:{_KEY_GAP}{{1,200}}[A-Za-z0-9+/]{{16,}}=*)*"
)
_KEY_ROW = re.compile(r"[A-Za-z0-9+/]{40,}=*")

_IN_URL = re.compile(r"://[^\s:/@\[\]]{0,200}:(?P<value>[^\s/\[\]]{1,500})@[\w\[]")
_HEADER = re.compile(
    r"(?:\bbearer|authorization[\"']?[ \t]*[:=][ \t]*[\"']?(?:basic|token))[ \t]+(?P<value>[\w.~+/-]{16,}=*)",
    re.IGNORECASE | re.ASCII,
)
_ASSIGNMENT = re.compile(
    r"(?:(?P<password>pass(?:word|wd|phrase)|[_-]pass|[_-]pwd)|secret|token|(?:api|access|secret|private)[_ -]?key)"
    r"[\"'`*]{0,2}[ \t]{0,40}(?P<sign>:=|=>|[:=])(?:\*\*(?= ))?[ \t]{0,40}"
    r"(?=(?P<quote>[\"'`])(?P<quoted>[^\n\"'`]{1,500})(?P=quote)|(?P<bare>[^\s\"'`=:][^\s\"'`]{0,500}))",
    re.IGNORECASE,
)
_STATED = re.compile(
    r"(?:\bpassword is|--password) [\"'`]?(?P<value>[^\s\"'`]{5,100}[^\s\"'`.,;:)])(?![^\s\"'`.,;:)])", re.IGNORECASE
)
_ABOUT_PASSWORDS = re.compile(r"\d+\+?-(?:[a-z]+|\d{1,3})$|(?:sha|md|base|argon|utf|pbkdf|aes)-?\d", re.IGNORECASE)
# A count, a share, a duration, a version or a date, as in a report of tests. Digits alone may well be a password.
_MEASURE = re.compile(
    r"(?:[v~]?\d{1,6}(?:[.,/:]\d{1,6}){1,5}(?:%|m?s|x)?|\d{1,6}(?:%|m?s|-?of-?\d{1,6})|\d{4}-\d\d-\d\d(?:T[\d:.+-]+Z?)?"
    r"|\d{1,6} (?:of|out of|/|passed|tests?)\b.*)[*_!]{0,2}(?:$|[ ,;|()]|[^\x00-\x7f\w])"
)
# `pass` is short for a password in DB_PASS, but not after these.
_OTHER_PASS = re.compile(
    r"(?<![a-z])(?:tests|checks|specs?|cases|lint|build|quality|all|must|should|did|first|second|third|last|next|single"
    r"|multi|one|two|forward|backward|render|compiler|high|low|band)[_-]pass$",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"^[$%<{\[(@~]|^\.{0,2}/|://|[$#]\{|\{\{|\.\.\.|…|\*\*\*|xxx|^(.)\1*$|\[masked"
    r"|(?<![a-z])(?:your|example|placeholder|redacted|change_?-?me|dummy|fake|sample|here|todo)(?![a-z])"
    r"|^(?:(?:my|the|a|new|old|test|db|user)[_-]?)?(?:pass(?:word|wd)?|pwd?|secret|token|postgres|root|admin|guest|test)$",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z_][\w.:?!>-]*[(\[<]|[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]\w*)+$|[&*!]\w+$")
_NAME = re.compile(r"[A-Za-z]+\d{0,3}(?:[_-][A-Za-z]+\d{0,3})+|[a-z]+(?:[A-Z][a-z]+)+|(?:[A-Z][a-z]+){2,}")
_SHORTEST_PASSWORD = 6
_SHORTEST_TOKEN = 16
_LONGEST_STAND_IN = 60
_FRAME = " \t│┃|⎿└"  # what stands between the edge of a screen and its text
_MOST_LINES_OF_A_SECRET = 16
_LONGEST_SECRET = 10_000


def find_secret(text: str) -> str | None:
    """The kind of a secret in the text, such as "a GitHub token"."""
    return next((kind for _, _, kind in _secrets(clean(text)[0])), None)


def refuse_secrets(**fields: str) -> None:
    """Refuse, by its name, the first of these texts that seems to hold a secret."""
    for name, text in fields.items():
        if kind := find_secret(text):
            next_step = "Take it out and say where it is kept instead. If it was real and has been shared, revoke it."
            raise Refusal(Kind.SECRET_DETECTED, f"{name} seems to hold {kind}.", next_step)


def without_github_tokens(text: str) -> str:
    """Return the text with each GitHub token taken out."""
    return _TOKEN_PATTERNS["a GitHub token"].sub("", text)


def mask_secrets(text: str) -> Visible:
    """The text with each secret replaced by its kind. Text that holds one also loses its invisible characters."""
    masked, removed = clean(text)
    kinds: Counter[str] = Counter()
    while found := sorted(_secrets(masked), key=lambda secret: secret[0]):
        parts, at = [], 0
        for start, end, kind in found:
            if start >= at:
                parts += [masked[at:start], f"[masked: {kind}]"]
                kinds[kind.partition(" ")[2]] += 1
            at = max(at, end)
        masked = "".join(parts) + masked[at:]
    if not kinds:
        return Visible(text, ())
    return Visible(masked, (*removed, *(f"{counted(count, kind)} (masked)" for kind, count in kinds.items())))


def masked_start(text: str, length: int) -> str:
    """Return at most so many characters of a text. It is masked first, as half of a secret would not be recognised."""
    return mask_secrets(text[: length + _LONGEST_SECRET]).text[:length]


def mask_screen(screen: str) -> str:
    """Mask the secrets on a screen, also those that the terminal or its program has broken over several lines.

    A private key can be taller than the screen, and have frames or line numbers between its rows. So if either of its
    ends shows, everything that looks like one of its rows is masked.
    """
    lines = clean(screen)[0].split("\n")
    shows_a_key = any(map(_KEY_MARK.search, lines))
    for first in range(len(lines)):
        following = (line.strip(_FRAME) for line in lines[first + 1 : first + _MOST_LINES_OF_A_SECRET])
        pieces = [lines[first].rstrip(_FRAME), *takewhile(bool, following)]
        broken = (found for found in _secrets("".join(pieces)) if found[0] <= len(pieces[0]) < found[1])
        if found := next((found for found in broken if found[2] != "a private key"), None):
            masked = list(_mask_pieces(pieces, found))
            lines[first : first + len(masked)] = masked
    masked_screen = mask_secrets("\n".join(lines)).text
    return _KEY_ROW.sub("[masked: a private key]", masked_screen) if shows_a_key else masked_screen


def _mask_pieces(pieces: Sequence[str], secret: _Found) -> Iterator[str]:
    """Yield the pieces of a text up to the end of a secret in it, with its kind in the place where that starts."""
    start, end, kind = secret
    for piece in pieces:
        if end <= 0:
            return
        yield piece[: max(start, 0)] + (f"[masked: {kind}]" if 0 <= start < len(piece) else "") + piece[end:]
        start, end = start - len(piece), end - len(piece)


def _secrets(text: str) -> Iterator[_Found]:
    """The most telling kinds come first."""
    yield from _private_keys(text)
    for kind, pattern in _TOKEN_PATTERNS.items():
        yield from ((*token.span(), kind) for token in pattern.finditer(text) if not _BLANKED.search(token[0]))
    for url in _IN_URL.finditer(text):
        if not _PLACEHOLDER.search(url["value"]) and not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", url["value"]):
            yield *url.span("value"), "a password"
    for header in _HEADER.finditer(text):
        if not _PLACEHOLDER.search(header["value"]) and _looks_random(header["value"]):
            yield *header.span("value"), "an access token"
    for stated in _STATED.finditer(text):
        if not _is_stand_in(stated["value"]) and not _CODE.match(stated["value"]) and _looks_random(stated["value"]):
            yield *stated.span("value"), "a password"
    yield from _assignments(text)


def _private_keys(text: str) -> Iterator[_Found]:
    """A key that is cut off counts too; a first line with no key after it does not."""
    marks = list(_KEY_MARK.finditer(text))
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if mark[1] == "BEGIN" and (body := _KEY_BODY.match(text, mark.end())):
            end = following.end() if following and following[1] == "END" else body.end()
            yield mark.start(), end, "a private key"


def _assignments(text: str) -> Iterator[_Found]:
    for assignment in _ASSIGNMENT.finditer(text):
        group = "quoted" if assignment["quote"] else "bare"
        value = assignment[group] if assignment["quote"] else assignment[group].rstrip(".,;)}")
        if len(value) < _SHORTEST_PASSWORD or _is_stand_in(value) or (group == "bare" and _CODE.match(value)):
            continue
        start = assignment.start(group)
        if assignment["password"]:
            if _is_password(value, assignment):
                yield start, start + len(value), "a password"
        elif len(value) >= _SHORTEST_TOKEN and _looks_random(value):
            yield start, start + len(value), "an access token"


def _is_stand_in(value: str) -> bool:
    return bool(
        _PLACEHOLDER.search(value, 0, _LONGEST_STAND_IN) or _ABOUT_PASSWORDS.match(value) or _MEASURE.match(value)
    )


def _is_password(value: str, assignment: re.Match[str]) -> bool:
    """A bare word may be prose, a type or a variable, so it counts only as `PASSWORD=word`, as in a shell."""
    if _OTHER_PASS.search(assignment.string, max(0, assignment.start() - 20), assignment.end("password")):
        return False
    if assignment["quote"]:
        return not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+|[A-Z][a-z]+ .*|.*\bpassword\b.*|required|string|\W.*\W", value)
    if re.search(r"pass(?:word|wd)$|^\w*_(?:pass|pwd?)\d?$", value, re.IGNORECASE):
        return False
    if re.search(r"[\d!@#$%^&*+]", value.rstrip("!").strip("*")):
        return True
    return assignment[0].endswith("PASSWORD=") and value.isalpha()


def _looks_random(value: str) -> bool:
    if " " in value or _NAME.fullmatch(value):
        return False
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value)) or bool(re.search("[a-z][A-Z]{2}", value))
