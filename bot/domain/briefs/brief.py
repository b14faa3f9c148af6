"""A brief: the fields of one task, checked and cleaned."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import ValidationError, field_validator, model_validator

from bot.domain import refs
from bot.domain.agents import Artifact
from bot.domain.briefs.approver_comments import Discussion, QuotedComment
from bot.domain.briefs.issue_sections import criteria, parse_sections
from bot.domain.briefs.issue_values import priority_of_labels
from bot.domain.briefs.limits import FIELD_LIMIT, TEXT_LIMIT, check_length
from bot.domain.briefs.limits import LIST_LIMIT as LIST_LIMIT
from bot.domain.briefs.pictures import find_addresses
from bot.domain.errors import invalid
from bot.domain.items import Item
from bot.domain.policy import actions
from bot.domain.policy.model import Actions, Rule
from bot.domain.text.secrets import mask_secrets, refuse_secrets
from bot.domain.text.visible import visible_markdown, visible_plain
from bot.domain.values import Value, problems

PRIORITIES = ("urgent", "high", "normal", "low")
_LONGEST_HEADLINE = 256  # as of a title on GitHub


class Loop(Value):
    """How a task is repeated: until which check holds, and for at most how many rounds."""

    until: str
    how: str  # the check as the policy defined it when this was drafted
    limit: int = 20
    round: int = 0  # 0 is the loop as a whole

    @field_validator("limit")
    @classmethod
    def _require_bounded_limit(cls, limit: int) -> int:
        if not 1 <= limit <= 1000:
            raise ValueError("a loop has 1 to 1,000 rounds")
        return limit


class Attachment(Value):
    """A handover note or a packet, as the receiver will read it."""

    name: str
    text: str
    digest: str
    lead: str = ""  # a packet's next step
    hold: str | None = None  # why a packet must wait
    questions: tuple[str, ...] = ()  # a note's gaps, for its sender


class ReviewOf(Value):
    """The work that a review is about: a handoff's pull request, at one commit."""

    handoff_id: str
    pull: str
    url: str
    head: str


class EarlierWork(Value):
    """The open pull request of an earlier handoff, which this one goes on with."""

    pull: str
    url: str
    branch: str
    head: str
    review: str = ""  # what its reviewers have asked for, already cleaned
    reviews: tuple[int, ...] = ()  # the ids of those reviews


class Brief(Value):
    """The fields of one task, from which the text for its agent is written."""

    task_ref: str
    scope: str
    expected_evidence: str
    acceptance: tuple[str, ...]
    allowed_actions: Actions
    owner_input: str = ""
    title: str = ""
    body: str = ""
    comments: tuple[QuotedComment, ...] = ()  # the approvers', from before the label
    comments_left_out: int = 0
    removed: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()  # why a section of the item is quoted as text, and fills no field
    pictures: tuple[str, ...] = ()  # the addresses of those that the item and the comments show
    only_agent: str | None = None
    priority: Literal["urgent", "high", "normal", "low"] = "normal"
    depends_on: tuple[str, ...] = ()
    parent: str | None = None
    verifier: str | None = None
    artifacts: tuple[Artifact, ...] = ()
    source_refs: tuple[str, ...] = ()
    handover: Attachment | None = None
    packet: Attachment | None = None
    loop: Loop | None = None
    review: ReviewOf | None = None
    continues: EarlierWork | None = None
    branch: str = ""
    base: str = ""  # the branch that it starts from, and that its pull request goes to
    instructions: str = ""  # the rule's
    left_behind: str = ""  # in fixed words, what an attempt whose agent died has left on the branch
    asked: tuple[tuple[str, str], ...] = ()  # what that agent asked the owner, each with its answer if it had one
    new_branch: bool = False  # part of the id of each draft that release 0.1.0 stored, so no migration can remove it

    @property
    def work_branch(self) -> str | None:
        """The branch to work on: that of the pull request which it continues, or else its own, if it has one."""
        return self.continues.branch if self.continues else self.branch or None

    @property
    def headline(self) -> str:
        """One line to call it by: its title, or else the first line of its scope.

        `title` is empty where the scope is the item's title, and in a caller's draft.
        """
        line = self.title or self.scope.strip().partition("\n")[0]
        return line if len(line) <= _LONGEST_HEADLINE else visible_plain(line[: _LONGEST_HEADLINE - 1]).text + "…"

    @model_validator(mode="after")
    def _require_within_limits(self) -> Self:
        texts = {
            "scope": self.scope,
            "expected_evidence": self.expected_evidence,
            "acceptance": "".join(self.acceptance),
        }
        for name, text in texts.items():
            if not text:
                raise ValueError(f"{name} is required")
        for name, text in (texts | {"owner_input": self.owner_input}).items():
            if len(text) > FIELD_LIMIT:
                raise ValueError(f"{name} has {len(text):,} characters; the limit is {FIELD_LIMIT:,}")
        if max(len(self.depends_on), len(self.artifacts), len(self.source_refs)) > LIST_LIMIT:
            raise ValueError(f"depends_on, artifacts and source_refs hold at most {LIST_LIMIT} entries each")
        return self


