"""Putting a follow-up into words."""

from collections.abc import Sequence

from bot.domain.briefs import pane_text
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.messages import FollowUp, FollowUpKind
from bot.domain.items import PullRequest
from bot.domain.owner_requests import OwnerRequest
from bot.domain.roles import SERVICE
from bot.domain.values import canonical, sha256

_LEADS = {
    "reply": "The owner replies:",
    "rework": "An approver asks for changes. Make them, and push to the same pull request:",
    **pane_text.FIXED_WORDS,
}


def new_follow_up(
    handoff: Handoff,
    kind: FollowUpKind,
    said: str = "",
    question: OwnerRequest | None = None,
    pulls: Sequence[PullRequest] = (),
) -> FollowUp:
    """Make the handoff's next follow-up. It quotes `said`, answers `question`, and sends `pulls` back."""
    follow_up_id = sha256(canonical([handoff.id, len(handoff.messages.follow_ups), kind, said]))[:16]
    urls = [pull.url for pull in handoff.work.pulls]
    about = pane_text.standing_alone(handoff.task, handoff.brief, urls, question.text if question else None)
    lead = _ask_to_fix(pulls[0]) if kind == "ci" else _LEADS[kind]
    text = pane_text.follow_up(follow_up_id, handoff.id, about, lead, said)
    if handoff.written:  # or else its agent is named once the brief has gone to one
        text = pane_text.fill(text, handoff.id, handoff.agent_name)
    return FollowUp(
        id=follow_up_id,
        kind=kind,
        text=text,
        by=SERVICE,
        said=said,
        answers=question.id if question else None,
        heads=[pull.head for pull in pulls],
    )


def _ask_to_fix(pull: PullRequest) -> str:
    return f"These checks failed on {pull.url} at commit {pull.head}. Find out why, fix it, and push:"
