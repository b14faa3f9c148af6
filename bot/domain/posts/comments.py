"""The words of Coordinator's own comments. They report, quote or ask; they never decide.

A reason's words are Coordinator's, with any outside name in a code span. All other text goes through `quoting`.
On their way out, the words lose what `privacy` keeps from their readers.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import Kind, Reason
from bot.domain.evidence import verdict
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, State
from bot.domain.handoffs.owner_alerts import OwnerAlert
from bot.domain.handoffs.work import Note
from bot.domain.items import Item
from bot.domain.posts.commands import USAGE
from bot.domain.posts.write import Write
from bot.domain.text.markdown.page import Page
from bot.domain.text.quoting import for_comment, inline

COMMENT_LIMIT = 64_000  # GitHub takes 65,536 characters, and the seal needs some
_EARLIER = 5

_HEADLINES = {
    State.DRAFTED: "Drafted, not sent",
    State.QUEUED: "Queued",
    State.UNCERTAIN: "Delivery unknown",
    State.COMPLETED: "Completed, not verified",
}
# These reasons repeat what a program or a machine said, and that can name anything.
_TOLD_ONLY_IN_STATUS = {
    Kind.AUDIT_FAILED: "Coordinator cannot write its records.",
    Kind.CHECK_FAILED: "The loop's check cannot be used.",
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


def status(record: ItemRecord, handoffs: Sequence[Handoff], next_up: Set[str]) -> str:
    """The item's one status comment. Empty if there is nothing to say. `next_up` are the ids first in a queue."""
    refusal = None if record.unasked else record.reason
    shown = [handoff for handoff in handoffs if handoff.shown and (handoff.live or not handoff.is_round)]
    main = [handoff for handoff in shown if not handoff.is_part]
    current = [handoff for handoff in shown if handoff.live or (handoff in main[-1:] and not refusal)][-_EARLIER:]
    blocks = ["\n".join(_handoff(handoff, handoff.id in next_up)) for handoff in current]
    if refusal:
        blocks.insert(0, f"### Not sent\n\n{explanation(refusal)}")
    if earlier := [handoff for handoff in shown if handoff not in current][-_EARLIER:]:
        blocks.append("Earlier: " + ", ".join(f"`{handoff.id}` {handoff.state}" for handoff in earlier) + ".")
    return "\n\n".join(blocks)


def explanation(reason: Reason) -> str:
    if words := _TOLD_ONLY_IN_STATUS.get(reason.kind):
        commands = "".join(f" Then use {each}." for each in re.findall(r"`/handoff retry \w+`", reason.next_step))
        reason = Reason(reason.kind, words, f"`coordinator status` gives the cause and its fix.{commands}")
    return f"{_prose(reason.message)} (`{reason.kind}`)\n\n**Next:** {_prose(reason.next_step)}"


def _prose(text: str) -> str:
    """A reason can repeat what a parser or a program said, so it gets no markup but code spans, and no mention."""
    parts = " ".join(text[:1000].split()).split("`")
    if len(parts) % 2 == 0:
        return inline(text, 1000)
    escapes = {ord(mark): f"\\{mark}" for mark in "\\[]*"} | {ord("<"): "&lt;", ord("@"): "@\N{WORD JOINER}"}
    return "".join(inline(part) if index % 2 else part.translate(escapes) for index, part in enumerate(parts))


def _lasting_reason(handoff: Handoff, is_next: bool) -> Reason | None:
    """What an agent is busy with changes often, and is news to no item in its queue, unless the owner can end it."""
    reason = handoff.reason
    if not reason or reason.kind != Kind.AGENT_BUSY or not handoff.target.waiting_for:
        return reason
    if not is_next:
        return Reason(reason.kind, "Other work is ahead in the queue.", "Wait for its turn.")
    only_waits = reason.next_step.startswith("Wait")
    return Reason(reason.kind, "The agent is busy.", "Wait until it is free.") if only_waits else reason


