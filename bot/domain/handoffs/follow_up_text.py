"""Putting a follow-up into words."""

import shlex
from collections.abc import Sequence

from bot.domain.briefs import pane_text
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.messages import FollowUp, FollowUpKind
from bot.domain.items import PullRequest
from bot.domain.owner_requests import OwnerRequest
from bot.domain.refs import number_of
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
    lead = _LEADS.get(kind) or (_ask_to_fix(pulls[0]) if kind == "ci" else _ask_to_restack(handoff, pulls[0]))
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
        onto=handoff.stack.footing.key if handoff.stack and kind == "restack" else "",
    )


def _ask_to_fix(pull: PullRequest) -> str:
    return (
        f"To read the log of a check, run `gh pr checks {number_of(pull.ref)}`, and then `gh run view RUN --log-failed`"
        ", where RUN is the number after /runs/ in the check's link.\n"
        f"These checks failed on {pull.url} at commit {pull.head}. Find out why, fix it, and push:"
    )


def _ask_to_restack(handoff: Handoff, pull: PullRequest) -> str:
    """Write the commands that move stacked work.

    A rebase would drop what a merge commit has changed, so such a branch gets a merge unless the old base's commits
    have to go. The target is changed before the push, as only a push makes GitHub run the checks for the new base.
    """
    stack = handoff.stack
    assert stack
    own, base = shlex.quote(handoff.brief.work_branch or pull.branch), shlex.quote(stack.footing.branch)
    rebases = stack.can_rebase or stack.is_released
    needs_new_target = pull.is_open and pull.base != stack.footing.branch
    commands = [
        "git fetch origin",
        f"git merge --no-edit origin/{own}",
        f"git rebase --onto origin/{base} {stack.built_on}" if rebases else f"git merge --no-edit origin/{base}",
        *([f"gh pr edit {number_of(pull.ref)} --base {base}"] if needs_new_target else []),
        f"git push --force-with-lease={own}:{pull.head} origin {own}" if rebases else f"git push origin {own}",
    ]
    lines = [
        "The work that yours is stacked on has been changed or merged. Move your own commits onto the base as it is",
        "now, and change nothing else. Run these on your branch. Resolve any conflicts, and run the tests before you",
        "push. If the push is refused because someone else has pushed, keep their commits too.",
        *(f"  {command}" for command in commands),
    ]
    if rebases and not stack.can_rebase:
        lines.append("That rebase drops merge commits and repeats what they brought in. Before you push, put back what")
        lines.append("you changed in them, and check that your branch differs from its base only by your own work.")
    if not pull.is_open:
        lines.append("GitHub closed your pull request when its base branch was deleted. Open a new one that closes the")
        lines.append(f"same task, with `gh pr create --base {base}`.")
    return "\n".join(lines)
