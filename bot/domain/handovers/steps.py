"""The next steps of a handover note, and the order in which to take them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from textwrap import dedent

from bot.domain.errors import invalid
from bot.domain.handovers.entries import BOLD_LEVEL, EMOJI, Entry, entry, key, unbold, unwrapped, without_code
from bot.domain.ordering import needs_first
from bot.domain.packets.fields import is_nothing

MOST_STEPS = 500

_RANKS = ("urgent", "high", "normal", "low")
_PRIORITIES = {rank: rank for rank in _RANKS} | {"critical": "urgent", "medium": "normal"}
_PRIORITIES |= {f"p{number}": rank for number, rank in enumerate(_RANKS)}
_LEVEL = rf"\b({'|'.join(_PRIORITIES)})\b"
_PRIORITY = re.compile(
    rf"\bpriority ?[:=] ?(?:{EMOJI} ?){{0,3}}{_LEVEL}"
    rf"|(?<=[(\[])(?:priority )?{_LEVEL}(?: priority)?(?=[)\],;])"
    rf"|^{_LEVEL}(?: priority)?(?::| [-–—] )",
    re.IGNORECASE,
)
_STEP = r"(?:steps? )?#?[0-9]{1,4}"
_DEPENDS = re.compile(
    r"\b(?:(?:depends(?: on)?|dependenc(?:y|ies)|blocked by):? |(?:requires|after)(?:: | (?=step)))"
    rf"(none|n/a|-|—|{_STEP}(?:(?:,? and |, ?| & | ?[-–] ?){_STEP}){{0,{MOST_STEPS}}})"
    r"(?= ?(?:$|[,;()\[\]|—–]|\.(?!\d)))",
    re.IGNORECASE,
)
_EXPECTED = re.compile(r"\b(?:expected(?: outcome| result)?|outcome|done when|success criteria) ?:(.*)", re.IGNORECASE)
_SEPARATORS = " ,;|—–-→"
_STEP_COLUMNS = ("step", "action", "task", "description", "what")
# How much an entry looks like a step, the likeliest first.
_Form = IntEnum("_Form", "NUMBERED_HEADING NUMBER BULLET PROSE HEADING NONE", start=0)


@dataclass
class Step:
    """One step of a note's plan."""

    number: int
    text: str = ""
    priority: str = "normal"
    depends_on: list[int] = field(default_factory=list)
    expected: str = ""
    done: bool = False
    details: list[str] = field(default_factory=list)
    line: int = field(default=0, compare=False)

    def as_markdown(self) -> str:
        """Write the step as a numbered list item, with its attributes and details below it."""
        marker = f"{self.number}. "
        below = [
            f"- Priority: {self.priority}",
            *([f"- Depends on: {', '.join(map(str, self.depends_on))}"] if self.depends_on else []),
            *([f"- Expected: {self.expected}"] if self.expected else []),
            *self.details,
        ]
        return "\n".join([marker + "[x] " * self.done + self.text, *(" " * len(marker) + text for text in below)])


@dataclass
class Steps:
    """What a note's section of next steps holds."""

    listed: list[Step] = field(default_factory=list)
    remarks: list[Entry] = field(default_factory=list)  # what the section holds beside steps
    ambiguous: bool = False  # the numbering starts again, so "step 2" could be either of two


def read_steps(entries: Sequence[Entry], source: str) -> Steps:
    """Read the steps among these entries, and number them anew if numbers are missing or repeated. Refuse too many."""
    groups, remarks = _group_by_step(list(_flatten_tables(entries)))
    if len(groups) > MOST_STEPS:
        line = groups[MOST_STEPS][0][0].line
        raise invalid(f"{source}, line {line}: a note has at most {MOST_STEPS} steps.", "Split it into several notes.")
    steps = [step for group, priority in groups if (step := _read_step(group, priority)).text]
    numbers = {step.number for step in steps}
    renumber = len(numbers) < len(steps) or -1 in numbers
    if renumber:
        steps = [replace(step, number=number) for number, step in enumerate(steps, 1)]
    if all(step.done for step in steps):  # a tick on every step is decoration
        steps = [replace(step, done=False) for step in steps]
    return Steps(steps, remarks, renumber and len(numbers) > 1 and any(step.depends_on for step in steps))


