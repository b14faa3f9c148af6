"""What a pull request's timeline tells: who queued it, why it left the queue, and whether it lost its base branch."""

from collections.abc import Sequence
from typing import Literal

from bot.domain.items import Merging
from bot.domain.values import Value
from bot.github.answers import Time, source
from bot.github.queries import Who

QUEUE_BOT = "github-merge-queue[bot]"
# As REST names them.
MERGING_EVENTS = (
    *("added_to_merge_queue", "removed_from_merge_queue"),
    *("auto_merge_enabled", "auto_squash_enabled", "auto_rebase_enabled", "auto_merge_disabled"),
)
_CLOSING_SECONDS = 60  # within which GitHub closes the pull requests into a branch that was deleted


class PullEvent(Value):
    """One of the events that the query for a pull request asks for."""

    kind: str = source("__typename")
    at: Time = source("createdAt")
    actor: Who = None
    reason: str | None = None
    reasonCode: str | None = None


def find_merging(events: Sequence[PullEvent], *, is_merged: bool) -> Merging | None:
    """Give how it last stood in a merge queue or under auto-merge, if it ever did.

    A queue also "removes" a pull request that it merges, and auto-merge hands one over to the queue. Neither ends
    what the person who queued it has asked for.
    """
    merging = None
    for event in events:
        how: Literal["queue", "auto"] = "queue" if "Queue" in event.kind else "auto"
        is_by_person = event.actor is not None and not event.actor.is_bot
        if event.kind == "AddedToMergeQueueEvent" or event.kind.endswith("EnabledEvent"):
            is_handed_over = not is_by_person and merging and (merging.how, merging.step) == ("auto", "queued")
            by = merging.by if merging and is_handed_over and how == "queue" else event.actor
            merging = Merging(how=how, step="queued", at=event.at, by=by)
        elif event.kind in ("RemovedFromMergeQueueEvent", "AutoMergeDisabledEvent"):
            cause = (event.reasonCode or event.reason or "").lower()
            if merging and (merging.how != how or cause == "merged" or (is_merged and not is_by_person)):
                merging = merging.model_copy(update={"at": event.at})
            elif cause.startswith("manual") or (is_by_person and not cause):
                merging = Merging(how=how, step="withdrawn", at=event.at)
            else:
                merging = Merging(how=how, step="dropped", at=event.at, reason=event.reason or "")
    return merging


def find_ready_time(events: Sequence[PullEvent], created_at: float) -> float:
    """Give the time at which it was opened, or was last marked as ready for review."""
    return max([created_at, *(event.at for event in events if event.kind == "ReadyForReviewEvent")])


def was_closed_with_its_base(events: Sequence[PullEvent], closed_at: float) -> bool:
    """Tell whether it was the deletion of its base branch that closed it."""
    deletions = (event.at for event in events if event.kind == "BaseRefDeletedEvent")
    return any(abs(closed_at - at) <= _CLOSING_SECONDS for at in deletions)
