"""The sections of an issue that hold names rather than prose.

Each reader gives the value, and whether that is all the section says. If not, the section is also quoted to the agent.
"""

import re
from collections.abc import Callable, Sequence

from bot.domain.errors import invalid
from bot.domain.policy.actions import PLAIN
from bot.domain.refs import find_item

LIST_MARK = re.compile(r"^\s*(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)")
CHECK_BOX = re.compile(r"^\[([ xX]?)\](?:\s+|$)")

_PRIORITIES = {
    **{name: name for name in ("urgent", "high", "normal", "low")},
    "critical": "urgent",
    "medium": "normal",
}
_NONE = ("none", "nothing")
_EMPTY = ("", "no response", "n/a", *_NONE)
_NEGATION = re.compile(r"\b(?:no|not|never|false|except|forbidden|prohibited|denied|disallowed)\b|n['’]t\b|[❌✗🚫]")
_ACTION = re.compile(r"\b(?:merg|clos|label|comment|deploy)")
_NO_VALUE = re.compile(r"\s*(?:(?:```+|~~~+)\w*|[-*_=]{3,})?\s*")
_REMARK = re.compile(r"\s[-–—(]|[:.]\s|—")
_SEPARATOR = re.compile(r"[,;]|\s(?:and|&)\s|`\s+`")
_WRAPPING = " \t\xa0`*_\"'“”."
_HANDOFF_ID = re.compile(r"[0-9a-fA-F]{12,64}")
_LONGEST_REFERENCE = 300
_MOST_WORDS = 2  # more than this is prose, not an attempt at a name


def is_empty(text: str) -> bool:
    return _bare(text) in _EMPTY


def says_none(text: str) -> bool:
    return _bare(text) in _NONE


def _bare(text: str) -> str:
    kept = "".join(LIST_MARK.sub("", line) for line in text.split("\n") if not _NO_VALUE.fullmatch(line.strip()))
    return kept.strip(f"{_WRAPPING}-–—").lower()


def _entries(text: str) -> tuple[list[str], bool]:
    """The ticked boxes if there are boxes, else the list items, else the lines of the first paragraph."""
    lines = [line.strip() for line in text.split("\n")]
    filled = [line for line in lines if not _NO_VALUE.fullmatch(line)]
    bare = [LIST_MARK.sub("", line) for line in filled]
    if boxes := [box for line in bare if (box := CHECK_BOX.match(line))]:
        return [box.string[box.end() :] for box in boxes if box[1].strip()], len(boxes) == len(filled)
    if not filled:
        return [], False
    if LIST_MARK.match(filled[0]) or filled[0].endswith(":"):
        entries = [entry for line, entry in zip(filled, bare, strict=True) if entry != line]
    else:
        first = lines.index(filled[0])
        entries = bare[: [*lines, ""].index("", first) - first]
    return entries, len(entries) == len(filled)


def _names(entry: str) -> tuple[list[str], bool]:
    """The names in an entry such as "`merge`, close (once it is green)"."""
    head, *remark = _REMARK.split(entry, maxsplit=1)
    return [name for part in _SEPARATOR.split(head) if (name := part.strip(_WRAPPING))], not remark


def _choice(section: str, text: str, known: Callable[[str], object] = lambda _: False) -> tuple[str, bool]:
    """The one name in a section; empty if there is prose instead."""
    entries, complete = _entries(text)
    chosen: list[str] = []
    for entry in entries:
        names, bare = _names(entry)
        if names and known(names[0]) and not any(map(known, names[1:])):
            names, bare = names[:1], bare and len(names) == 1
        elif any(len(name.split()) > _MOST_WORDS for name in names) or (not bare and " " in "".join(names)):
            return (_only(section, chosen), False)
        chosen += names
        complete &= bare
    return _only(section, chosen), complete


def _only(section: str, names: Sequence[str]) -> str:
    if len({name.lower() for name in names}) > 1:
        raise invalid(f"The section {section} gives more than one value.", "Keep one of them.")
    return names[0] if names else ""


def _agent(text: str) -> tuple[str, bool]:
    name, complete = _choice("Agent", text)
    return name.removeprefix("@"), complete