def _handoff(handoff: Handoff, is_next: bool) -> Iterator[str]:
    what = "Review" if handoff.brief.review else "Round" if handoff.is_round else "Handoff"
    agent = f" to {inline(handoff.agent_name)}" if handoff.agent_name else ""
    yield f"### {_HEADLINES.get(handoff.state, handoff.state.capitalize())}\n"
    yield f"{what} `{handoff.id}`{agent} is `{handoff.state}`.\n"
    if reason := _lasting_reason(handoff, is_next):
        yield explanation(reason) + "\n"
    yield from (f"- {line}" for line in _details(handoff, is_next))
    if not handoff.is_part and (handoff.live or handoff.state is State.VERIFIED):
        yield from _work(handoff)
    if not handoff.reason and (commands := _commands(handoff)):
        yield "\nAn approver can comment " + " or ".join(f"`/handoff {command}`" for command in commands) + "."


def _details(handoff: Handoff, is_next: bool) -> Iterator[str]:
    brief = handoff.brief
    if (approval := handoff.approval) and approval.covered_by:
        where = "" if approval.item == handoff.task else f" on {approval.item}"
        confirmed = f", confirmed by {inline(approval.confirmed_by)}" if approval.confirmed_by else ""
        label = f"{inline(approval.label)} from `{approval.labeled_by.login}`"
        yield f"Covered by {approval.covered_by}: {label}{where}{confirmed}"
    yield f"Allowed actions: {', '.join(f'`{action}`' for action in brief.allowed_actions)}"
    if handoff.target.waiting_for:
        yield f"Queue: {'next' if is_next else 'not next'}"
    if (attempt := handoff.last_attempt) and attempt.receipt:
        yield f"Delivered (receipt: {attempt.receipt}, audit id `{attempt.audit_id}`)"
    if brief.loop and handoff.is_loop:
        yield f"Loop: round {handoff.messages.rounds} of at most {brief.loop.limit}, until {inline(brief.loop.until)}"
    if brief.review:
        yield f"Pinned to commit `{brief.review.head[:12]}` of {brief.review.pull}"
    if brief.removed:
        yield (
            "Left out of the brief, as an approver could not see it or it is secret: "
            f"{inline('; '.join(brief.removed), 600)}"
        )
    if brief.unread:
        yield f"Quoted as text, not read as a field: {inline(' '.join(brief.unread), 600)}"
    for violation in handoff.work.violations[:_EARLIER]:
        yield f"`{violation.kind}`: `{violation.action}` by `{violation.login}`, which the brief does not allow"


def _work(handoff: Handoff) -> Iterator[str]:
    yield "\n**Criteria**\n"
    yield from (f"- ({number}) {inline(text, 300)}" for number, text in enumerate(handoff.brief.acceptance[:20], 1))
    if len(handoff.brief.acceptance) > 20:
        yield f"- and {len(handoff.brief.acceptance) - 20} more"
    if evidence := handoff.work.evidence:
        yield "\n**Evidence**\n"
        lines = [
            f"Pull request {pull.ref}, "
            f"{'merged' if pull.merged_at else 'not merged'}{'' if pull.checks else '; it has no checks'}"
            for pull in handoff.work.pulls
        ]
        lines += [
            inline(text) for text in evidence.source_refs if text not in {pull.url for pull in handoff.work.pulls}
        ]
        lines += [f"{inline(it.path.rpartition('/')[2])}, SHA-256 `{it.sha256[:12]}`" for it in evidence.artifacts]
        yield from (f"- {line}" for line in lines[:10])
        if evidence.summary:
            yield f"\nThe agent's summary:\n\n{for_comment(evidence.summary)}"
    if handoff.work.verified_by:
        yield f"\nVerified by {inline(handoff.work.verified_by)}."
    elif handoff.work.evidence:
        yield "\n**Still missing**\n"
        yield from (f"- {_prose(gap)}" for gap in verdict.missing(handoff)[:10])
    if handoff.work.unchecked:
        yield "\n**Not checked**\n"
        yield from (f"- {_prose(line)}" for line in handoff.work.unchecked[:10])


