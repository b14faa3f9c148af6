"""Characters that a reader cannot see, or that a terminal would obey."""

import re
from collections.abc import Collection

from bot.domain.errors import invalid

MOST_CHARACTERS = 262_144
_MOST_NAMED = 4  # tag characters mirror ASCII, so a full list would spell out the hidden text

_LINE_END = re.compile(r"\r\n?|[\x85\u2028\u2029]")
_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\n\x80-\x9f]*(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[#%()*+][0-9A-Z]"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Unicode's default-ignorable code points, the other format characters with no glyph, surrogates and noncharacters.
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    r"\ud800-\udfff\ufdd0-\ufdef\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc\ufffe\uffff"
    r"\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)

_EMOJI = (
    r"[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23ff\u24c2\u25aa-\u27bf\u2934\u2935\u2b05-\u2b55"
    r"\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
_JOINING_SCRIPT = r"[\u0600-\u08ff\u0900-\u0dff\u0f00-\u109f\u1780-\u18af\ufb50-\ufdcf\ufe70-\ufefc]"
_IDEOGRAPH = r"[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
# Only these flags are drawn. Any other run of tags shows as a plain black flag and can carry a message.
_FLAG_TAGS = "|".join("".join(chr(0xE0000 + ord(c)) for c in f"{region}\x7f") for region in ("gbeng", "gbsct", "gbwls"))
_NEEDED = re.compile(
    rf"(?<=\U0001f3f4)(?:{_FLAG_TAGS})"
    rf"|(?<={_EMOJI})(?:\ufe0f?\u200d(?={_EMOJI})|[\ufe0e\ufe0f])"
    r"|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    r"|(?<=[\u1820-\u18aa])[\u180b-\u180f]"
    rf"|(?<={_JOINING_SCRIPT})[\u200c\u200d]"
    rf"|(?<=\S)[\u200c\u200d](?={_JOINING_SCRIPT})"
    rf"|(?<={_IDEOGRAPH})[\ufe00-\ufe02\U000e0100-\U000e011f]"
)


def check_size(text: str) -> None:
    """Refuse a text that has more than `MOST_CHARACTERS` characters."""
    if len(text) > MOST_CHARACTERS:
        raise invalid(
            f"The text has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.",
            "Shorten it, or link to the long part.",
        )


def is_unseen(character: str) -> bool:
    """Tell whether a character is invisible, or is a control character other than a tab or a line end."""
    return bool(_INVISIBLE.match(character) or _CONTROL.match(character))


def clean(text: str) -> tuple[str, tuple[str, ...]]:
    """Return the text with LF line ends and nothing unseen, and what was removed, in words."""
    text = _LINE_END.sub("\n", text.removeprefix("\ufeff"))
    text, escapes = _ESCAPE.subn("", text)
    controls = _CONTROL.findall(text)
    invisible: list[str] = []

    def keep_needed(run: re.Match[str]) -> str:
        needed = _NEEDED.match(run.string, run.start())
        kept = needed[0] if needed else ""
        invisible.extend(run[0][len(kept) :])
        return kept

    text = _INVISIBLE.sub(keep_needed, _CONTROL.sub("", text))
    removed = (
        counted(escapes, "terminal escape") if escapes else "",
        _describe_characters(controls, "control character"),
        _describe_characters(invisible, "invisible character"),
    )
    return text, tuple(filter(None, removed))


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, which is in the plural unless the count is 1."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _describe_characters(characters: Collection[str], noun: str) -> str:
    if not characters:
        return ""
    names = [f"U+{ord(character):04X}" for character in sorted(set(characters))]
    more = ", …" if len(names) > _MOST_NAMED else ""
    return f"{counted(len(characters), noun)} ({', '.join(names[:_MOST_NAMED])}{more})"