def _known_priority(name: str) -> str:
    return _PRIORITIES.get(" ".join(word for word in re.findall(r"\w+", name.lower()) if word != "priority"), "")


def _priority(text: str) -> tuple[str, bool]:
    name, complete = _choice("Priority", text, _known_priority)
    if name and not _known_priority(name):
        raise invalid(f"The section Priority says {name[:40]!r}.", "Write urgent, high, normal or low.")
    return _known_priority(name), complete


def _repeat_until(text: str) -> tuple[str, bool]:
    name, complete = _choice("Repeat until", text)
    if not name and not complete:
        raise invalid(
            "The section Repeat until does not name a check.", "Write only the name of a check in the policy."
        )
    return name, complete


def _limit(text: str) -> tuple[int, bool]:
    name, complete = _choice("Limit", text)
    number = re.fullmatch(r"0*([1-9][0-9]{0,8})(?: (?:rounds?|iterations?|times?))?", name, re.IGNORECASE)
    if not number:
        raise invalid("The section Limit is not a whole number above 0.", "Write the most rounds to run, such as 5.")
    return int(number[1]), complete


def _is_action(word: str) -> bool:
    return word in PLAIN or word.startswith("deploy:")


def _before_prohibitions(text: str) -> tuple[str, bool]:
    """The text above a line such as "Not allowed:", and whether that is all of it."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if _NEGATION.search(line) and not _ACTION.search(line) and not LIST_MARK.match(line):
            return "\n".join(lines[:index]), False
    return text, True


def _actions(text: str) -> tuple[tuple[str, ...], bool]:
    text = re.sub(r"deploy: +", "deploy:", text.lower())
    text, whole = _before_prohibitions(text)
    entries, complete = _entries(text)
    complete &= whole
    if not complete and "[" not in text:
        # Actions may also stand apart, one to a paragraph.
        entries += [line for line in text.split("\n") if _is_action(line.strip(_WRAPPING)) and len(line.split()) == 1]
    actions: list[str] = []
    for entry in entries:
        names, bare = _names(entry)
        complete &= bare
        remark = "".join(_REMARK.split(entry, maxsplit=1)[1:])
        if _NEGATION.search(remark) and not any(word not in " ".join(names) for word in _ACTION.findall(remark)):
            raise invalid(
                "The section Allowed actions lists an action and says no to it.", "List only what is allowed."
            )
        for name in names:
            actions += name.split() if all(map(_is_action, name.split())) else [name]
    if not actions and not complete and not re.search(r"\[ ?\]", text):
        # Passing over it would allow the label's default, which may be more than was meant.
        raise invalid("The section Allowed actions names no action.", f"List some of {', '.join(PLAIN)}.")
    return tuple(dict.fromkeys(actions)), complete


def _depends_on(text: str) -> tuple[tuple[str, ...], bool]:
    found: list[str] = []
    complete = True
    for line in text.split("\n"):
        entry = CHECK_BOX.sub("", LIST_MARK.sub("", line))
        if _NO_VALUE.fullmatch(entry.strip()):
            continue
        words = [word for part in re.split(r"[\s,;()<>\[\]]+", entry) if (word := part.strip(f"{_WRAPPING}:!?"))]
        if words and all(word.isdecimal() and not _HANDOFF_ID.fullmatch(word) for word in words):
            raise invalid("The section Depends on has a bare number.", "Write #N, OWNER/REPO#N or the item's URL.")
        # In the middle of a sentence, a run of hex digits is more likely a commit than a handoff.
        prose = False
        for word in words:
            if _is_item(word) or (not prose and _HANDOFF_ID.fullmatch(word)):
                found.append(word)
            elif word.lower() not in ("and", "&", "handoff"):
                prose = True
        complete &= not prose
    return tuple(dict.fromkeys(found)), complete


def _is_item(word: str) -> bool:
    return len(word) <= _LONGEST_REFERENCE and find_item(word, ["any/repository"]) is not None


READERS: dict[str, Callable[[str], tuple[object, bool]]] = {
    "agent": _agent,
    "priority": _priority,
    "repeat_until": _repeat_until,
    "limit": _limit,
    "allowed_actions": _actions,
    "depends_on": _depends_on,
}
