"""Find the header fields and the sections of a handover note."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bot.domain.errors import invalid
from bot.domain.handovers.entries import BOLD_LEVEL, MARKS, Entry, entry, key, read_entries, unbold
from bot.domain.text.markdown.blocks import parse_blocks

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
    fields: dict[str, Entry] = field(default_factory=dict)
    sections: dict[str, list[Entry]] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)
    preface: list[Entry] = field(default_factory=list)  # what else the header holds


def outline(text: str, source: str) -> Outline:
    found = Outline()
    header: list[Entry] = []
    into, section, rank = header, "", BOLD_LEVEL - 1
    for each in read_entries(_outside_fence(text, source)):
        name = _sure_title(each)
        if not name and 0 < each.level <= rank and (section or key(each.words) not in _FIELD_NAMES):
            name = _LIKELY_TITLES.get(key(each.words), "")
        if name:
            section, rank = name, each.level or BOLD_LEVEL
            found.starts.setdefault(name, each.line)
            into = found.sections.setdefault(name, [])
            continue
        if section and 0 < each.level <= rank < BOLD_LEVEL and not (section == "steps" and each.number is not None):
            section, into = "context", found.sections.setdefault("context", [])  # such as a Rollback of its own
        into.append(each)
    found.sections.pop("check", None)
    if not found.sections:
        raise invalid(
            f"{source}, line 1: not a handover note: it has none of the sections {', '.join(SECTIONS.values())}.",
            "Start one with `coordinator handover new`.",
        )
    _read_header(header, found, source)
    return found


def _sure_title(each: Entry) -> str:
    is_body = (
        each.text.startswith(("  ", "|"))
        or each.words.endswith(".")
        or (each.listed and each.text[0] == "-" and not each.marks)
    )
    return _SURE_TITLES.get(key(each.words), "") if each.level or not is_body else ""


def _outside_fence(text: str, source: str) -> str:
    """Without a code fence around all the sections, and the remarks outside it. Lines keep their numbers."""
    rows = [row.rstrip() for row in text.split("\n")]
    titles = [at for at, row in enumerate(rows) if key(row) in _SURE_TITLES]
    fences = [block.lines for block in parse_blocks(text) if block.kind == "fence"]
    last = max((at for at, row in enumerate(rows) if row.startswith(("```", "~~~"))), default=0)
    if titles and last > titles[-1] and (around := next((lines for lines in fences if titles[0] in lines), None)):
        remarks = [row if entry(0, row).label in _FIELD_NAMES else "" for row in rows[: around.start]]
        rows = [*remarks, "", *rows[around.start + 1 : last]]
    text = "\n".join(rows)
    if (end := parse_blocks(f"{text}\n\nend")[-1]).kind == "fence":
        raise invalid(
            f"{source}, line {end.lines.start + 1}: this code block never ends.", f"Close it with {end.markup[:10]}."
        )
    return text


def _read_header(entries: Sequence[Entry], found: Outline, source: str) -> None:
    given: dict[str, list[Entry]] = {}  # the entry that names each field, then those that go on with its value
    last: list[Entry] = []
    for each in _one_field_each(entries):
        label = each.label or (key(each.words) if each.level else "")
        awaited = len(last) == 1 and last[0].level and not last[0].label and label not in _FIELD_NAMES
        if last and not each.level and (awaited or each.indent > last[0].indent):
            last.append(each)
        elif label in _FIELD_NAMES and _FIELD_NAMES[label] not in given:
            last = given[_FIELD_NAMES[label]] = [each]
        elif label == "status":
            first = given["status"][0].line
            raise invalid(f"{source}, line {each.line}: Status is already given on line {first}.", "Keep one.")
        else:
            last = []
            named = _TITLE.fullmatch(each.words)
            if named and named[1]:
                found.fields.setdefault("task", Entry(each.line, named[1]))
            is_bare_title = not (given or found.preface or len(each.text) > 60 or re.search(r"[:.!]( |$)", each.text))
            if not (each.level or named or is_bare_title):
                found.preface.append(each)
    found.fields |= {name: Entry(parts[0].line, _value(*parts)) for name, parts in given.items()}


def _one_field_each(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Tables, in either direction, code and lines of several fields become entries of `label: value`."""
    for each in entries:
        if sum(key(cell) in _FIELD_NAMES for cell in each.columns or each.cells) > 1:
            rows = [f"{name}: {cell}" for name, cell in zip(each.columns, each.cells, strict=False)]
        elif each.cells:
            is_caption = not each.columns and each.label not in _FIELD_NAMES
            rows = [] if is_caption else [f"{unbold(each.cells[0]).rstrip(':')}: {each.value}"]
        elif each.code:
            rows = [each.text] if each.text.strip(" -") and not each.text.lstrip().startswith(("```", "~~~")) else []
        elif len(rows := re.split(" [|·•] ", each.words)) == 1 or any(
            entry(0, row).label not in _FIELD_NAMES for row in rows
        ):
            rows = []
            yield from [each] if each.words else []
        yield from (entry(each.line, row) for row in rows)


def _value(first: Entry, *more: Entry) -> str:
    parts = [first.value if first.label else "", *(each.words for each in more)]
    value = " ".join(word for part in parts if part not in (">", ">-", "|", "|-") for word in part.split())
    value = value.removesuffix("\\").removesuffix("<br>").strip()
    quoted = re.fullmatch(r"""(["'`])((?:(?!\1).)*)\1""", value)
    return re.sub(f"^{MARKS}", "", quoted[2] if quoted else value)
