"""The words of Coordinator's own comments. They report, quote or ask; they never decide.

A reason's words are Coordinator's, with any outside name in a code span. All other text goes through `quoting`.
On their way out, the words lose what `privacy` keeps from their readers.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import EndKind, Kind, Reason
from bot.domain.evidence import verdict
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.items import Item
from bot.domain.operations.results import CHECKS
from bot.domain.posts.commands import USAGE
from bot.domain.posts.write import Write
from bot.domain.roles import login_in
from bot.domain.text.markdown.page import Page
from bot.domain.text.quoting import block_quote, for_comment, inline

REVISE_HINT = (
    "A plain comment here does not go to the agent by itself.\n\n"
    "**Next:** To send it your comments on this pull request, comment `/handoff revise`. If you ask for no change, "
    "there is nothing to do."
)
COMMENT_LIMIT = 64_000  # GitHub takes 65,536 characters, and the seal needs some
GIVEN_BACK = 4000  # characters of a refused text that the answer repeats
# These reasons repeat what a program or a machine said, and that can name anything.
_TOLD_ONLY_IN_STATUS = {
    Kind.AUDIT_FAILED: "Coordinator cannot write its records.",
    EndKind.CHECK_FAILED: "The loop's check cannot be used.",
    Kind.COMMAND_FAILED: "A machine cannot be reached, or a command that Coordinator ran failed.",
    Kind.TIMEOUT: "A machine did not answer in time.",
}
_CHECK_BOX = re.compile(r"^(?:[ \t>]*(?:[-*+]|\d{1,9}[.)])[ \t])+[ \t]*(\[[ xX]\])(?=\s)", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    """Where a handoff stands in a queue. `status` gives all of it, and a comment only whether it is next."""

    agent: str
    number: int
    ahead: Sequence[str]  # the first few items, with the one that the agent holds first


def in_words(reason: Reason, handoff: Handoff | None = None) -> tuple[str, str]:
    """Return a reason's message and next step, fit for a comment.

    With the `handoff` that commands would mean anyway, they do without its id.
    """
    message, next_step = reason.message, reason.next_step
    if words := _TOLD_ONLY_IN_STATUS.get(reason.kind):
        commands = "".join(f" Then use {each}." for each in re.findall(r"`/handoff retry \w+`", next_step))
        message, next_step = words, f"`coordinator status` gives the cause and its fix.{commands}"
    if handoff:
        next_step = re.sub(rf"(`/handoff (?!confirm|resend)\w+) {handoff.id}", r"\1", next_step)
    if handoff and handoff.window:
        message = re.sub(rf"(^|\. )`{re.escape(handoff.window.agent)}`", r"\1The agent", message)
        message = message.replace(f"`{handoff.window.agent}`", "the agent")
        if reason.kind in (Kind.AGENT_BLOCKED, Kind.UNKNOWN_DELIVERY, Kind.AGENT_PROMPT_STALLED):
            next_step += f" Its window is `{handoff.window.name}`, and `coordinator agents` says how to attach."
    return prose(message), prose(next_step)


def explanation(reason: Reason, handoff: Handoff | None = None) -> str:
    """Write a reason as two paragraphs: its message, and its next step."""
    return "{}\n\n**Next:** {}".format(*in_words(reason, handoff))


def folded(title: str, lines: Iterable[str]) -> str:
    """Write lines as a list that is folded away under a title, or nothing if there are none."""
    listed = "\n".join(f"- {line}" for line in lines)
    return f"<details><summary>{title}</summary>\n\n{listed}\n\n</details>" if listed else ""


def paragraphs(*parts: str | None) -> str:
    """Join the parts that are not empty, with an empty line between them."""
    return "\n\n".join(filter(None, parts))


def criteria(handoff: Handoff) -> list[str]:
    """List a handoff's first 20 criteria, numbered and quoted, and say how many more there are."""
    listed = handoff.brief.acceptance
    more = [f"and {len(listed) - 20} more"] if len(listed) > 20 else []
    return [*(f"({number}) {inline(text, 300)}" for number, text in enumerate(listed[:20], 1)), *more]


def prose(text: str) -> str:
    """Make a reason's words safe for a comment.

    A reason can repeat what a parser or a program said, so it gets no markup but code spans, and no mention.
    """
    parts = " ".join(text[:1000].split()).split("`")
    if len(parts) % 2 == 0:
        return inline(text, 1000)
    escapes = {ord(mark): f"\\{mark}" for mark in "\\[]*"} | {ord("<"): "&lt;", ord("@"): "@\N{WORD JOINER}"}
    return "".join(inline(part) if index % 2 else part.translate(escapes) for index, part in enumerate(parts))


def addressed(approver: str | None, words: str) -> str:
    """Start a sentence with a mention of the approver, or with a capital letter if there is none."""
    return f"@{approver} {words}" if approver else words[0].upper() + words[1:]


