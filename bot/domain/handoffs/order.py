"""Whether something that a handoff depends on is done."""

from collections.abc import Mapping, Sequence
from itertools import islice

from bot.domain.errors import Reason, WaitKind
from bot.domain.handoffs import stack_choice
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State

_WITH_NO_HANDOFF = {
    "completed": None,
    "dropped": "which was closed without being done",
    "unreadable": "which does not exist or cannot be read",
}


def standing(handoffs: Sequence[Handoff], state: str | None) -> str | None:
    """Say how a dependency stands, or return None if it is done.

    `state` is its item's on GitHub, where that was read.
    """
    if any(handoff.state is State.VERIFIED for handoff in handoffs):
        return None
    if not handoffs:
        return _WITH_NO_HANDOFF.get(state or "", "which is open")
    newest = handoffs[-1]
    if unmerged := [pull.ref for pull in newest.work.pulls if pull.is_open and newest.live]:
        return f"whose pull request {unmerged[0]} is not merged"
    return "which is not verified yet" if newest.live else f"whose handoff is {newest.state}"


def waits_for(handoff: Handoff, pending: Mapping[str, str], cycle: Reason | None) -> Reason:
    """Return the reason of a handoff that waits for these dependencies, or for a cycle among them."""
    listed = "; ".join(f"{name}, {how}" for name, how in islice(pending.items(), 10))
    waive = f"To go ahead without waiting, use `/handoff waive {handoff.id}`."
    if cycle:
        return Reason(WaitKind.DEPENDENCY_PENDING, cycle.message, f"Take one of them out. {waive}")
    then = "It goes on once that is done."
    if stack_choice.NOT_GREEN in pending.values():
        then = "It is stacked on that pull request once there is one."
    elif stack_choice.UNRELATED in pending.values():
        then = "It can be stacked on only one line of work, so it waits until the others are merged."
    return Reason(WaitKind.DEPENDENCY_PENDING, f"It depends on {listed}.", f"{then} {waive}")
