"""What approvers wrote on an item before its label, which belongs to the brief."""

from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.briefs.approver_comments import Discussion, discussion_before
from bot.domain.handoffs.handoff import Approval
from bot.domain.posts.commands import parse_commands
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service


def before_label(service: Service, snapshot: ItemSnapshot, approval: Approval) -> Discussion:
    """Gather the comments that approvers wrote on an item before its label was added."""
    others = [each for each in snapshot.item.comments if not snapshot.is_own(each.author)]
    if not any(each.at <= approval.labeled_at for each in others):
        return Discussion()
    approvers = Approvers(service, snapshot.repo)
    return discussion_before(
        approval.labeled_at,
        others,
        service.reads.comment_histories(snapshot.item),
        by_approver=lambda comment: approvers.basis(approval.label, comment.author) is not None,
        is_command=lambda words: bool(parse_commands(words)),
    )