def draft(handoff: Handoff, approver: str | None, *, may_show: bool) -> str:
    """Write the comment that shows a draft and says how to confirm it.

    It is posted exactly as it is made here, so its own words name no pane.
    """
    name = handoff.agent_name or (None if handoff.draft.target else handoff.draft.agent)
    quoted = for_comment(handoff.text)
    target = inline(name) if name else "an agent that the policy does not name"
    sender = "such an agent" if "/" in handoff.sender else inline(handoff.sender)
    made = "" if handoff.is_label_made else f" from {sender}"
    opening = addressed(approver, f"here is a draft{made} for {target}. Nothing is sent until you confirm it.")
    read = f"`coordinator status {handoff.id} --text`"
    if may_show and len(quoted) <= COMMENT_LIMIT - 2000:
        removed = f"\n\nLeft out: {inline('; '.join(handoff.brief.removed), 600)}" if handoff.brief.removed else ""
        how = f"`/handoff confirm {handoff.id} {name or 'HOST/AGENT_ID'}`{'' if name else f', as {read} gives it'}"
        return f"{opening}\n\n{quoted}{removed}\n\nTo send exactly this, an approver comments {how}"
    why_not = "is too long to show here" if may_show else "names a machine, a local path or another repository"
    return (
        f"{opening}\n\nIt {why_not}. Read it with {read}, "
        f"then run `coordinator confirm {handoff.id} HOST/AGENT_ID` with the target that it gives."
    )


def shows_draft(item: Item, write: Write | None, handoff: Handoff) -> bool:
    """Tell whether the item shows the whole draft as Coordinator posted it, which a confirmation made there needs."""
    shown = next((comment for comment in item.comments if write and comment.id == write.comment_id), None)
    is_intact = write and shown and not shown.edited and shown.body.strip() == write.body
    return bool(write and is_intact and for_comment(handoff.text) in write.body)


def without_check_boxes(markdown: str) -> str:
    """Replace the check boxes outside code with signs that only look like them.

    To tick a box is to edit the comment, which breaks its seal.
    """
    code = Page(markdown).code

    def as_sign(item: re.Match[str]) -> str:
        if any(start <= item.start(1) < end for start, end in code):
            return item[0]
        return item[0][:-3] + ("☐" if item[1] == "[ ]" else "☑")

    return _CHECK_BOX.sub(as_sign, markdown)


def answer(reason: Reason, possible: Sequence[str], text: str = "") -> str:
    """Answer a command that could not be carried out. It gives back the `text` that the command was to pass on."""
    usages = ", ".join(f"`{usage}`" for usage in possible or USAGE.values())
    return paragraphs(
        f"That did nothing. {explanation(reason)}",
        text and f"You wrote:\n\n{block_quote(text[:GIVEN_BACK])}",
        f"Possible now: {usages}",
        f"<sub>`{reason.kind}`</sub>",
    )


def not_passed_on(by: str, why: Reason, handoff: Handoff) -> str:
    """Tell an owner that something that they wrote will not reach the agent."""
    login = login_in(by)
    whose = "what you wrote" if login else f"what {inline(by)} wrote"
    return addressed(login, f"{whose} was not passed on to the agent. {explanation(why, handoff)}")


def why(record: ItemRecord, handoffs: Sequence[Handoff]) -> str:
    """Write the answer to `/handoff why`. What fails comes first."""
    blocks = [f"**Not sent.** {explanation(record.reason)}"] if record.reason else []
    for handoff in handoffs:
        checks = handoff.at_gate.checks if handoff.wants_sending else []
        others = [check.reason for check in checks if check.reason and check.reason != handoff.reason]
        gaps = verdict.missing(handoff) if handoff.state is State.COMPLETED else []
        kind = f" (`{handoff.reason.kind}`)" if handoff.reason else ""
        details = [f"Handoff `{handoff.id}` is `{handoff.state}`{kind}."]
        blocks += [
            explanation(handoff.reason, handoff) if handoff.reason else f"Nothing holds it up: it is {handoff.state}.",
            *(f"Also: {in_words(reason, handoff)[0]}" for reason in others),
            f"Still missing: {'; '.join(map(prose, gaps))}." if gaps else "",
            folded("Details", [*details, *(f"Passed: {CHECKS[check.name]}." for check in checks if check.ok)]),
        ]
    return paragraphs(*blocks) or "There is no handoff on this item. An approver's authorizing label starts one."


def edited(url: str, approver: str | None) -> str:
    """Write the warning that someone else has edited a comment of Coordinator's."""
    warning = f"someone else edited [a comment of Coordinator's]({url}). Do not rely on the edited text."
    return addressed(approver, f"{warning} The edit is in the audit log.")
