"""The sections of an issue that hold names rather than prose.

Each reader gives the value, and whether that is all the section says. If not, the section is also quoted to the agent.
A reader refuses what looks like a value and is none; `issue_sections` decides whether that refuses the issue.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from bot.domain.errors import invalid
from bot.domain.policy.actions import PLAIN
from bot.domain.refs import find_item

LIST_MARK = re.compile(r"^\s*(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)")
CHECK_BOX = re.compile(r"^\[([ xX]?)\](?:\s+|$)")

_PRIORITIES = {
    word: priority
    for priority, words in {
        "urgent": "urgent, critical, blocker, blocking, highest, very high, immediate, emergency, asap, p0",
        "high": "high, major, important, must, must have, p1",
        "normal": "normal, medium, moderate, default, should, should have, p2",
        "low": "low, lowest, very low, minor, trivial, could, could have, nice to have, p3, p4, p5",
    }.items()
    for word in words.split(", ")
}
_NONE = ("none", "nothing")
_EMPTY = ("", "no response", "n/a", *_NONE)
_NEGATION = re.compile(r"\b(?:no|not|never|false|except|forbidden|prohibited|denied|disallowed)\b|n['’]t\b|[❌✗🚫]")
_ACTION = re.compile(r"\b(?:merg|clos|label|comment|deploy)")
_NO_VALUE = re.compile(r"\s*(?:(?:```+|~~~+)\w*|[-*_=]{3,})?\s*")
_REMARK = re.compile(r"\s[-–—(]|[:.]\s|—")
_EMOJI_NAME = re.compile(r":\w+:")
_PRIORITY_PART = re.compile(r"[-–—(),;./|]|:\s|\sor\s")
_SEPARATOR = re.compile(r"[,;]|\s(?:and|&)\s|`\s+`")
_WRAPPING = " \t\xa0`*_\"'“”."
_HANDOFF_ID = re.compile(r"[0-9a-fA-F]{12,64}")
_NO_DEPENDENCY = re.compile(
    r"[\W_]{0,9}(?:none|nothing|n/a|no(?: dependencies| blockers)?)(?: yet)?[*_]* ?(?:[-–—.,;:(]|$)", re.IGNORECASE
)
_RELATION = (
    r"\b(?:(?:un)?block(?:s|ing)|relate[ds](?: to| issues?)?|see(?: also)?|refs?|references?|cf|closes|fixes|resolves"
    r"|parent|epic|part of|duplicates?(?: of)?|follow-up(?: to)?|needed by|required by|context|background)[*_.]{0,3}"
)
_RELATION_TITLE = re.compile(rf"\W{{0,9}}{_RELATION}[:*_ ]*", re.IGNORECASE)
_RELATION_LABEL = re.compile(rf"{_RELATION}:", re.IGNORECASE)
_RELATION_WORDS = re.compile(rf"{_RELATION}(?=:| \S{{0,200}}[#/][0-9])", re.IGNORECASE)
_LONGEST_REFERENCE = 300
_MOST_WORDS = 2  # more than this is prose, not an attempt at a name


def is_empty(text: str) -> bool:
    """Tell whether a section gives no answer: it is blank, or says something like "No response" or "none"."""
    return _strip_decoration(text) in _EMPTY


def says_none(text: str) -> bool:
    """Tell whether a section says "none" or "nothing", and no more."""
    return _strip_decoration(text) in _NONE


def _strip_decoration(text: str) -> str:
    kept = "".join(LIST_MARK.sub("", line) for line in text.split("\n") if not _NO_VALUE.fullmatch(line.strip()))
    return kept.strip(f"{_WRAPPING}-–—").lower()


def _read_entries(text: str) -> tuple[list[str], bool]:
    """Return the ticked boxes if there are boxes, else the list items, else the lines of the first paragraph."""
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


def _read_names(entry: str) -> tuple[list[str], bool]:
    """Return the names in an entry such as "`merge`, close (once it is green)"."""
    head, *remark = _REMARK.split(entry, maxsplit=1)
    return [name for part in _SEPARATOR.split(head) if (name := part.strip(_WRAPPING))], not remark


def _read_choice(section: str, text: str) -> tuple[str, bool]:
    """Return the one name in a section; empty if there is prose instead."""
    entries, complete = _read_entries(text)
    chosen: list[str] = []
    for entry in entries:
        names, bare = _read_names(entry)
        if any(len(name.split()) > _MOST_WORDS for name in names) or (not bare and " " in "".join(names)):
            return (_require_one_name(section, chosen), False)
        chosen += names
        complete &= bare
    return _require_one_name(section, chosen), complete


def _require_one_name(section: str, names: Sequence[str]) -> str:
    if len({name.lower() for name in names}) > 1:
        raise invalid(f"The section {section} gives more than one value.", "Keep one of them.")
    return names[0] if names else ""


def _read_agent(text: str) -> tuple[str, bool]:
    name, complete = _read_choice("Agent", text)
    return name.removeprefix("@"), complete


def _known_priority(name: str) -> str:
    words = re.findall(r"[^\W_]+", name.lower())
    return _PRIORITIES.get(" ".join(word for word in words if word not in ("priority", "prio")), "")


def priority_of_labels(labels: Iterable[str]) -> str:
    """Return the highest priority that any of the labels names, or an empty string.

    A level alone, such as "major", could be about anything.
    """
    levels = set()
    for label in labels:
        words = re.findall(r"[^\W_]+", _EMOJI_NAME.sub("", label.lower()) if label.startswith(":") else label.lower())
        if words[1:] and words[0] in ("priority", "prio", "pri", "p"):
            levels.add(_known_priority(" ".join(words[1:])) or _known_priority(words[1]))
        elif words[-1:] == ["priority"]:
            levels.add(_known_priority(" ".join(words)))
        elif words and re.fullmatch("p[0-9]", words[0]):
            levels.add(_known_priority(words[0]))
    return next((level for level in _PRIORITIES.values() if level in levels), "")


def _read_priority(text: str) -> tuple[str, bool]:
    """Read the first level that is named, as in "P1 - High" or "2 (high)". A template's list of levels chooses none."""
    entries, complete = _read_entries(text)
    parts = [
        [part for part in _PRIORITY_PART.split(_EMOJI_NAME.sub("", entry)) if re.search(r"\w", part)]
        for entry in entries
    ]
    named = [[level for part in entry if (level := _known_priority(part))] for entry in parts]
    if len({levels[0] for levels in named if levels}) > 1 or any(len(set(levels)) > 2 for levels in named):
        raise invalid("The section Priority gives more than one value.")
    if not parts or not parts[0]:
        return "", complete and not parts
    if level := _known_priority(parts[0][0]) or (named[0][0] if named[0] and parts[0][0].strip().isdecimal() else ""):
        return level, complete and len(parts) == len(parts[0]) == 1
    if len(parts[0][0].split()) <= _MOST_WORDS:
        raise invalid("The section Priority names no known level, such as urgent, high, normal or low.")
    return "", False


