"""For how long an edit of the status comment waits for the step that is likely to follow."""

from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.observations import Outlook
from bot.domain.posts.status import NEWS_SECONDS, seconds_to_await_news
from tests.support.facts import SENT_AT, asking, attempt, pull, sent, table

QUEUED, AT_WORK = "**Queued:** It waits.", "**In progress:** The agent has accepted the work."


def reported(**work):
    handoff = sent(State.COMPLETED)
    handoff.work = handoff.work.model_copy(update={"reported_at": SENT_AT} | work)
    return handoff


@table(
    ("handoff", "shown", "after", "seconds"),
    {
        "sent from a queue": (sent(), QUEUED, 5, NEWS_SECONDS - 5),
        "not accepted in time": (sent(), QUEUED, NEWS_SECONDS + 1, 0),
        "nudged since": (sent(attempts=[attempt(), attempt(at=SENT_AT + 9)]), QUEUED, 15, NEWS_SECONDS - 15),
        "sent with no comment yet": (sent(), "", 5, 0),
        "sent on a confirmation": (sent(), "**Drafted, not sent:** Confirm it.", 5, 0),
        "accepted": (sent(State.ACCEPTED), QUEUED, 5, 0),
        "it asks at once": (asking(sent(), "Which flag?"), QUEUED, 5, 0),
        "reported, and not read yet": (reported(), AT_WORK, 5, NEWS_SECONDS - 5),
        "reported, and read": (reported(outlook=Outlook(is_covered=True, is_final=True)), AT_WORK, 5, 0),
        "its pull request is known": (reported(pulls=[pull()]), AT_WORK, 5, 0),
    },
)
def test_an_edit_waits_only_briefly_and_never_while_the_owner_is_needed(handoff, shown, after, seconds):
    assert seconds_to_await_news(handoff, shown, SENT_AT + after) == seconds
