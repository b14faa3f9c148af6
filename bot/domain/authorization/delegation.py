"""Where an owner's decision lets the coordinator role add an authorizing label."""

from collections.abc import Set

from bot.domain.errors import Kind, Reason
from bot.domain.items import Actor, Item
from bot.domain.policy.model import HOLD_LABELS


def involved(item: Item, label: str) -> set[Actor | None]:
    """Return the people of whom `refusal` has to know whether they are approvers."""
    return {item.author, *(edit.actor for edit in item.edits), *_list_removers(item, label)}


def refusal(item: Item, label: str, approvers: Set[Actor | None], *, decision_stands: bool) -> Reason | None:
    """Say why the delegation does not cover adding this label to the item, or return None if it does."""
    faults = {
        "The decision was edited or deleted, or is not an approver's comment": not decision_stands,
        "It is not an open issue": item.is_pull or not item.is_open,
        "An approver did not write it": item.author not in approvers,
        "Someone who is not an approver has edited it": any(edit.actor not in approvers for edit in item.edits),
        "It has a hold label": any(map(item.label, HOLD_LABELS)),
        "It has the label already": item.label(label) is not None,
        "An approver has removed that label from it": not approvers.isdisjoint(_list_removers(item, label)),
    }
    fault = next((words for words, holds in faults.items() if holds), None)
    message = f"The delegation does not cover `{label}` on {item.ref}. {fault}."
    return Reason(Kind.FORBIDDEN, message, "Ask an approver to add the label.") if fault else None


def _list_removers(item: Item, label: str) -> list[Actor | None]:
    return [event.actor for event in item.label_events(label) if event.action == "unlabeled"]
