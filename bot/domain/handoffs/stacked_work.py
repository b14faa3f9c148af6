"""What stacked work waits for, and when its agent has to move it to another base."""

from typing import TYPE_CHECKING

from bot.domain.errors import Reason, WaitKind
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.stack import Stack

if TYPE_CHECKING:
    from bot.domain.handoffs.handoff import Handoff

MOST_RESTACKS = 20


def is_merged(handoff: "Handoff") -> bool:
    """Tell whether its pull request is merged, into whatever branch."""
    return any(pull.merged_at for pull in handoff.work.pulls) and not any(pull.is_open for pull in handoff.work.pulls)


def trouble(handoff: "Handoff") -> Reason | None:
    """Say what has happened to its base, if only an owner can say how it goes on."""
    stack = handoff.stack
    if not stack or not stack.is_in_trouble:
        return None
    footing, cancel = stack.footing, f"`/handoff cancel {handoff.id}`"
    if is_merged(handoff):
        message = f"Its pull request was merged into a branch that does not take its work to `{footing.trunk}`."
        verify = f"`/handoff verify {handoff.id} all override`"
        next_step = f"Use {cancel} and `/handoff retry {handoff.id}`; or merge that branch yourself, and use {verify}."
        return Reason(WaitKind.BASE_LOST, message, next_step)
    task, go_on = (footing.base or stack.below[-1]).task, f"`/handoff reply {handoff.id} continue`"
    if footing.state == "rewritten":
        message = f"It is stacked on {task}, whose branch was rewritten while its agent worked. Its commits are kept."
        next_step = f"To have them moved onto that branch as it is now, use {go_on}; to give up, {cancel}."
    else:
        message = (
            f"It is stacked on {task}, whose work has ended without reaching `{footing.trunk}`. Its commits are kept."
        )
        next_step = f"Retry {task}, and this follows by itself. To go on without that work, use {go_on}; or {cancel}."
    return Reason(WaitKind.BASE_LOST, message, next_step)


def awaits_release(handoff: "Handoff") -> bool:
    """Tell whether its status asks an owner to let it go on from a base that is lost or rewritten."""
    return handoff.waits_on(WaitKind.BASE_LOST) and not is_merged(handoff)


def obstacle(handoff: "Handoff") -> Reason | None:
    """Give what completed work waits for on account of its stack."""
    stack = handoff.stack
    if not stack or stack.is_in_trouble:
        return trouble(handoff)
    footing = stack.footing
    if is_merged(handoff) and footing.base:
        message = (
            f"It is merged into the branch of {footing.base.pull}, and is verified once it is in `{footing.trunk}`."
        )
        return Reason(WaitKind.NEEDS_MERGE, message, f"Merge {', then '.join(footing.unmerged)}.")
    if _is_out_of_date(handoff, stack):
        message = (
            f"Its base has changed, so its commits and its pull request belong on `{footing.branch}` as it is now."
        )
        next_step = f"Move them yourself, or send it back with `/handoff revise {handoff.id} TEXT`."
        return Reason(WaitKind.BASE_CHANGED, message, next_step)
    return None


def _is_out_of_date(handoff: "Handoff", stack: Stack) -> bool:
    has_pull = bool(handoff.work.pulls) and not is_merged(handoff)
    return has_pull and stack.footing.state == "firm" and not stack.is_followed


def was_told(handoff: "Handoff", key: str) -> bool:
    """Tell whether its agent has been told, or is about to be, to move its work to this footing."""
    return any(each.onto == key and not each.was_needless for each in handoff.messages.follow_ups)


def may_restack(handoff: "Handoff") -> bool:
    """Tell whether the rule's `stack` lets Coordinator tell its agent to move its work, once for each change."""
    stack, outlook = handoff.stack, handoff.work.outlook
    if not stack or handoff.state is not State.COMPLETED or not _is_out_of_date(handoff, stack):
        return False
    is_covered = handoff.terms.stack and outlook is not None and outlook.is_covered
    has_tries = handoff.messages.count("restack") < MOST_RESTACKS
    return is_covered and has_tries and not was_told(handoff, stack.footing.key)


def is_being_restacked(handoff: "Handoff") -> bool:
    """Tell whether its work is only on its way to another base, with nothing in the way and nothing to tell."""
    if not handoff.stack or handoff.stack.is_released or not handoff.live or handoff.needs_owner:
        return False
    last = handoff.follow_up or handoff.last_follow_up
    is_under_way = may_restack(handoff) or (last is not None and last.kind == "restack")
    return is_under_way and (handoff.reason is None or handoff.waits_on(WaitKind.BASE_CHANGED, WaitKind.AGENT_BUSY))


def landing_fault(handoff: "Handoff") -> str | None:
    """Say why merged work is not in its trunk, which it must be before it is verified."""
    stack = handoff.stack
    if not stack or not is_merged(handoff) or (not stack.footing.base and stack.footing.state == "firm"):
        return None
    return f"the work is not known to be in `{stack.footing.trunk}`"


def describe_order(handoff: "Handoff", own_pull: str) -> str:
    """Say in which order to merge its stack. The words stay the same while that is done, so they cost no edit."""
    if not handoff.stack:
        return ""
    footing = handoff.stack.footing
    if footing.base and footing.is_cut_off:
        return f"It is stacked on {footing.base.pull}, which has lost its own base. Settle that before you merge it."
    if not (before := [*footing.landed, *footing.unmerged]):
        return ""
    return (
        f"It is stacked, so merge in this order: {', '.join([*before, own_pull])}. Before each merge, wait "
        f"until that pull request goes to `{footing.trunk}` and is green, which its agent sees to."
    )
