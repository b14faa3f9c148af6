"""An item's one status comment: where things stand, and what the owner should do. The rest is folded away.

Each edit counts against GitHub's limits, so it leaves out what changes often, such as checks that are running.
"""

from collections.abc import Iterator, Sequence, Set

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.errors import EndKind, WaitKind
from bot.domain.evidence import verdict
from bot.domain.handoffs import moves
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED, WITH_AGENT, State
from bot.domain.posts.comments import criteria, folded, in_words, paragraphs, prose
from bot.domain.posts.remarks import remarks
from bot.domain.text.quoting import block_quote, inline

_EARLIER = 5
NEWS_SECONDS = 20
NOTHING = "Nothing for you to do."
_HEADLINES = {
    State.DRAFTED: "Drafted, not sent",
    State.UNCERTAIN: "Delivery unknown",
    State.ACCEPTED: "In progress",
    State.COMPLETED: "Completed, not verified",
}
_HOW_IT_STANDS = {
    State.SENT: "The agent has the brief.",
    State.ACCEPTED: "The agent has accepted the work.",
    State.VERIFIED: "The work is done.",
}


def status(record: ItemRecord, handoffs: Sequence[Handoff], next_up: Set[str]) -> str:
    """Write an item's status comment, which is empty if there is nothing to say.

    `next_up` are the ids that are first in a queue.
    """
    refusal = None if record.unasked else record.reason
    shown = [handoff for handoff in handoffs if handoff.shown and (handoff.live or not handoff.is_round)]
    main = [handoff for handoff in shown if not handoff.is_part]
    current = [handoff for handoff in shown if handoff.live or (handoff in main[-1:] and not refusal)][-_EARLIER:]
    blocks = [
        _describe_handoff(handoff, is_next=handoff.id in next_up, is_alone=len(current) == 1) for handoff in current
    ]
    if refusal:
        blocks.insert(
            0, paragraphs(_write_opening("Not sent", *in_words(refusal)), folded("Details", [f"`{refusal.kind}`"]))
        )
    earlier = [f"`{handoff.id}` {handoff.state}" for handoff in shown if handoff not in current][-_EARLIER:]
    return paragraphs("\n\n---\n\n".join(blocks), folded("Earlier", earlier))


def seconds_to_await_news(handoff: Handoff, shown: str, now: float) -> float:
    """Give the time for which a status that reads `shown` can stay, as a step of the handoff is likely to follow.

    An agent accepts its brief within seconds, and the pull request that a report names is read within seconds.
    """
    if handoff.reason or handoff.open_requests or handoff.is_part:
        return 0
    if handoff.state is State.SENT and handoff.written and shown.startswith("**Queued:**"):
        return max(handoff.written[0].at + NEWS_SECONDS - now, 0)
    if handoff.state is State.COMPLETED and not handoff.work.outlook and not handoff.work.pulls:
        return max(handoff.work.reported_at + NEWS_SECONDS - now, 0)
    return 0


def _write_opening(headline: str, message: str, next_step: str) -> str:
    return f"**{headline}:** {message}\n\n**Next:** {next_step}"


def _describe_handoff(handoff: Handoff, *, is_next: bool, is_alone: bool) -> str:
    what = "Review, " if handoff.brief.review else "Round, " if handoff.is_round else ""
    headline = _HEADLINES.get(handoff.state, handoff.state.capitalize())
    message, next_step = _describe_standing(handoff, is_next=is_next, is_alone=is_alone)
    evidence = handoff.work.evidence
    is_moving = not handoff.reason and any(p.is_open for p in handoff.work.pulls)
    summary = evidence.summary if evidence and not is_moving and handoff.state not in WITH_AGENT else ""
    return paragraphs(
        _write_opening(f"{what}{headline.lower()}" if what else headline, message, next_step),
        *map(prose, remarks(handoff)),
        summary and f"The agent's summary:\n\n{block_quote(summary)}",
        folded("Details", _list_details(handoff, is_moving=is_moving)),
    )


def _describe_standing(handoff: Handoff, *, is_next: bool, is_alone: bool) -> tuple[str, str]:
    reason = handoff.reason
    named = "" if is_alone else f" {handoff.id}"
    # Its place, and what an agent is busy with, change often. They are news only where the owner can end the wait.
    is_in_queue = handoff.waits_on(WaitKind.AGENT_BUSY) and handoff.target.waiting_for
    if reason and is_in_queue and not handoff.needs_owner and (not is_next or reason.next_step.startswith("Wait")):
        return "It waits for its turn with an agent.", NOTHING
    if reason:
        message, next_step = in_words(reason, handoff if is_alone else None)
        if moves.needs_no_owner(handoff) and not handoff.needs_owner:
            return message, f"{NOTHING} Coordinator goes on by itself."
        if reason.kind is WaitKind.PERMISSION_REQUEST:  # which request is left out, as each would cost an edit
            return message, "Answer it as the comment below says, or on the dashboard."
        if reason.kind is EndKind.CANCELLED:  # whose own next step is for the agent
            return message, f"To start again, comment `/handoff retry{named}`."
        if len(handoff.open_questions) > 1 and reason.kind is WaitKind.QUESTION:
            return "The agent has several questions.", "Answer each with the command under it."
        if reason.kind is WaitKind.QUESTION and is_alone:
            return message, "Answer it in a comment below."
        return message, next_step
    if unsigned := [request for request in handoff.open_requests if request.act]:
        return in_words(unsigned[0].reason)
    if handoff.state is State.COMPLETED and not handoff.is_part:
        return _describe_completed(handoff, named)
    if handoff.state in ENDED - {State.VERIFIED} and not handoff.is_part:
        return "It has ended.", f"To start again, comment `/handoff retry{named}`."
    return _HOW_IT_STANDS.get(handoff.state, f"It is {handoff.state}."), NOTHING


