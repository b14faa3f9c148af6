"""The comment that mentions an approver, when they have to act. It holds what they need to decide."""

from dataclasses import dataclass

from bot.domain.errors import Kind
from bot.domain.handoffs import permissions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.owner_alerts import OwnerAlert
from bot.domain.handoffs.work import Note
from bot.domain.posts.comments import addressed, criteria, folded, in_words, paragraphs
from bot.domain.text.quoting import block_quote, for_comment, inline


@dataclass(frozen=True)
class Audience:
    approver: str | None
    is_alone: bool = True  # no other handoff of the item is under way, so a command needs no id
    may_quote: bool = False  # an agent's permission request and last words may be shown there
    may_allow: bool = False  # a comment can allow a request
    signing: str | None = None  # where an answer is signed, if it needs a passkey


def alert(made: OwnerAlert, to: Audience, last_summary: Note | None) -> str:
    handoff, reason = made.handoff, made.reason
    if reason.kind is Kind.QUESTION:
        body = _question(handoff, to)
    elif reason.kind is Kind.PERMISSION_REQUEST:
        body = _request(handoff, to)
    elif reason.kind is Kind.NEEDS_MERGE:
        body = _ready(made, to)
    else:
        message, next_step = in_words(reason, handoff if to.is_alone else None)
        quoted = _what_was_said(made, to, last_summary)
        body = [
            addressed(to.approver, f"this needs you. {message}"),
            quoted and block_quote(quoted),
            f"**Next:** {next_step}",
        ]
    return paragraphs(*body, folded("Details", [f"Handoff `{handoff.id}` (`{reason.kind}`)"]))


def _question(handoff: Handoff, to: Audience) -> list[str]:
    signed = f" Then sign it at {to.signing}" if to.signing else ""
    return [
        addressed(to.approver, "the agent has a question:"),
        block_quote(handoff.messages.questions[-1]),
        f"**Next:** Your next comment here goes to the agent as the answer.{signed}",
    ]


def _request(handoff: Handoff, to: Audience) -> list[str]:
    request = handoff.messages.open_requests[0]
    is_shown, short = to.may_quote and len(request.text) <= permissions.COMMENT_LIMIT, request.id[:8]
    allow = f"Comment `/handoff allow {short}`" if is_shown and to.may_allow else "Read and allow it on the dashboard"
    return [
        addressed(
            to.approver, f"the agent asks for permission to use {inline(request.tool) if is_shown else 'a tool'}."
        ),
        for_comment(request.text) if is_shown else "",
        f"**Next:** {allow}, or comment `/handoff deny {short}` with a reason.",
    ]


def _ready(made: OwnerAlert, to: Audience) -> list[str]:
    handoff, evidence = made.handoff, made.handoff.work.evidence
    message, next_step = in_words(made.reason, handoff if to.is_alone else None)
    return [
        addressed(to.approver, message),
        *(pull.url for pull in handoff.work.pulls if pull.is_open),
        f"The agent's summary:\n\n{block_quote(evidence.summary)}" if evidence and evidence.summary else "",
        "It has to meet:\n\n" + "\n".join(f"- {line}" for line in criteria(handoff)),
        f"**Next:** {next_step}",
    ]


def _what_was_said(made: OwnerAlert, to: Audience, last_summary: Note | None) -> str:
    handoff, kind = made.handoff, made.reason.kind
    if kind is Kind.ON_HOLD and handoff.brief.packet:
        return handoff.brief.packet.hold or ""
    if kind is Kind.NO_REPORT and to.may_quote and handoff.last_attempt:
        return handoff.last_attempt.last_words
    return last_summary.text if last_summary and kind in (Kind.REJECTED, Kind.FAILED, Kind.REVIEW_FAILED) else ""