def _read_repeat_until(text: str) -> tuple[str, bool]:
    name, complete = _read_choice("Repeat until", text)
    if not name and not complete:
        raise invalid(
            "The section Repeat until does not name a check.", "Write only the name of a check in the policy."
        )
    return name, complete


def _read_limit(text: str) -> tuple[int, bool]:
    name, complete = _read_choice("Limit", text)
    number = re.fullmatch(r"0*([1-9][0-9]{0,8})(?: (?:rounds?|iterations?|times?))?", name, re.IGNORECASE)
    if not number:
        raise invalid("The section Limit is not a whole number above 0.", "Write the most rounds to run, such as 5.")
    return int(number[1]), complete


def _is_action(word: str) -> bool:
    return word in PLAIN or word.startswith("deploy:")


def _before_prohibitions(text: str) -> tuple[str, bool]:
    """Return the text above a line such as "Not allowed:", and whether that is all of it."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if _NEGATION.search(line) and not _ACTION.search(line) and not LIST_MARK.match(line):
            return "\n".join(lines[:index]), False
    return text, True


def _read_actions(text: str) -> tuple[tuple[str, ...], bool]:
    text = re.sub(r"deploy: +", "deploy:", text.lower())
    text, whole = _before_prohibitions(text)
    entries, complete = _read_entries(text)
    complete &= whole
    if not complete and "[" not in text:
        # Actions may also stand apart, one to a paragraph.
        entries += [line for line in text.split("\n") if _is_action(line.strip(_WRAPPING)) and len(line.split()) == 1]
    actions: list[str] = []
    for entry in entries:
        names, bare = _read_names(entry)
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


def starts_with_reference(line: str) -> bool:
    """Tell whether the first word of a line names an item or a handoff."""
    return any(is_item(word) or _HANDOFF_ID.fullmatch(word) for word in _split_words(line)[:1])


def names_dependency(line: str) -> bool:
    """Tell whether a line answers "Depends on", if only with a no."""
    return bool(_NO_DEPENDENCY.match(line)) or any(map(starts_with_reference, _split_words(line)))


def _split_words(line: str) -> list[str]:
    entry = CHECK_BOX.sub("", LIST_MARK.sub("", line))
    return [word for part in re.split(r"[\s,;()<>\[\]]+", entry) if (word := part.strip(f"{_WRAPPING}:!?"))]


def _read_depends_on(text: str) -> tuple[tuple[str, ...], bool]:
    """Read the items and handoffs that a section names as dependencies.

    An item that is named for another reason, as in "Blocks: #2" or "#1, see #2", is no dependency.
    """
    found: list[str] = []
    complete = True
    lines = [line for line in text.split("\n") if not _NO_VALUE.fullmatch(line.strip())]
    for number, line in enumerate(lines):
        if _RELATION_TITLE.fullmatch(line) or (not number and _NO_DEPENDENCY.match(line)):
            return tuple(dict.fromkeys(found)), False
        other = _RELATION_WORDS.search(line)
        if other and (found or _RELATION_LABEL.match(line, other.start()) or names_dependency(line[: other.start()])):
            line, complete = line[: other.start()], False
        words = _split_words(line)
        if words and all(word.isdecimal() and not _HANDOFF_ID.fullmatch(word) for word in words):
            raise invalid("The section Depends on has a bare number.", "Write #N, OWNER/REPO#N or the item's URL.")
        # In the middle of a sentence, a run of hex digits is more likely a commit than a handoff.
        prose = False
        for word in words:
            if is_item(word) or (not prose and _HANDOFF_ID.fullmatch(word)):
                found.append(word)
            elif word.lower() not in ("and", "&", "handoff"):
                prose = True
        complete &= not prose
    if not found and re.search(r"(?<![\w#.])[0-9]{1,6}(?![\w.])", text):
        raise invalid("The section Depends on has a bare number.", "Write #N, OWNER/REPO#N or the item's URL.")
    return tuple(dict.fromkeys(found)), complete


def is_item(word: str) -> bool:
    """Tell whether a word names an issue or a pull request."""
    return len(word) <= _LONGEST_REFERENCE and find_item(word, ["any/repository"]) is not None


READERS: dict[str, Callable[[str], tuple[object, bool]]] = {
    "agent": _read_agent,
    "priority": _read_priority,
    "repeat_until": _read_repeat_until,
    "limit": _read_limit,
    "allowed_actions": _read_actions,
    "depends_on": _read_depends_on,
}