def _commands(handoff: Handoff) -> list[str]:
    if handoff.is_part or handoff.state is State.VERIFIED:
        return []
    if handoff.state is State.COMPLETED:
        return [f"verify {handoff.id} all", f"revise {handoff.id}"]
    return [f"retry {handoff.id}" if handoff.state in ENDED else f"cancel {handoff.id}"]


def _addressed(approver: str | None, words: str) -> str:
    return f"@{approver} {words}" if approver else words[0].upper() + words[1:]


def alert(made: OwnerAlert, approver: str | None, last_summary: Note | None) -> str:
    handoff = made.handoff
    quoted = ""
    if made.reason.kind == Kind.QUESTION:
        quoted = handoff.messages.questions[-1]
    elif made.reason.kind == Kind.ON_HOLD and handoff.brief.packet:
        quoted = handoff.brief.packet.hold or ""
    elif made.reason.kind in (Kind.REJECTED, Kind.FAILED, Kind.REVIEW_FAILED) and last_summary:
        quoted = last_summary.text
    parts = [
        _addressed(approver, f"handoff `{handoff.id}` needs you."),
        quoted and for_comment(quoted),
        explanation(made.reason),
    ]
    return "\n\n".join(filter(None, parts))


def draft(handoff: Handoff, approver: str | None, *, may_show: bool) -> str:
    """It is posted exactly as it is made here, so its own words name no pane."""
    name, quoted = handoff.agent_name, for_comment(handoff.text)
    target = inline(name) if name else "an agent that the policy does not name"
    sender = "such an agent" if "/" in handoff.sender else inline(handoff.sender)
    opening = _addressed(
        approver, f"this draft for {target}, from {sender}, waits for a confirmation. Nothing has been sent."
    )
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
    """Whether the item shows the whole draft as Coordinator posted it, which a confirmation made there needs."""
    shown = next((comment for comment in item.comments if write and comment.id == write.comment_id), None)
    is_intact = write and shown and not shown.edited and shown.body.strip() == write.body
    return bool(write and is_intact and for_comment(handoff.text) in write.body)


def without_check_boxes(markdown: str) -> str:
    """To tick a box is to edit the comment, which breaks its seal. Signs that only look like boxes take their place."""
    code = Page(markdown).code

    def as_sign(item: re.Match[str]) -> str:
        if any(start <= item.start(1) < end for start, end in code):
            return item[0]
        return item[0][:-3] + ("☐" if item[1] == "[ ]" else "☑")

    return _CHECK_BOX.sub(as_sign, markdown)


def differ_only_in_ticks(posted: str, now: str) -> bool:
    def unticked(body: str) -> list[str]:
        return _CHECK_BOX.sub(lambda item: item[0][:-3], body).strip().splitlines()

    return unticked(posted) == unticked(now)


def answer(reason: Reason, possible: Sequence[str]) -> str:
    """To a command that could not be carried out."""
    usages = ", ".join(f"`{usage}`" for usage in possible or USAGE.values())
    return f"That command did nothing. {explanation(reason)}\n\nPossible now: {usages}"


def why(record: ItemRecord, handoffs: Sequence[Handoff]) -> str:
    blocks = [f"Not sent: {explanation(record.reason)}"] if record.reason else []
    for handoff in handoffs:
        marks = {True: "passed", False: "**failed**", None: "not reached"}
        checks = ", ".join(f"{check.name} {marks[check.ok]}" for check in handoff.wait.checks)
        gaps = "; ".join(map(_prose, verdict.missing(handoff))) if handoff.state is State.COMPLETED else ""
        blocks += [
            f"Handoff `{handoff.id}` is `{handoff.state}`.",
            explanation(handoff.reason) if handoff.reason else "",
        ]
        blocks += [checks and f"At the gate: {checks}.", gaps and f"Still missing: {gaps}."]
    nothing = "There is no handoff on this item. An approver's authorizing label starts one."
    return "\n\n".join(filter(None, blocks)) or nothing


def edited(url: str, approver: str | None) -> str:
    warning = f"someone else edited [a comment of Coordinator's]({url}). Do not rely on the edited text."
    return _addressed(approver, f"{warning} The edit is in the audit log.")