def make_brief(**fields: Any) -> Brief:
    """Make a brief from its fields, or refuse them as invalid input."""
    try:
        return Brief(**fields)
    except ValidationError as error:
        raise invalid(f"{problems(error)}.") from None


def clean(name: str, text: str, limit: int = FIELD_LIMIT, removed: list[str] | None = None) -> str:
    """Return a caller's text in a form that is safe to store, show and type.

    Refuse one that is too long or holds a secret. What is taken out is added to `removed`.
    """
    check_length(name, len(text), limit)
    refuse_secrets(**{name: text})
    visible = visible_plain(text)
    if removed is not None:
        removed += (f"{what} in {name}" for what in visible.removed)
    return visible.text.strip()


def clean_criteria(acceptance: str | Sequence[str], removed: list[str]) -> tuple[str, ...]:
    """Clean a caller's criteria, given as text or as a list. They are measured together before any is looked at."""
    if isinstance(acceptance, str):
        return criteria_of(clean("acceptance", acceptance, removed=removed))
    check_length("acceptance", sum(len(text) or 1 for text in acceptance), FIELD_LIMIT)
    return criteria_of([clean("acceptance", text, removed=removed) for text in acceptance])


def criteria_of(acceptance: str | Sequence[str]) -> tuple[str, ...]:
    """Return the criteria in a text or a list, trimmed, and without the empty ones."""
    listed = criteria(acceptance) if isinstance(acceptance, str) else acceptance
    return tuple(criterion.strip() for criterion in listed if criterion.strip())


def dependencies_of(entries: Sequence[str], repo: str) -> list[str]:
    """Return the dependencies in canonical form, sorted and each once. Refuse too long a list."""
    if len(entries) > LIST_LIMIT:
        raise invalid(f"depends_on has {len(entries):,} entries; the limit is {LIST_LIMIT}.")
    return sorted({dependency(entry, repo) for entry in entries})


def dependency(text: str, repo: str) -> str:
    """Return a handoff id or an item in canonical form, and refuse anything else."""
    text = text.strip().lower()
    return text if is_handoff_id(text) else refs.parse_item(text, [repo])


def is_handoff_id(text: str) -> bool:
    """Tell whether the text has the form of a handoff's id: 16 hexadecimal digits in lower case."""
    return len(text) == 16 and set(text) <= set("0123456789abcdef")


def from_item(item: Item, rule: Rule, conditions: dict[str, str], discussion: Discussion) -> Brief:
    """Write the brief that a label on `item` stands for. `conditions` describes the policy's finish checks by name."""
    check_length("The item's body", len(item.body), TEXT_LIMIT)
    seen = visible_plain(item.title), visible_markdown(item.body)
    title, body = (mask_secrets(part.text) for part in seen)
    sections = parse_sections(body.text, rule.agents, conditions)
    brief = make_brief(
        task_ref=item.ref,
        title=title.text if sections.scope else "",
        scope=sections.scope or title.text,
        expected_evidence=sections.expected_evidence or rule.expected_evidence,
        acceptance=sections.acceptance or criteria_of(rule.acceptance),
        allowed_actions=sections.allowed_actions or rule.allowed_actions,
        owner_input=sections.owner_input,
        body=sections.rest.strip("\n"),
        comments=discussion.quoted,
        comments_left_out=discussion.left_out,
        removed=[what for part in (*seen, title, body, discussion) for what in part.removed],
        unread=sections.unread,
        pictures=find_addresses([body.text, *(comment.text for comment in discussion.quoted)]),
        only_agent=next((name for name in rule.agents if name.casefold() == sections.agent.casefold()), None),
        priority=sections.priority or priority_of_labels(label.name for label in item.labels) or "normal",
        depends_on=dependencies_of(sections.depends_on, refs.repo_of(item.ref)),
        verifier=rule.then.agent if rule.then else rule.verifier,
        loop=loop_of(sections.repeat_until, sections.limit, conditions) if sections.repeat_until else None,
        branch="" if item.is_pull else branch_name(item.ref, title.text),
        base=item.default_branch,
        instructions=clean("The rule's instructions", rule.instructions),
    )
    if extra := actions.beyond(brief.allowed_actions, rule.allowed_actions):
        raise invalid(
            f"The item asks for {', '.join(extra)}, and the label allows only {', '.join(rule.allowed_actions)}."
        )
    return brief


def branch_name(ref: str, title: str) -> str:
    """Name the branch for an item, from its number and its title.

    Of the title only ASCII letters and digits are kept, so nothing in it means anything to git or a shell.
    """
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower())
    return "-".join([f"handoff/{refs.number_of(ref)}", *words])[:50].rstrip("-")


def loop_of(until: str, limit: int | None, conditions: dict[str, str]) -> dict[str, object]:
    """Return the fields of a loop that runs until the named check holds. Refuse a name that the policy lacks."""
    name = next((name for name in conditions if name.casefold() == until.strip().casefold()), None)
    if name is None:
        known = ", ".join(conditions) or "none"
        raise invalid(
            f"The finish condition must be the name of a check in the policy ({known}). A command is never run."
        )
    return {"until": name, "how": conditions[name]} | ({} if limit is None else {"limit": limit})
