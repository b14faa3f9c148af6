"""A handover note: reading one, and what its receiver makes of it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from textwrap import dedent

from bot.domain.errors import invalid
from bot.domain.handovers.claims import Finding
from bot.domain.handovers.note import Gap, Note
from bot.domain.handovers.outline import CHECK_SECTION, FIELDS, outline
from bot.domain.text.invisible import clean
from bot.domain.text.safe_yaml import refuse_size
from bot.domain.text.secrets import refuse_secrets

MAX_BYTES = 256 * 1024
MOST_LINES = 10_000
_MOST_NAMED = 20

_QUESTIONS = {
    "branch": "Which branch should the work go on from?",
    "commit": "Is it pushed, and which commit should the work go on from?",
    "tree": "Which uncommitted changes belong to this work?",
    "path": "Where can the receiver get it?",
    "process": "Is it needed, and how is it started?",
    "host": "Is it needed, and how is it reached?",
}


def parse_note(text: str, source: str) -> Note:
    """Read a handover note, and refuse one that is too large or holds a secret.

    Any Markdown is a note. A missing field or section is one of its gaps.
    """
    refuse_size(text, source, MAX_BYTES)
    visible = clean(text)[0].replace("\xa0", " ")
    if visible.count("\n") > MOST_LINES:
        raise invalid(f"{source} has more than {MOST_LINES:,} lines.", "Link to long material instead of including it.")
    refuse_secrets(**{source: text})
    note = Note.of(outline(dedent(visible), source), source)
    refuse_secrets(**{source: note.as_markdown()})  # a table's row, for one, now reads `Password: ...`
    return note


@dataclass(frozen=True)
class Checked:
    """A note, and what was found of each of its claims."""

    note: Note
    findings: tuple[Finding, ...]

    @property
    def gaps(self) -> tuple[Gap, ...]:
        """The claims that were contradicted, as gaps, and then the note's own gaps."""
        gaps = []
        for finding in self.findings:
            if finding.result == "contradicted":
                question = _QUESTIONS.get(finding.claim.kind, "How does the receiver get that permission?")
                gaps.append(
                    Gap(f"The note names the {finding.claim}, but {finding.detail}", question, finding.claim.line)
                )
        return (*gaps, *self.note.gaps)

    @property
    def questions(self) -> tuple[str, ...]:
        """The gaps, as questions for the sender."""
        return tuple(f"{gap.problem} ({self._locate_gap(gap)}). {gap.question}" for gap in self.gaps)

    @property
    def risks(self) -> tuple[str, ...]:
        """What the receiver should beware of, in sentences, with the note's own pitfalls last."""
        unchecked = sum(finding.result == "unchecked" for finding in self.findings)
        status = self.note.header["status"]
        unread = self.note.not_understood
        titles = "; ".join(unread[:_MOST_NAMED]) + ("; and more" if unread[_MOST_NAMED:] else "")
        risks = {
            f"The sender gives the status as {status}.": status.startswith(("blocked", "failed", "stuck")),
            "The sender had uncommitted changes, which git does not carry to another checkout.": any(
                (claim.kind, claim.value) == ("tree", "dirty") for claim in self.note.claims
            ),
            f"{unchecked} of the note's {len(self.findings)} claims went unchecked.": unchecked,
            "Nothing in the note could be tested.": not self.findings,
            f"These sections were not understood, and are carried whole among the notes: {titles}.": unread,
        }
        return (*(risk for risk, applies in risks.items() if applies), *self.note.pitfalls)

    def as_json(self) -> dict[str, object]:
        """Return the note and the result of its check as JSON data."""
        note = self.note
        texts = {"completed_work": note.completed, "current_state": note.state, "plan_remarks": note.plan_remarks}
        return {
            "file": note.source,
            "context": note.header | texts | {"notes": note.context},
            "verified_state": [asdict(f.claim) | {"result": f.result, "detail": f.detail} for f in self.findings],
            "plan": [asdict(step) for step in note.plan],
            "gaps": [asdict(gap) for gap in self.gaps],
            "not_understood": list(note.not_understood),
            "risks": list(self.risks),
            "questions": list(self.questions),
        }

    def as_note(self) -> str:
        """Write the note in its usual form, with this check at the end in place of any earlier one."""
        parts = [
            self.note.as_markdown(),
            f"## {CHECK_SECTION}",
            "Each check writes this section anew. Answer its questions in the sections above.",
            f"### Verified state\n\n{_format_bullets(self.findings)}",
            f"### Questions for the sender\n\n{_format_bullets(f'{gap.problem}. {gap.question}' for gap in self.gaps)}",
            f"### Risks\n\n{_format_bullets(self.risks)}",
        ]
        return "\n\n".join(parts) + "\n"

    def brief_text(self) -> str:
        """Write what the receiving agent reads. The sender's words are indented, so they cannot pose as a finding."""
        note = self.note
        parts = {
            "Verified state": _format_bullets(self.findings),
            "Plan, in order": _indent_text(note.plan_text),
            "Flagged gaps, not yet answered by the sender": _format_bullets(gap.problem for gap in self.gaps),
            "Risks": _format_bullets(self.risks),
            "Completed work, as the sender tells it": _indent_text(note.completed),
            "Current state, as the sender tells it": _indent_text(note.state),
            "Context and notes": _indent_text(note.context),
        }
        header = "\n".join(f"{label}: {note.header[name] or 'not given'}" for name, label in FIELDS.items())
        return "\n\n".join([header, *(f"{title}:\n{text}" for title, text in parts.items())])

    def _locate_gap(self, gap: Gap) -> str:
        return f"{self.note.source}, line {gap.line}"


def _format_bullets(entries: Iterable[object]) -> str:
    return "\n".join(f"- {entry}" for entry in entries) or "- none"


def _indent_text(text: str) -> str:
    return "\n".join(f"  {line}".rstrip() for line in (text or "not given").split("\n"))
