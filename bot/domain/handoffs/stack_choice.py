"""Whether a brief that waits for its dependencies can be stacked on one of them instead."""

from collections.abc import Mapping
from typing import NamedTuple

from bot.domain.handoffs import completed_work, stacked_work
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.stack import Base, Footing, Stack
from bot.domain.items import PullRequest
from bot.domain.refs import repo_of

NOT_GREEN = "which has no green pull request yet"
UNRELATED = "which is not merged"


class Plan(NamedTuple):
    """How a brief starts."""

    stack: Stack | None
    pending: Mapping[str, str]  # the dependencies that it still waits for, each with how it stands


def can_be_stacked(handoff: Handoff) -> bool:
    """Tell whether it is work on a branch of its own, which ends in a pull request."""
    return bool(handoff.brief.branch and handoff.brief.base) and not handoff.is_part and not handoff.is_loop


def base_of(handoff: Handoff, pull: PullRequest) -> Base:
    """Describe a handoff's pull request as something to build on."""
    restacks = handoff.messages.count("restack")
    return Base(
        handoff_id=handoff.id, task=handoff.task, pull=pull.ref, branch=pull.branch, head=pull.head, restacks=restacks
    )


def footing_on(handoff: Handoff, pull: PullRequest) -> Footing:
    """Give the footing of work that builds on this handoff's open pull request."""
    own = handoff.stack.footing if handoff.stack else Footing(trunk=pull.base)
    is_cut_off = own.is_cut_off or (handoff.stack is not None and handoff.stack.is_in_trouble)
    beneath = () if is_cut_off else tuple(own.unmerged)
    return Footing(
        trunk=own.trunk, base=base_of(handoff, pull), beneath=beneath, landed=own.landed, is_cut_off=is_cut_off
    )


def green_pull(handoff: Handoff) -> PullRequest | None:
    """Give the pull request on which other work may build now.

    It must be from the branch that its approved brief names, so that no word of an agent's gets into another's brief.
    """
    pulls = completed_work.open_pulls(handoff)
    if len(pulls) != 1 or not completed_work.is_green(handoff):
        return None
    [pull] = pulls
    is_on_its_branch = pull.branch == handoff.brief.work_branch and not pull.is_from_fork
    goes_to_its_base = handoff.stack is not None or pull.base == handoff.brief.base
    return pull if is_on_its_branch and goes_to_its_base and repo_of(pull.ref) == repo_of(handoff.task) else None


def has_landed(handoff: Handoff) -> bool:
    """Tell whether its work is merged into its trunk, and lacks nothing but someone's word to be verified."""
    is_merged = handoff.live and stacked_work.is_merged(handoff)
    return is_merged and not handoff.work.missing and not completed_work.violation(handoff)


def _may_become_base(other: Handoff, handoff: Handoff) -> bool:
    is_unfit = stacked_work.is_merged(other) or (completed_work.is_green(other) and not green_pull(other))
    return other.live and repo_of(other.task) == repo_of(handoff.task) and can_be_stacked(other) and not is_unfit


def choose_plan(handoff: Handoff, pending: Mapping[str, str], newest: Mapping[str, Handoff], dependencies: int) -> Plan:
    """Stack a brief on the one dependency that has all its other unmerged ones beneath it, if that is green.

    `newest` has the newest handoff of each pending dependency that has one, and `dependencies` counts all of them.
    """
    unmerged = {name: how for name, how in pending.items() if not (name in newest and has_landed(newest[name]))}
    at_work = {name: other for name, other in newest.items() if name in unmerged and _may_become_base(other, handoff)}
    tasks = {other.task for other in at_work.values()}
    for top in at_work.values() if len(at_work) == len(unmerged) else ():
        below = top.stack.below if top.stack and top.stack.footing.base else ()
        if (pull := green_pull(top)) and tasks <= {top.task, *(base.task for base in below)}:
            footing = footing_on(top, pull)
            stack = Stack(below=(*below, base_of(top, pull)), first=footing, footing=footing, built_on=pull.head)
            stack.has_other_dependencies = dependencies > len(unmerged)
            return Plan(stack, {})
    # The words change as seldom as they can, since each change is an edit of the status comment.
    return Plan(None, unmerged | dict.fromkeys(at_work, NOT_GREEN if len(unmerged) == 1 else UNRELATED))


def carry_over(planned: Stack | None, earlier: Stack | None) -> Stack | None:
    """Give the stack of a brief whose branch was begun already, by an earlier attempt or an earlier start.

    That branch holds the commits of the base that it had then, so it has to be moved unless the base is the same.
    """
    if not earlier or (earlier.is_settled and not earlier.footing.base and not planned):
        return planned
    trunk = Footing(trunk=earlier.footing.trunk)
    stack = planned or Stack(below=earlier.below, first=trunk, footing=trunk, built_on="")
    return stack.model_copy(update={"built_on": earlier.built_on, "is_followed": earlier.built_on == stack.built_on})
