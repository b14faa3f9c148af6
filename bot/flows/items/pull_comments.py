"""Approvers' plain comments on an agent's pull request, which go to the agent only with `revise`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.briefs.approver_comments import discussion_before
from bot.domain.evidence import authorship
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Comment, PullRequest
from bot.domain.posts.commands import parse_commands
from bot.domain.refs import repo_of
from bot.domain.roles import Written
from bot.flows.items import written
from bot.flows.policy import logins
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service


class PullComment(NamedTuple):
    """A comment as it is passed on."""

    key: str  # under which its task's record notes that it has been
    text: str  # cleaned
    source: Written


def may_be_carried(service: Service, handoff: Handoff, comment: Comment) -> bool:
    """Tell whether an approver of the handoff wrote this on its pull request since that was ready."""
    author, since = comment.author, handoff.work.ready_at
    if not author or author.is_bot or not handoff.approval or since is None or comment.at < int(since):
        return False
    if logins.is_an_agents(service, author.login) and authorship.was_mid_turn(handoff, comment.at):
        return False
    basis = Approvers(service, repo_of(handoff.task)).basis(handoff.approval.label, author)
    return basis is not None and comment.at >= int(basis.since)


def read_unsent(
    service: Service, task: ItemSnapshot, handoff: Handoff, pulls: Sequence[PullRequest], login: str | None
) -> list[PullComment]:
    """Read the comments that have not been passed on yet: this login's, or with none those of every approver.

    As in a brief, a command is left out, and so is a comment that is hidden or that someone else has edited.
    """
    found = []
    for item in (service.reads.item(pull.ref) for pull in pulls if pull.is_open):
        histories = service.reads.comment_histories(item)
        for comment in item.comments:
            key = f"carried:{comment.id}"
            if key in task.record.handled or not comment.author or login not in (None, comment.author.login):
                continue
            said = discussion_before(
                math.inf,
                [comment],
                histories,
                by_approver=lambda each: may_be_carried(service, handoff, each),
                is_command=lambda words: bool(parse_commands(words)),
            )
            found += [PullComment(key, each.text, written.of_comment(comment)) for each in said.quoted]
    return found