def last_numbered_list(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries of the last numbered list, with all that is indented under its items."""
    found: list[Entry] = []
    is_open = False
    for each in entries:
        if each.number is not None and not (each.level or each.indent):
            found = found if is_open else []
            is_open = True
        elif not (each.indent or each.wraps or each.code):
            is_open = False
        if is_open:
            found.append(each)
    return found


def in_order(steps: Sequence[Step]) -> tuple[list[Step], dict[int, str]]:
    """Order the steps by priority, each after those that it depends on. Return them with any cycles."""
    by_number = {step.number: step for step in steps}
    starts = sorted(by_number, key=lambda number: (_RANKS.index(by_number[number].priority), number))
    order, cycles = needs_first(starts, lambda at: (need for need in by_number[at].depends_on if need in by_number))
    return [by_number[number] for number in order], cycles


def _flatten_tables(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Turn tables into list entries. A row is a step, and each further cell one of its details."""
    for each in entries:
        if each.columns and each.cells:
            numbered = bool(re.fullmatch(r"[0-9]{1,4}\.?", each.cells[0]))
            named = list(zip(each.columns, each.cells, strict=False))[numbered:]
            named.sort(key=lambda pair: key(pair[0]) not in _STEP_COLUMNS)
            marker = f"{each.cells[0].rstrip('.')}." if numbered else "-"
            yield from (entry(each.line, f"{marker} {cell}") for _, cell in named[:1])
            yield from (
                entry(each.line, f"   - {name[:40]}: {cell}") for name, cell in named[1:] if not is_nothing(cell)
            )
        elif each.code or (each.words and not each.cells):
            yield each if each.code or each.level or each.listed else _with_bold_number(each)


def _with_bold_number(each: Entry) -> Entry:
    plain = entry(each.line, unbold(each.text))
    return plain if plain.listed else each


def _group_by_step(entries: Sequence[Entry]) -> tuple[list[tuple[list[Entry], str]], list[Entry]]:
    """Group the entries by step, each group with the priority of the heading above it.

    Return the groups, and the entries that belong to none.
    """
    best, margin = min(((_classify_entry(each), each.indent) for each in entries), default=(_Form.NONE, 0))
    groups: list[tuple[list[Entry], str]] = []
    remarks: list[Entry] = []
    into, priority = remarks, "normal"
    for each in entries:
        if each.level and (level := key(each.words).removesuffix(" priority")) in _PRIORITIES:
            into, priority = remarks, _PRIORITIES[level]
            continue
        apart = each.level or (_classify_entry(each) == _Form.PROSE and into and each.line > into[-1].line + 1)
        if _classify_entry(each) == best != _Form.NONE and each.indent <= margin + 1:
            into = []
            groups.append((into, priority))
        elif best and apart and not each.indent and not each.label.startswith(("expected", "priority", "depend")):
            into = remarks
        into.append(each)
    return groups, remarks


def _classify_entry(each: Entry) -> _Form:
    if each.code or is_nothing(each.words):
        return _Form.NONE
    if each.number is not None:
        return _Form.NUMBERED_HEADING if 0 < each.level < BOLD_LEVEL else _Form.NUMBER
    return _Form.HEADING if each.level else _Form.BULLET if each.listed else _Form.PROSE


def _read_step(entries: Sequence[Entry], priority: str) -> Step:
    first = entries[0]
    done = bool(re.search(r"[✅✓✔☑]|\[[xX]\]", first.marks))
    step = Step(-1 if first.number is None else first.number, priority=priority, done=done, line=first.line)
    code = dedent("\n".join(each.text for each in entries if each.code)).split("\n")[::-1]
    for each in unwrapped(entries):
        if each.code:
            step.details.append(code.pop())
        elif not step.text:
            step.text = _take_attributes(each.words, step)
        elif rest := _take_attributes(each.words, step):
            step.details.append(f"- {rest}" if each.number is None else f"{each.number}. {rest}")
    return step


def _take_attributes(text: str, step: Step) -> str:
    """Move the priority, dependencies and outcome from the text to the step."""
    text = " ".join(unbold(text).split())
    for pattern in (_PRIORITY, _DEPENDS, _EXPECTED):
        if not (match := pattern.search(without_code(text))):
            continue
        value = text[slice(*match.span(match.lastindex or 0))].strip()
        before, after = text[: match.start()], text[match.end() :]
        if pattern is _PRIORITY:
            step.priority = _PRIORITIES.get(value.casefold(), step.priority)
        elif pattern is _DEPENDS:
            step.depends_on = sorted({*step.depends_on, *_read_step_numbers(value)})
        elif step.expected:
            continue
        else:
            if before.count("(") > before.count(")") and ")" in value:
                value, after = value.rpartition(")")[0], ")"
            step.expected = value
        text = _close_gap(before, after)
    return text


def _close_gap(before: str, after: str) -> str:
    before, after = before.rstrip(_SEPARATORS), after.lstrip(_SEPARATORS + ".")
    if before[-1:] + after[:1] in ("()", "[]"):
        before, after = before[:-1].rstrip(_SEPARATORS), after[1:].lstrip(_SEPARATORS + ".:")
    gap = "" if before.endswith(("(", "[")) or after.startswith((")", "]")) else " "
    return (before + gap + after).strip()


def _read_step_numbers(text: str) -> Iterator[int]:
    for first, last in re.findall(r"([0-9]+)(?: ?[-–] ?([0-9]+))?", text):
        yield int(first)
        yield from range(int(first), min(int(last or 0), MOST_STEPS) + 1)
