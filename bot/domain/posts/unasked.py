"""Labels by which no person has asked Coordinator for anything, and which therefore get no comment."""

import math

from bot.domain.authorization.labels import ItemSnapshot


def is_unasked(snapshot: ItemSnapshot, label: str, counts_since: float) -> bool:
    """Tell whether no person has asked for anything with this label.

    That is so of a bot's label, and of one from before the first run, the last restore, or the policy's rule for it.
    """
    item = snapshot.item
    # A label that was renamed has its event under the old name.
    added = [event for event in item.label_events(label) or item.events if event.action == "labeled"]
    if not added:
        return item.author is not None and item.author.is_bot
    event = added[-1]
    is_delegated = snapshot.is_own(event.actor) and label in snapshot.record.delegated
    return event.at < math.floor(counts_since) or bool(event.actor and event.actor.is_bot and not is_delegated)
