"""The comment that mentions an approver about an owner request. It holds what they need to decide."""

from dataclasses import dataclass

from bot.domain.errors import EndKind, WaitKind
from bot.domain.handoffs import permissions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.posts.comments import addressed, criteria, folded, in_words, paragraphs
from bot.domain.text.quoting import block_quote, for_comment, inline

_QUOTES = (WaitKind.ON_HOLD, WaitKind.NO_REPORT, WaitKind.REVIEW_FAILED, EndKind.REJECTED, EndKind.FAILED)
NO_OPEN_REQUEST = "The agent has asked for permission several times. None of its requests is open now."


@dataclass(frozen=True)
class Audience:
    """Who reads a call, and what may be said and done there."""

    approver: str | None
    is_alone: bool = True  # no other handoff of the item is under way, so a command needs no id
    may_quote: bool = False  # an agent's permission request and last words may be shown there
    may_allow: bool = False  # a comment can allow a request
    signing: str | None = None  # where an answer is signed, if it needs a passkey


def alert(request: OwnerRequest, handoff: Handoff, to: Audience) -> str:
    """Write the call for a request."""
    if request.kind is RequestKind.QUESTION:
        body = _write_question(request, handoff, to)
    elif request.kind is RequestKind.PERMISSION:
        body = _write_permission_request(request, handoff, to)
    elif request.reason.kind is WaitKind.NEEDS_MERGE:
        body = _write_ready_for_review(request, handoff, to)
    else:
        body = _write_stall(request, handoff, to)
    return paragraphs(*body, folded("Details", [f"Handoff `{handoff.id}` (`{request.reason.kind}`)"]))


def _write_question(request: OwnerRequest, handoff: Handoff, to: Audience) -> list[str]:
    signed = f" Then sign it at {to.signing}" if to.signing else ""
    how = "Your next comment here goes to the agent as the answer."
    if len(handoff.open_questions) > 1:
        how = f"Several questions are open, so answer this one with `/handoff reply {request.short_id} TEXT`."
    return [addressed(to.approver, "the agent has a question:"), block_quote(request.text), f"**Next:** {how}{signed}"]


def _write_permission_request(request: OwnerRequest, handoff: Handoff, to: Audience) -> list[str]:
    assert request.hook
    is_shown = to.may_quote and len(request.text) <= permissions.COMMENT_LIMIT
    short = request.short_id
    tool = inline(request.hook.tool) if is_shown else "a tool"
    allow = f"Comment `/handoff allow {short}`" if is_shown and to.may_allow else "Read and allow it on the dashboard"
    return [
        addressed(to.approver, f"the agent asks for permission to use {tool}."),
        for_comment(request.text) if is_shown else "",
        f"**Next:** {allow}, or comment `/handoff deny {short}` with a reason. Its next request will be shown here.",
    ]


def _write_ready_for_review(request: OwnerRequest, handoff: Handoff, to: Audience) -> list[str]:
    evidence = handoff.work.evidence
    message, next_step = in_words(request.reason, handoff if to.is_alone else None)
    return [
        addressed(to.approver, message),
        *(pull.url for pull in handoff.work.pulls if pull.is_open),
        f"The agent's summary:\n\n{block_quote(evidence.summary)}" if evidence and evidence.summary else "",
        "It has to meet:\n\n" + "\n".join(f"- {line}" for line in criteria(handoff)),
        f"**Next:** {next_step}",
    ]


def _write_stall(request: OwnerRequest, handoff: Handoff, to: Audience) -> list[str]:
    message, next_step = in_words(request.reason, handoff if to.is_alone else None)
    is_withheld = request.reason.kind is WaitKind.NO_REPORT and not to.may_quote
    is_quoted = request.text and request.reason.kind in _QUOTES and not is_withheld
    return [
        addressed(to.approver, f"this needs you. {message}"),
        block_quote(request.text) if is_quoted else "",
        f"**Next:** {next_step}",
    ]
