"""The values of a packet's fields as people and models write them, each brought to one form."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from bot.domain.text.visible import visible_plain

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"

_NOTHING = {"", "none", "n/a", "na", "nil", "null", "-", "—", "[]", "nothing"}
_VERSION = re.compile(r"[vV]?([0-9]{1,6})(?:\.([0-9]{1,6}))?(?:\.([0-9]{1,6}))?([-+][0-9A-Za-z.+-]{1,64})?")
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|[0-9]{1,4}[.)])[ \t]+", re.MULTILINE)
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M %z", " %H:%M:%S %z", " %I:%M %p")
_VERDICTS = {
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "ok", "approved", "✅", "✓", "✔"), True),
    **dict.fromkeys(("false", "no", "n", "fail", "failed", "rejected", "❌", "✗"), False),
    **dict.fromkeys((*_NOTHING, "pending", "unknown", "tbd", "todo", "not reviewed", "not run", "skipped"), None),
}
# In a constraint or decision written as a mapping: the keys that hold its words, and those that only remark on it.
_WORDING = {"constraint", "decision", "question", "text", "description", "rule", "statement", "summary"}
_REMARKS = {"id", "source", "from", "origin", "since", "by", "owner", "reason", "rationale", "why", "note", "notes"}


def key_name(key: object) -> str:
    """Return a key in snake case: `Next Role`, `next-role` and `nextRole` are all `next_role`."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key).strip())).lower()


def in_words(value: Any) -> str:
    """Write any value as one line of visible text."""
    return " ".join(visible_plain(_flatten_value(value)).text.split())


def wording(entry: Any) -> str:
    """Return what a constraint demands, without remarks such as who set it."""
    if not isinstance(entry, dict):
        return in_words(entry)
    parts = {key: value for key, value in entry.items() if key_name(key) not in _REMARKS} or entry
    keys = sorted(parts, key=lambda key: (key_name(key) not in _WORDING, key_name(key)))
    return in_words([parts[key] if key_name(key) in _WORDING else {key: parts[key]} for key in keys])


def with_remarks(entry: Any) -> str:
    """Write a constraint or a decision, with its remarks in parentheses after it."""
    remarks = {k: v for k, v in entry.items() if key_name(k) in _REMARKS} if isinstance(entry, dict) else {}
    return f"{wording(entry)} ({in_words(remarks)})" if remarks and remarks != entry else wording(entry)


def _flatten_value(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_flatten_value(item)}".strip() for key, item in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(_flatten_value, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def is_nothing(value: Any) -> bool:
    """Tell whether a value is empty, or is a word for nothing such as "none" or "n/a"."""
    if isinstance(value, str):
        return value.strip().strip("().").lower() in _NOTHING
    return value is None or value in ([], {}, ())


def text(value: Any) -> str:
    """Return any value as trimmed text."""
    return _flatten_value(value).strip()


def filled(value: Any) -> str:
    """Return a value as text, and raise ValueError if nothing of it is visible."""
    if not in_words(value):
        raise ValueError("is empty")
    return text(value)


def name(value: Any) -> str:
    """Return one name, or "" for nobody."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if is_nothing(value):
        return ""
    if isinstance(value, dict | list):
        raise ValueError("must be one name")
    return in_words(value)


def producer(value: Any) -> Any:
    """Return who made a packet, as a mapping if it is one and otherwise as text. Raise ValueError if it is empty."""
    words = filled(value)
    return value if isinstance(value, dict) else words


def artifact_id(value: Any) -> str:
    """Return a packet's id, and raise ValueError if the value is not a valid one."""
    found = filled(value)
    if not re.fullmatch(ID_PATTERN, found) or ".." in found:
        raise ValueError(
            f"{found[:80]!r} is not an id: use up to 128 letters, digits, '-', '_' and single dots, "
            "starting with a letter or digit"
        )
    return found


def ids(value: Any) -> tuple[str, ...]:
    """Return the packet ids in a list or a text, in order and each once."""
    if isinstance(value, str):
        value = re.split(r",|->|→|\n", value)
    found = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        if isinstance(entry, dict):
            keyed = {key_name(key): item for key, item in entry.items()}
            entry = keyed.get("artifact_id") or keyed.get("id") or entry
        if not is_nothing(entry):
            found.append(artifact_id(entry))
    return tuple(dict.fromkeys(found))


def entries(value: Any) -> tuple[Any, ...]:
    """Return a value as constraints or decisions, each of which is text or a mapping."""
    if isinstance(value, dict) and not _WORDING & set(map(key_name, value)):
        value = [{key: item} for key, item in value.items()]
    elif isinstance(value, str):
        value = _BULLET.split(value)
    listed = value if isinstance(value, list | tuple) else [value]
    return tuple(entry if isinstance(entry, dict) else text(entry) for entry in listed if not is_nothing(entry))


def word(value: Any) -> str:
    """Return a value in lower case, without punctuation or emoji."""
    return re.sub(r"[^\w -]", "", text(value)).strip().lower()


def verdict(value: Any) -> bool | None:
    """Read a review's verdict: True if it passed, False if it failed, and None if it has not happened."""
    spelling = text(value).lower().replace("_", " ").replace("\ufe0f", "")
    for candidate in (spelling, word(spelling) or spelling):
        if candidate in _VERDICTS:
            return _VERDICTS[candidate]
    raise ValueError("must be true, false or blank")


def version(value: Any) -> str:
    """Return a version with all three of its numbers, so that `v1.2` is `1.2.0`."""
    if not (match := _VERSION.fullmatch(filled(value))):
        raise ValueError("must be a version such as 1.0.0")
    return ".".join(str(int(part or 0)) for part in match.groups()[:3]) + (match[4] or "")


def moment(value: Any) -> str:
    """Return a date or time as ISO 8601 in UTC.

    One with no zone is taken as UTC; 01/02/2026 could be two days, and is refused.
    """
    spelling = " ".join(filled(value)[:80].upper().replace(",", " ").split())
    spelling = re.sub(r" ?(?:UTC|GMT|Z)$", "", spelling)
    for form in (None, *(day + clock for day in _DAYS for clock in _CLOCKS)):
        with suppress(ValueError, OverflowError):
            at = datetime.strptime(spelling, form) if form else datetime.fromisoformat(spelling)
            at = at.astimezone(UTC) if at.tzinfo else at
            return at.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    raise ValueError(f"{spelling!r} is not a clear time: write it as 2026-03-31 or 2026-03-31T14:05:00Z")
