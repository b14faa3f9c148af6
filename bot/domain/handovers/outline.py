"""Find the header fields and the sections of a handover note."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bot.domain.errors import invalid
from bot.domain.handovers import lines as markdown
from bot.domain.handovers.lines import LABEL_LEVEL, Line, heading, key, labelled

FIELDS = {
    "task": "Task",
    "status": "Status",
    "time": "Time",
    "source": "Source environment",
    "target": "Target environment",
}
SECTIONS = {
    "completed": "Completed work",
    "state": "Current state",
    "steps": "Next steps",
    "context": "Context and notes",
}
CHECK_SECTION = "Receiver's check"


def _by_name(**names: str) -> dict[str, str]:
    return {name: meaning for meaning, listed in names.items() for name in listed.split(", ")}


_FIELD_NAMES = _by_name(
    task="task, task name, task title, task description",
    status="status, task status, current status",
    time="time, date, timestamp, date time, date and time, handover time, handoff time, created, written",
    source="source, source environment, source env, source machine, from",
    target="target, target environment, target env, target machine, to",
)
_SURE_TITLES = _by_name(
    completed="completed work, work completed, work done",
    state="current state",
    steps="next steps",
    context="context and notes, context notes, notes and context",
    check=key(CHECK_SECTION),
)
# These also turn up inside sections, so they count only as headings of a section's rank.
_LIKELY_TITLES = _by_name(
    completed="completed, done, completed tasks, what was done, progress",
    state="state, current status, where things stand",
    steps="next step, next, next actions, remaining work, todo, to do, plan",
    context="context, notes, important context, additional notes",
)
_TITLE = re.compile(r"(?:\w+ )?hand[ -]?(?:over|off)(?: note| document)?(?: ?[:–—-] ?(.+))?", re.IGNORECASE)


@dataclass
class Outline:
    fields: dict[str, Line] = field(default_factory=dict)
    sections: dict[str, list[Line]] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)
    preface: list[Line] = field(default_factory=list)  # what else the header holds


def outline(text: str, source: str) -> Outline:
    found = Outline()
    header: list[Line] = []
    into, section, rank = header, "", LABEL_LEVEL - 1
    for line in markdown.scan(_unwrapped([line.rstrip() for line in text.split("\n")]), source):
        level, words = (None if line.code else heading(line.text)) or (0, "")
        name = "" if line.code else _sure_title(line.text)
        if not name and 0 < level <= rank and (section or key(words) not in _FIELD_NAMES):
            name = _LIKELY_TITLES.get(key(words), "")
        if name:
            section, rank = name, level or LABEL_LEVEL
            found.starts.setdefault(name, line.number)
            into = found.sections.setdefault(name, [])
            continue
        if section and 0 < level <= rank < LABEL_LEVEL and not (section == "steps" and markdown.item(words).listed):
            section, into = "context", found.sections.setdefault("context", [])  # such as a Rollback of its own
        into.append(line)
    found.sections.pop("check", None)
    if not found.sections:
        raise invalid(
            f"{source}, line 1: not a handover note: it has none of the sections {', '.join(SECTIONS.values())}.",
            "Start one with `coordinator handover new`.",
        )
    _read_header(header, found, source)
    return found


def _sure_title(text: str) -> str:
    title = heading(text)
    if not title and (text.startswith(("  ", "- ", "* ", "|")) or text.endswith(".") or len(text) > 60):
        return ""
    return _SURE_TITLES.get(key(title[1] if title else text), "")


def _unwrapped(texts: list[str]) -> list[str]:
    """Without a code fence around all the sections, and the remarks outside that fence."""
    fences = [at for at, text in enumerate(texts) if markdown.FENCE.match(text)]
    titles = [at for at, text in enumerate(texts) if _sure_title(text)]
    above = sum(at < titles[0] for at in fences) if titles else 0
    if above % 2 == 0 or len(fences) == above or fences[-1] < titles[-1]:
        return texts
    remarks = [text if labelled(text)[0] in _FIELD_NAMES else "" for text in texts[: fences[0]]]
    return [*remarks, "", *texts[fences[0] + 1 : fences[-1]]]


def _read_header(lines: Sequence[Line], found: Outline, source: str) -> None:
    values: dict[str, tuple[int, list[str]]] = {}
    title, last, indent = None, "", 0
    for line in _one_field_a_line(lines):
        caption = heading(line.text)
        label, value = labelled(caption[1] if caption else line.text)
        if caption and not label:
            label, value = key(caption[1]), ""
        if last and not caption and (line.indent > indent >= 0 or (indent < 0 and label not in _FIELD_NAMES)):
            values[last][1].append(markdown.item(line.text).words)
            indent = max(indent, 0)
        elif label in _FIELD_NAMES and _FIELD_NAMES[label] not in values:
            last, indent = _FIELD_NAMES[label], -1 if caption and not value else line.indent
            values[last] = line.number, [value]
        elif label in _FIELD_NAMES and label == key(FIELDS[_FIELD_NAMES[label]]) == "status":
            first = values["status"][0]
            raise invalid(f"{source}, line {line.number}: Status is already given on line {first}.", "Keep one.")
        else:
            last = ""
            named = _TITLE.fullmatch(caption[1] if caption else line.text)
            if named and named[1]:
                title = title or Line(line.number, named[1])
            if not (caption or named or _is_bare_title(line, started=bool(values or found.preface))):
                found.preface.append(line)
    found.fields = {name: Line(number, _value(parts)) for name, (number, parts) in values.items()}
    if title:
        found.fields.setdefault("task", title)


def _is_bare_title(line: Line, *, started: bool) -> bool:
    return not started and len(line.text) <= 60 and not re.search(r"[:.!]( |$)", line.text)


def _one_field_a_line(lines: Sequence[Line]) -> Iterator[Line]:
    """Tables, in either direction, and lines of several fields become lines of `label: value`."""
    for line, cells, head in markdown.tables([line for line in lines if not markdown.FENCE.match(line.text)]):
        if sum(key(cell) in _FIELD_NAMES for cell in head) > 1:
            texts = [] if cells is head else [f"{name}: {cell}" for name, cell in zip(head, cells, strict=False)]
        elif cells:
            is_caption = cells is head and key(cells[0]) not in _FIELD_NAMES
            texts = [] if is_caption else [f"{markdown.unbold(cells[0]).rstrip(':')}: {' '.join(cells[1:])}"]
        else:
            texts = re.split(r" [|·•] ", line.text)
            if not all(labelled(text)[0] in _FIELD_NAMES for text in texts):
                texts = [line.text]
        yield from (Line(line.number, text) for text in texts if text.strip())


def _value(parts: Sequence[str]) -> str:
    value = " ".join(word for part in parts if part not in (">", ">-", "|", "|-") for word in part.split())
    value = value.removesuffix("\\").removesuffix("<br>").strip()
    quoted = re.fullmatch(r"""(["'`])((?:(?!\1).)*)\1""", value)
    return markdown.item(quoted[2] if quoted else value, lists=False).words
