"""Who queued a pull request, and whether it has dropped out, from the events of its timeline."""

import pytest

from bot.github.pull_events import PullEvent, find_merging

ADDED, REMOVED = "AddedToMergeQueueEvent", "RemovedFromMergeQueueEvent"
AUTO, NO_AUTO = "AutoSquashEnabledEvent", "AutoMergeDisabledEvent"


def event(kind, login, reason=None):
    actor = {"__typename": "Bot" if login == "queue" else "User", "login": login, "databaseId": 1}
    return PullEvent.model_validate(
        {"__typename": kind, "createdAt": "2026-03-01T00:00:00Z", "actor": actor, "reason": reason}
    )


@pytest.mark.parametrize(
    ("events", "is_merged", "step", "by"),
    [
        ([(ADDED, "owner")], False, "queued", "owner"),
        ([(ADDED, "owner"), (REMOVED, "queue", "merged")], False, "queued", "owner"),
        ([(ADDED, "owner"), (REMOVED, "queue")], True, "queued", "owner"),
        ([(ADDED, "owner"), (REMOVED, "queue")], False, "dropped", None),
        ([(ADDED, "owner"), (REMOVED, "owner", "manual")], False, "withdrawn", None),
        ([(ADDED, "owner"), (REMOVED, "queue", "failed_checks"), (ADDED, "other")], True, "queued", "other"),
        ([(ADDED, "owner"), (REMOVED, "queue", "failed_checks"), (ADDED, "queue")], False, "queued", "queue[bot]"),
        ([(AUTO, "owner"), (ADDED, "queue"), (NO_AUTO, "queue")], False, "queued", "owner"),
        ([(AUTO, "owner"), (NO_AUTO, "owner", "Manually disabled by user")], False, "withdrawn", None),
        ([(AUTO, "owner"), (NO_AUTO, "other", "Base branch was changed")], False, "dropped", None),
    ],
)
def test_the_last_event_that_matters_decides(events, is_merged, step, by):
    merging = find_merging([event(*each) for each in events], is_merged=is_merged)
    assert (merging.step, merging.by and merging.by.login) == (step, by)
