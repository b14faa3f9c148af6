"""A handover note as data, and what it leaves unsaid."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from bot.domain.handovers.claims import Claim, read_claims
from bot.domain.handovers.entries import Entry, as_text, key, unwrapped, without_code
from bot.domain.handovers.outline import FIELDS, SECTIONS, Outline
from bot.domain.handovers.steps import Step, Steps, in_order, last_numbered_list, read_steps
from bot.domain.packets import fields

_UNFILLED = re.compile(r"(?:^|: )(?:TODO|TBD|FIXME|\?\?\?)\.?$|\[(?:TODO|TBD)\b")
_PITFALL = re.compile(r"pitfall|gotcha|warning|caveat|risk|blocker|known issue")
_ROLLBACK = re.compile(r"roll(?:ing)?[ -]?back|\brevert|\bundo\b", re.IGNORECASE)


@dataclass(frozen=True)
class Gap:
    """Something that a note leaves unsaid or unclear, and the question to ask its sender."""

    problem: str
    question: str
    line: int = field(compare=False)


@dataclass(frozen=True)
class Note:
    """A handover note that has been read: its header, sections, plan, claims and gaps."""

    header: dict[str, str]  # by the keys of FIELDS; "" where it is missing
    completed: str
    state: str
    plan: tuple[Step, ...]
    plan_remarks: str
    context: str
    pitfalls: tuple[str, ...]
    claims: tuple[Claim, ...]
    gaps: tuple[Gap, ...]
    not_understood: tuple[str, ...]  # the titles of sections that are carried in the context, unread
    source: str = field(compare=False)

    @classmethod
    def of(cls, outline: Outline, source: str) -> "Note":
        """Make a note from its outline: order its plan, and find its claims and gaps."""
        parts = {name: outline.sections.get(name, []) for name in SECTIONS}
        likely = [] if "steps" in outline.sections else last_numbered_list(outline.loose)
        steps = read_steps(parts["steps"] or likely, source)
        plan, cycles = in_order(steps.listed)
        header = {name: outline.fields[name].text if name in outline.fields else "" for name in FIELDS}
        header["status"] = re.sub(r"(?<=in)[_-](?=progress)", " ", header["status"].lower())
        with suppress(ValueError):
            header["time"] = fields.moment(header["time"])
        context = [*outline.preface, *parts["context"]]
        topics = list(_pair_with_topics(context))
        gaps = [*_header_gaps(outline), *_section_gaps(outline), *_plan_gaps(steps, cycles)]
        if likely:
            gaps.append(Gap("A numbered list is taken for the plan", "Are those the next steps?", likely[0].line))
        if not any(_ROLLBACK.search(f"{topic} {words}") for topic, words in topics):
            line = _locate_section(outline, "context")
            gaps.append(Gap("No rollback is described", "How can this work be undone if it goes wrong?", line))
        return cls(
            header=header,
            completed=as_text(parts["completed"]),
            state=as_text(parts["state"]),
            plan=tuple(plan),
            plan_remarks=as_text(steps.remarks),
            context=as_text(context),
            pitfalls=tuple(w for topic, w in topics if _PITFALL.search(topic) and not fields.is_nothing(w)),
            claims=read_claims(parts["state"], parts["completed"], header["source"]),
            gaps=tuple(gaps),
            not_understood=tuple(dict.fromkeys(title.words[:80] for title in outline.unknown if title.words)),
            source=source,
        )

    @property
    def plan_text(self) -> str:
        """The steps in order, and then the remarks on them, as Markdown."""
        return "\n\n".join(filter(None, ["\n".join(step.as_markdown() for step in self.plan), self.plan_remarks]))

    def as_markdown(self) -> str:
        """Write the note in its usual form."""
        header = "\n".join(f"- {label}: {self.header[name]}".rstrip() for name, label in FIELDS.items())
        bodies = zip(SECTIONS.values(), (self.completed, self.state, self.plan_text, self.context), strict=True)
        return "\n\n".join(["# Handover note", header, *(f"## {title}\n\n{body}".rstrip() for title, body in bodies)])


def _pair_with_topics(entries: list[Entry]) -> Iterator[tuple[str, str]]:
    """Yield the words of each entry, with the heading and label that it stands under."""
    topic = ""
    for each in unwrapped(entries):
        if each.level or (each.label and not each.value):
            topic = key(each.words) if each.level else each.label
        elif words := each.text.strip() if each.code and each.text.lstrip()[:3] not in ("```", "~~~") else each.words:
            yield f"{topic} {each.label}", each.value if _PITFALL.search(each.label) else words


def _header_gaps(outline: Outline) -> Iterator[Gap]:
    first = min((given.line for given in outline.fields.values()), default=1)
    for name, label in FIELDS.items():
        given = outline.fields.get(name, Entry(first, ""))
        if not given.text or _UNFILLED.search(given.text):
            yield Gap(f"The header has no {label}", f"What is the {label.lower()} of this handover?", given.line)
        elif name == "time":
            try:
                fields.moment(given.text)
            except ValueError:
                question = "When was the note written, as in 2026-03-31T14:05:00Z?"
                yield Gap(f"The time `{given.text[:80]}` is not clear", question, given.line)
    if again := next((each for each in outline.preface if each.label == "status"), None):
        yield Gap("The header gives the status twice", "Which holds?", again.line)


def _locate_section(outline: Outline, name: str) -> int:
    """Return the line of a section, or of the one that it should come before, or else after."""
    names = list(SECTIONS)
    at = names.index(name)
    return next((outline.starts[near] for near in names[at:] + names[:at][::-1] if near in outline.starts), 1)


def _section_gaps(outline: Outline) -> Iterator[Gap]:
    questions = {
        "completed": "What has been done so far?",
        "state": "Which branch, commit, files and processes does the work stand on?",
        "steps": "What should be done next?",
        "context": "What pitfalls and ways of access should the receiver know of?",
    }
    for name, title in SECTIONS.items():
        entries = outline.sections.get(name, [])
        if not any(name == "steps" or not each.level for each in entries):
            fault = "empty" if name in outline.sections else "missing"
            yield Gap(f"The section {title} is {fault}", questions[name], _locate_section(outline, name))
        if unfilled := next((each for each in entries if _UNFILLED.search(without_code(each.words))), None):
            yield Gap(f"{title} has a placeholder", "What belongs there?", unfilled.line)


def _plan_gaps(steps: Steps, cycles: dict[int, str]) -> Iterator[Gap]:
    by_number = {step.number: step for step in steps.listed}
    if steps.ambiguous:
        yield Gap("Steps share numbers", "Which steps do the dependencies mean?", steps.listed[0].line)
    for number, step in sorted(by_number.items()):
        if unknown := [str(need) for need in step.depends_on if need not in by_number]:
            problem = f"Step {number} depends on step {', '.join(unknown[:10])}, which the note does not have"
            yield Gap(problem, "What does it depend on?", step.line)
        if number in cycles:
            yield Gap(f"Steps depend on each other ({cycles[number]})", "Which comes first?", step.line)
    if vague := sorted(number for number, step in by_number.items() if not step.expected and not step.done):
        problem = f"No outcome is expected of step {', '.join(map(str, vague))}"
        yield Gap(problem, "How will the receiver know that it is done?", by_number[vague[0]].line)