def _describe_completed(handoff: Handoff, named: str) -> tuple[str, str]:
    if queued := ", ".join(pull.ref for pull in handoff.work.pulls if pull.is_queued):
        return f"{queued} is queued for merging.", NOTHING
    if pulls := ", ".join(pull.ref for pull in handoff.work.pulls if pull.is_open):
        return f"{pulls} is open, and waits for its checks or its reviewer.", NOTHING
    if handoff.brief.verifier:
        return f"It waits for `{handoff.brief.verifier}` to verify it.", NOTHING
    if not handoff.work.outlook:
        return "The agent says that the work is done.", "Wait until Coordinator has read the item on GitHub."
    choice = f"`/handoff verify{named} all`, or send it back with `/handoff revise{named} TEXT`"
    return "The agent says that the work is done.", f"Check it, then comment {choice}."


def _list_details(handoff: Handoff, *, is_moving: bool) -> Iterator[str]:
    brief = handoff.brief
    agent = f" to {inline(handoff.agent_name)}" if handoff.agent_name else ""
    kind = f" (`{handoff.reason.kind}`)" if handoff.reason else ""
    yield f"Handoff `{handoff.id}`{agent} is `{handoff.state}`{kind}{', and parked' if handoff.parked else ''}."
    if (approval := handoff.approval) and approval.covered_by:
        where = "" if approval.item == handoff.task else f" on {approval.item}"
        confirmed = f", confirmed by {inline(approval.confirmed_by)}" if approval.confirmed_by else ""
        label = f"{inline(approval.label)} from `{approval.labeled_by.login}`"
        signed = f", signed by `{handoff.signature.login}` with a passkey" if handoff.signature else ""
        yield f"Covered by {approval.covered_by}: {label}{where}{confirmed}{signed}"
    yield f"Allowed actions: {', '.join(f'`{action}`' for action in brief.allowed_actions)}"
    restacks = {message.id for message in handoff.messages.follow_ups if message.kind == "restack"}
    attempt = next((each for each in reversed(handoff.written) if each.message_id not in restacks), None)
    if attempt and attempt.receipt:
        yield f"Delivered (receipt: {attempt.receipt}, audit id `{attempt.audit_id}`)"
    if brief.loop and handoff.is_loop:
        yield f"Loop: round {handoff.messages.rounds} of at most {brief.loop.limit}, until {inline(brief.loop.until)}"
    if brief.review:
        yield f"Pinned to commit `{brief.review.head[:12]}` of {brief.review.pull}"
    if brief.removed:
        yield f"Left out of the brief, as hidden or secret: {inline('; '.join(brief.removed), 600)}"
    if brief.unread:
        yield f"Quoted as text, not read as a field: {inline(' '.join(brief.unread), 600)}"
    for violation in handoff.work.violations[:_EARLIER]:
        yield f"`{violation.kind}`: `{violation.action}` by `{violation.login}`, which the brief does not allow"
    if not handoff.is_part and (handoff.live or handoff.state is State.VERIFIED):
        yield from (f"Criterion {line}" for line in criteria(handoff))
        yield from () if is_moving else _describe_work(handoff)


def _describe_work(handoff: Handoff) -> Iterator[str]:
    work = handoff.work
    if evidence := work.evidence:
        lines = [
            f"pull request {pull.ref}, {'merged' if pull.merged_at else 'not merged'}"
            f"{'' if pull.checks else '; it has no checks'}"
            for pull in work.pulls
        ]
        named = {name for pull in work.pulls for name in (pull.url, pull.ref)}
        lines += [inline(text) for text in evidence.source_refs if text not in named]
        lines += [f"{inline(it.path.rpartition('/')[2])}, SHA-256 `{it.sha256[:12]}`" for it in evidence.artifacts]
        yield from (f"Evidence: {line}" for line in lines[:10])
    if work.verified_by:
        yield f"Verified by {inline(work.verified_by)}."
    elif handoff.state is State.COMPLETED:
        yield from (
            f"Still missing: {prose(gap)}" for gap in verdict.missing(handoff)[:10] if "not finished" not in gap
        )
    yield from (f"Not checked: {prose(line)}" for line in work.unchecked[:10])
