"""The words of Coordinator's own comments. They report, quote or ask; they never decide.

A reason's words are Coordinator's, with any outside name in a code span. All other text goes through `quoting`.
"""

from collections.abc import Iterator, Sequence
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
from bot.domain.text.quoting import for_comment, inline

COMMENT_LIMIT = 64_000  # GitHub takes 65,536 characters, and the seal needs some
SHOWN_PLACES = 10  # further back, each move of the queue would cost a write for every waiting item
_EARLIER = 5

_HEADLINES = {
    State.DRAFTED: "Drafted, not sent",
    State.QUEUED: "Queued",
    State.UNCERTAIN: "Delivery unknown",
    State.COMPLETED: "Completed, not verified",
}


@dataclass(frozen=True)
class Place:
    agent: str
    number: int | None  # None: further back than SHOWN_PLACES
    ahead: Sequence[str]  # items, with the one that the agent holds first


def status(record: ItemRecord, handoffs: Sequence[Handoff], places: dict[str, Place]) -> str:
    """The item's one status comment. Empty if there is nothing to say."""
    shown = [handoff for handoff in handoffs if handoff.shown and (handoff.live or not handoff.is_round)]
    main = [handoff for handoff in shown if not handoff.is_part]
    current = [handoff for handoff in shown if handoff.live or (handoff in main[-1:] and not record.reason)][-_EARLIER:]
    blocks = ["\n".join(_handoff(handoff, places.get(handoff.id))) for handoff in current]
    if record.reason:
        blocks.insert(0, f"### Not sent\n\n{explanation(record.reason)}")
    if earlier := [handoff for handoff in shown if handoff not in current][-_EARLIER:]:
        blocks.append("Earlier: " + ", ".join(f"`{handoff.id}` {handoff.state}" for handoff in earlier) + ".")
    return "\n\n".join(blocks)


def explanation(reason: Reason) -> str:
    return f"{_prose(reason.message)} (`{reason.kind}`)\n\n**Next:** {_prose(reason.next_step)}"


def _prose(text: str) -> str:
    """A reason can repeat what a parser or a program said, so it gets no markup but code spans, and no mention."""
    parts = " ".join(text[:1000].split()).split("`")
    if len(parts) % 2 == 0:
        return inline(text, 1000)
    escapes = {ord(mark): f"\\{mark}" for mark in "\\[]*"} | {ord("<"): "&lt;", ord("@"): "@\N{WORD JOINER}"}
    return "".join(inline(part) if index % 2 else part.translate(escapes) for index, part in enumerate(parts))


def _handoff(handoff: Handoff, place: Place | None) -> Iterator[str]:
    what = "Review" if handoff.brief.review else "Round" if handoff.is_round else "Handoff"
    agent = f" to {inline(handoff.agent)}" if handoff.agent else ""
    yield f"### {_HEADLINES.get(handoff.state, handoff.state.capitalize())}\n"
    yield f"{what} `{handoff.id}`{agent} is `{handoff.state}`.\n"
    if handoff.reason:
        yield explanation(handoff.reason) + "\n"
    yield from (f"- {line}" for line in _details(handoff, place))
    if not handoff.is_part and (handoff.live or handoff.state is State.VERIFIED):
        yield from _work(handoff)
    if not handoff.reason and (commands := _commands(handoff)):
        yield "\nAn approver can comment " + " or ".join(f"`/handoff {command}`" for command in commands) + "."


def _details(handoff: Handoff, place: Place | None) -> Iterator[str]:
    brief = handoff.brief
    if (approval := handoff.approval) and approval.covered_by:
        where = "" if approval.item == handoff.task else f" on {approval.item}"
        confirmed = f", confirmed by {inline(approval.confirmed_by)}" if approval.confirmed_by else ""
        label = f"{inline(approval.label)} from `{approval.labeled_by.login}`"
        yield f"Covered by {approval.covered_by}: {label}{where}{confirmed}"
    yield f"Allowed actions: {', '.join(f'`{action}`' for action in brief.allowed_actions)}"
    if place:
        number = f"number {place.number}" if place.number else f"behind more than {SHOWN_PLACES} others"
        ahead = f", after {', '.join(f'`{item}`' for item in place.ahead)}" if place.ahead else ""
        yield f"Queue: {number} for {inline(place.agent)}{ahead}"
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
    for violation in handoff.work.violations[:_EARLIER]:
        yield f"`{violation.kind}`: `{violation.action}` by `{violation.login}`, which the brief does not allow"


def _work(handoff: Handoff) -> Iterator[str]:
    yield "\n**Criteria**\n"
    tick = "x" if handoff.work.verified_by else " "
    yield from (
        f"- [{tick}] ({number}) {inline(text, 300)}" for number, text in enumerate(handoff.brief.acceptance[:20], 1)
    )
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


def draft(handoff: Handoff, approver: str | None) -> str:
    assert handoff.session
    address = handoff.session.address
    what = f"this draft for {inline(handoff.agent or address)}, from {inline(handoff.sender)},"
    opening = _addressed(approver, f"{what} waits for a confirmation. Nothing has been sent.")
    removed = f"\n\nLeft out: {inline('; '.join(handoff.brief.removed), 600)}" if handoff.brief.removed else ""
    if fits_a_comment(handoff):
        return (
            f"{opening}\n\n{for_comment(handoff.text)}{removed}\n\nTo send exactly this, "
            f"an approver comments `/handoff confirm {handoff.id} {address}`"
        )
    return (
        f"{opening}\n\nIt is too long to show here. Read it with `coordinator status {handoff.id} "
        f"--text`, then run `coordinator confirm {handoff.id} {address}`."
    )


def shows_draft(item: Item, write: Write | None, handoff: Handoff) -> bool:
    """Whether the item shows the whole draft as Coordinator posted it, which a confirmation made there needs."""
    shown = next((comment for comment in item.comments if write and comment.id == write.comment_id), None)
    return bool(write and shown and not shown.edited and shown.body.strip() == write.body and fits_a_comment(handoff))


def fits_a_comment(handoff: Handoff) -> bool:
    return len(for_comment(handoff.text)) <= COMMENT_LIMIT - 2000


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
