"""Find the header fields and the sections of a handover note."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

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


def _index_by_name(**names: str) -> dict[str, str]:
    return {name: meaning for meaning, listed in names.items() for name in listed.split(", ")}


_FIELD_NAMES = _index_by_name(
    task="task, task name, task title, task description",
    status="status, task status, current status",
    time="time, date, timestamp, date time, date and time, handover time, handoff time, created, written",
    source="source, source environment, source env, source machine, from",
    target="target, target environment, target env, target machine, to",
)
_SURE_TITLES = _index_by_name(
    completed="completed work, work completed, work done, what was accomplished",
    state="current state",
    steps="next steps, immediate next steps, required actions",
    context="context and notes, context notes, notes and context",
    check=key(CHECK_SECTION),
)
# These also turn up inside sections, so they count only as headings of a section's rank. The first that fits holds.
_LIKELY_TITLES = {
    "steps": re.compile(
        r"\b(?:next (?:steps?|actions?|tasks?|up)|action (?:items|plan)|to ?dos?|follow ups?"
        r"|not (?:yet )?(?:done|completed)"
        r"|(?:remaining|pending|outstanding|open|unfinished|required) (?:work|tasks|steps|items|actions)"
        r"|(?:work|tasks|actions?) (?:remaining|required|needed)|what (?:s |is )?(?:next|left|remains|needs to))\b"
        r"|^(?:next|up next|plan|remaining|pending|in progress work)$"
        r"|^(?:nächste schritte|prochaines étapes|próximos pass?os|следующие шаги|下一步|次のステップ)"
    ),
    "completed": re.compile(
        r"\baccomplish|^(?:recently )?completed\b|^(?:done|progress|changes|changes made|recent changes|achievements)$"
        r"|^(?:work|tasks) (?:completed|done)|^what (?:\w+ ){1,2}(?:done|did|built|completed|implemented|changed)\b"
    ),
    "state": re.compile(
        r"\bcurrent (?:\w+ )?(?:state|status)\b|^(?:\w+ )?state$|^\w+ status$|^where (?:things|we) (?:stand|are)"
    ),
    "context": re.compile(r"^(?:\w+ )?(?:context|notes|background)$"),
}
# Topics of the context. Their titles stay, since the pitfalls and the rollback are found by them.
_TOPIC = re.compile(r"pitfall|gotcha|warning|caveat|risk|blocker|known (?:issue|limit)|roll ?back|\baccess\b|decision")
_TITLE = re.compile(r"(?:\w+ )?hand[ -]?(?:over|off)(?: note| document)?(?: ?[:–—-] ?(.+))?", re.IGNORECASE)


@dataclass
class Outline:
    """A note's entries, sorted into header fields and sections."""

    fields: dict[str, Entry] = field(default_factory=dict)
    sections: dict[str, list[Entry]] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)
    preface: list[Entry] = field(default_factory=list)  # what else the header holds
    unknown: list[Entry] = field(default_factory=list)  # the titles of sections that are carried as context
    loose: list[Entry] = field(default_factory=list)  # all that stands in those sections, or in none


def outline(text: str, source: str) -> Outline:
    """Sort a note's text into header fields and sections. Refuse an empty note."""
    entries = list(read_entries(_remove_outer_fence(text, source)))
    if not entries:
        raise invalid(f"{source} is empty.", "Start a note with `coordinator handover new`.")
    found = Outline()
    end = next((at for at in range(len(entries)) if _ends_header(entries, at)), len(entries))
    _read_header(entries[:end], found)
    found.loose += found.preface
    section, opener, rank, above = "", entries[0], BOLD_LEVEL, 0
    step = 0
    for each in entries[end:]:
        # Numbered headings that count from 1 below an unnumbered "Next steps" are its steps, whatever their level.
        is_step = bool(each.level) and section == "steps" and opener.number is None and each.number == step + 1
        step += is_step
        closes = 0 < each.level <= rank and not is_step
        may_open = closes or (each.level and (not section or opener.level in (0, BOLD_LEVEL)) and not is_step)
        name = _sure_title(each) or (_likely_title(each) if may_open else "")
        above = each.level if 0 < each.level < BOLD_LEVEL else above
        if name or closes:
            # A bold or bare title holds up to the next heading that is not below the one above it.
            section, opener, step, rank = name, each, 0, above or (0 if name else BOLD_LEVEL)
            found.starts.setdefault(name or "context", each.line)
            if not name and not _TOPIC.search(key(each.words)):
                found.unknown.append(each)
        into = found.sections.setdefault(section or "context", [])
        # A second title of steps stays, so that what follows it does not become part of the step before.
        if not name or _says_more(each) or (name == "steps" and into and each.level):
            into.append(replace(each, number=None) if name else each)
        if not section:
            found.loose.append(each)
    found.sections.pop("check", None)
    return found


