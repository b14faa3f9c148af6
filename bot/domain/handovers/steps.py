"""The next steps of a handover note, and the order in which to take them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bot.domain.errors import invalid
from bot.domain.handovers import lines as markdown
from bot.domain.handovers.lines import Line, key
from bot.domain.ordering import needs_first
from bot.domain.packets.fields import is_nothing

MOST_STEPS = 500

_RANKS = ("urgent", "high", "normal", "low")
_PRIORITIES = {rank: rank for rank in _RANKS} | {"critical": "urgent", "medium": "normal"}
_PRIORITIES |= {f"p{number}": rank for number, rank in enumerate(_RANKS)}
_LEVEL = rf"\b({'|'.join(_PRIORITIES)})\b"
_PRIORITY = re.compile(
    rf"\bpriority ?[:=] ?(?:{markdown.EMOJI} ?){{0,3}}{_LEVEL}"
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


@dataclass
class Step:
    number: int
    text: str = ""
    priority: str = "normal"
    depends_on: list[int] = field(default_factory=list)
    expected: str = ""
    done: bool = False
    details: list[str] = field(default_factory=list)
    line: int = field(default=0, compare=False)

    def as_markdown(self) -> str:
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
    listed: list[Step] = field(default_factory=list)
    remarks: list[Line] = field(default_factory=list)  # what the section holds beside steps
    ambiguous: bool = False  # the numbering starts again, so "step 2" could be either of two


def read_steps(lines: Sequence[Line], source: str) -> Steps:
    groups, remarks = _groups(list(_without_tables(lines)))
    if len(groups) > MOST_STEPS:
        line = groups[MOST_STEPS][0][0].number
        raise invalid(f"{source}, line {line}: a note has at most {MOST_STEPS} steps.", "Split it into several notes.")
    steps = [step for group, priority in groups if (step := _step(group, priority)).text]
    numbers = {step.number for step in steps}
    renumber = len(numbers) < len(steps) or -1 in numbers
    if renumber:
        steps = [replace(step, number=number) for number, step in enumerate(steps, 1)]
    if all(step.done for step in steps):  # a tick on every step is decoration
        steps = [replace(step, done=False) for step in steps]
    return Steps(steps, remarks, renumber and len(numbers) > 1 and any(step.depends_on for step in steps))


def in_order(steps: Sequence[Step]) -> tuple[list[Step], dict[int, str]]:
    """By priority, each step after those that it depends on; and any cycles."""
    by_number = {step.number: step for step in steps}
    starts = sorted(by_number, key=lambda number: (_RANKS.index(by_number[number].priority), number))
    order, cycles = needs_first(starts, lambda at: (need for need in by_number[at].depends_on if need in by_number))
    return [by_number[number] for number in order], cycles


def _without_tables(lines: Sequence[Line]) -> Iterator[Line]:
    for line, cells, head in markdown.tables(lines):
        if not cells:
            yield line
        elif cells is not head:
            number = cells[0].rstrip(".") if re.fullmatch(r"[0-9]{1,4}\.?", cells[0]) else ""
            named = list(zip(head, cells, strict=False))[bool(number) :]
            named.sort(key=lambda pair: key(pair[0]) not in _STEP_COLUMNS)
            for place, (name, cell) in enumerate(named):
                if not place:
                    yield Line(line.number, f"{number}. {cell}" if number else f"- {cell}")
                elif not is_nothing(cell):
                    yield Line(line.number, f"   - {name[:40]}: {cell}")


def _groups(lines: Sequence[Line]) -> tuple[list[tuple[list[Line], str]], list[Line]]:
    """The lines of each step, with the priority of the heading above it; and the lines that belong to none."""
    forms = [_form(line) for line in lines]
    best = min(filter(None, forms), default=None)
    groups: list[tuple[list[Line], str]] = []
    remarks: list[Line] = []
    into, priority, after_blank = remarks, "normal", False
    for line, form in zip(lines, forms, strict=True):
        title = None if line.code else markdown.heading(line.text)
        if title and (level := key(title[1]).removesuffix(" priority")) in _PRIORITIES:
            into, priority = remarks, _PRIORITIES[level]
            continue
        if form and best and form[0] == best[0] and form[1] <= best[1] + 1:
            into = []
            groups.append((into, priority))
        elif form and best and best[0] and not line.indent and (title or (after_blank and form[0] == 3)):
            into = into if markdown.labelled(line.text)[0].startswith(("expected", "priority", "depend")) else remarks
        into.append(line)
        after_blank = not line.text
    return groups, remarks


def _form(line: Line) -> tuple[int, int] | None:
    """How much a line looks like a step: a numbered heading, then a number, a bullet, prose; then its indent."""
    if line.code or not line.text or is_nothing(markdown.item(line.text).words or "?"):
        return None
    if title := markdown.heading(line.text):
        numbered = markdown.item(title[1]).number is not None
        return (4 if not numbered else 0 if title[0] < markdown.LABEL_LEVEL else 1), 0
    parts = markdown.item(markdown.unbold(line.text))
    return (1 if parts.number is not None else 2 if parts.listed or parts.marks else 3), line.indent


def _step(lines: Sequence[Line], priority: str) -> Step:
    title = markdown.heading(lines[0].text)
    first = markdown.item(title[1] if title else markdown.unbold(lines[0].text))
    done = bool(re.search(r"[✅✓✔☑]|\[[xX]\]", first.marks))
    step = Step(-1 if first.number is None else first.number, priority=priority, done=done, line=lines[0].number)
    margin = min((line.indent for line in lines[1:] if line.text), default=0)
    paragraphs = [[replace(lines[0], text=first.words)]]
    for line in lines[1:]:
        last = paragraphs[-1][-1]
        wraps = last.text and line.text and not (line.code or last.code or markdown.item(line.text).listed)
        if wraps and not markdown.labelled(line.text)[0]:
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    for place, (line, *more) in enumerate(paragraphs):
        text = " ".join([line.text, *(wrapped.text.strip() for wrapped in more)])
        if line.code:
            step.details.append(text[margin:])
            continue
        words = " ".join(markdown.unbold(markdown.item(text).words if place else text).split())
        rest = _take_attributes(words, step)
        if not step.text:
            step.text = rest
        elif rest:
            number = markdown.item(text).number
            step.details.append(f"- {rest}" if number is None else f"{number}. {rest}")
    return step


def _take_attributes(text: str, step: Step) -> str:
    """Move the priority, dependencies and outcome from the text to the step."""
    for pattern in (_PRIORITY, _DEPENDS, _EXPECTED):
        if not (match := pattern.search(markdown.without_code(text))):
            continue
        value = text[slice(*match.span(match.lastindex or 0))].strip()
        before, after = text[: match.start()], text[match.end() :]
        if pattern is _PRIORITY:
            step.priority = _PRIORITIES.get(value.casefold(), step.priority)
        elif pattern is _DEPENDS:
            step.depends_on = sorted({*step.depends_on, *_numbers(value)})
        elif step.expected:
            continue
        else:
            if before.count("(") > before.count(")") and ")" in value:
                value, after = value.rpartition(")")[0], ")"
            step.expected = value
        text = _closed_up(before, after)
    return text


def _closed_up(before: str, after: str) -> str:
    before, after = before.rstrip(_SEPARATORS), after.lstrip(_SEPARATORS + ".")
    if before[-1:] + after[:1] in ("()", "[]"):
        before, after = before[:-1].rstrip(_SEPARATORS), after[1:].lstrip(_SEPARATORS + ".:")
    gap = "" if before.endswith(("(", "[")) or after.startswith((")", "]")) else " "
    return (before + gap + after).strip()


def _numbers(text: str) -> Iterator[int]:
    for first, last in re.findall(r"([0-9]+)(?: ?[-–] ?([0-9]+))?", text):
        yield int(first)
        yield from range(int(first), min(int(last or 0), MOST_STEPS) + 1)
