"""Which approval a draft rests on. The gate judges whether it holds."""

from bot.domain.authorization import labels
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.authorization.request import SendRequest
from bot.domain.handoffs.handoff import Approval, Handoff
from bot.domain.policy import actions


def find_claimed_approval(
    handoff: Handoff, authority: ItemSnapshot, label: str | None, request: SendRequest, now: float
) -> Approval | None:
    """Return the approval that a draft is said to rest on, if any.

    A confirmation that comes with the request is first, then the stored approval, then autonomy.
    """
    stored = handoff.approval
    if stored and (stored.item, stored.label) != (authority.item.ref, label):
        stored = None
    current = labels.judge_label(authority, label) if label else None
    if not isinstance(current, Approval):
        return stored
    if request.confirmed_target:
        confirmation = {
            "confirmed_target": request.confirmed_target,
            "confirmed_in_comment": request.confirmed_in_comment,
        }
        return current.covering("confirmation", now, confirmed_by=request.by, **confirmation)
    if stored and (stored.covered_by or handoff.is_label_made):
        return stored
    return current.covering("autonomy", now) if grants_autonomy(authority, current, handoff) else None


def grants_autonomy(snapshot: ItemSnapshot, approval: Approval, handoff: Handoff) -> bool:
    """Tell whether the label's rule lets a coordinator's draft go to its agent with no confirmation.

    The label must be on the task itself, and must not be a delegated one.
    """
    rule = snapshot.policy.rule(approval.label, snapshot.repo)
    on_task = snapshot.item.ref == handoff.task and not approval.delegated
    return bool(rule and rule.autonomy and on_task and handoff.source.by_coordinator and handoff.agent in rule.agents)


def best_label(snapshot: ItemSnapshot, handoff: Handoff) -> str | None:
    """Choose the authorizing label on the item that does most for an offer."""

    def shortcomings(label: str) -> tuple[bool, ...]:
        """Rank a label by whether it does not count, allows too little, and grants no autonomy."""
        found = labels.judge_label(snapshot, label)
        too_much = actions.beyond(handoff.brief.allowed_actions, snapshot.policy.labels[label].allowed_actions)
        autonomous = isinstance(found, Approval) and grants_autonomy(snapshot, found, handoff)
        return not isinstance(found, Approval), bool(too_much), not autonomous

    return min(snapshot.labels, key=shortcomings, default=None)