def _ends_header(entries: Sequence[Entry], at: int) -> bool:
    """Tell whether the header ends at this entry.

    It ends at a section's title, or at any other heading but the note's own and those that lead to fields.
    """
    each = entries[at]
    if _sure_title(each) or not each.level:
        return bool(_sure_title(each))
    if (each.label or key(each.words)) in _FIELD_NAMES or _TITLE.fullmatch(each.words):
        return False
    if not at:  # the note's title, unless it is a section's like those after it
        return bool(_likely_title(each)) and (each.level > 1 or any(other.level == 1 for other in entries[1:]))
    below = takewhile(lambda other: not other.level, entries[at + 1 : at + 9])
    return bool(_likely_title(each)) or sum(other.label in _FIELD_NAMES for other in below) < 2


def _likely_title(each: Entry) -> str:
    words = each.label or key(each.words)
    return next((name for name, pattern in _LIKELY_TITLES.items() if pattern.search(words)), "")


def _says_more(title: Entry) -> bool:
    """Tell whether a section's title holds more than a name, as "Next steps (optional)" and "State: v2 is live" do."""
    return bool(re.search(r"\(|: ?\S|\s[-–—/]\s|\d", title.words)) or len(key(title.words).split()) > 4


def _sure_title(each: Entry) -> str:
    is_body = (
        each.text.startswith(("  ", "|"))
        or each.words.endswith(".")
        or (each.listed and each.text[0] == "-" and not each.marks)
    )
    return _SURE_TITLES.get(key(each.words), "") if each.level or not is_body else ""


def _remove_outer_fence(text: str, source: str) -> str:
    """Remove a code fence around all the sections, and the remarks outside it. Lines keep their numbers."""
    rows = [row.rstrip() for row in text.split("\n")]
    titles = [at for at, row in enumerate(rows) if key(row) in _SURE_TITLES]
    fences = (block.lines for block in parse_blocks("\n".join([*rows, "", "---"])) if block.kind == "fence")
    last = max((at for at, row in enumerate(rows) if row.startswith(("```", "~~~"))), default=0)
    if titles and last > titles[-1] and (around := next((lines for lines in fences if titles[0] in lines), None)):
        remarks = [row if entry(0, row).label in _FIELD_NAMES else "" for row in rows[: around.start]]
        rows = [*remarks, "", *rows[around.start + 1 : last]]
    text = "\n".join([*rows, "", "---"])  # a rule is no entry, and ends up as code only if a fence stays open
    if (end := parse_blocks(text)[-1]).kind == "fence":
        raise invalid(
            f"{source}, line {end.lines.start + 1}: this code block never ends.", f"Close it with {end.markup[:10]}."
        )
    return text


def _read_header(entries: Sequence[Entry], found: Outline) -> None:
    given: dict[str, list[Entry]] = {}  # the entry that names each field, then those that go on with its value
    last: list[Entry] = []
    for each in _split_into_fields(entries):
        label = each.label or (key(each.words) if each.level else "")
        awaited = len(last) == 1 and last[0].level and not last[0].label and label not in _FIELD_NAMES
        if last and not (each.level or each.code) and (awaited or each.indent > last[0].indent):
            last.append(each)
        elif label in _FIELD_NAMES and _FIELD_NAMES[label] not in given:
            last = given[_FIELD_NAMES[label]] = [each]
        else:
            last = []
            named = _TITLE.fullmatch(each.words)
            is_first = each.line == entries[0].line and not (each.listed or each.code or each.cells)
            is_title = is_first and (each.level or not (len(each.text) > 60 or re.search(r"[:.!]( |$)", each.text)))
            if title := named[1] if named else each.words if is_title else "":
                found.fields.setdefault("task", Entry(each.line, title))
            elif not named and not each.level:
                found.preface.append(each)
    found.fields |= {name: Entry(parts[0].line, _join_field_value(*parts)) for name, parts in given.items()}


def _split_into_fields(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Turn tables, in either direction, code and lines of several fields into entries of `label: value`."""
    in_code = any(each.code and entry(0, each.text).label in _FIELD_NAMES for each in entries)
    in_table = any(key(cell) in _FIELD_NAMES for each in entries for cell in each.cells[:2])
    for each in entries:
        if (each.code and not in_code) or (not in_table and (each.cells or each.columns)):
            rows: list[str] = []
            yield each
        elif sum(key(cell) in _FIELD_NAMES for cell in each.columns or each.cells) > 1:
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


def _join_field_value(first: Entry, *more: Entry) -> str:
    parts = [first.value if first.label else "", *(each.words for each in more)]
    value = " ".join(word for part in parts if part not in (">", ">-", "|", "|-") for word in part.split())
    value = value.removesuffix("\\").removesuffix("<br>").strip()
    quoted = re.fullmatch(r"""(["'`])((?:(?!\1).)*)\1""", value)
    return re.sub(f"^{MARKS}", "", quoted[2] if quoted else value)
