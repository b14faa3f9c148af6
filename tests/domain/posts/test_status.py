"""For how long an edit of the status comment waits for the step that is likely to follow."""

from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.observations import Outlook
from bot.domain.handoffs.work import Evidence
from bot.domain.posts.status import NEWS_SECONDS, NOTHING, is_still_at_work, seconds_to_await_news
from tests.support.facts import SENT_AT, asking, attempt, pull, sent, table

QUEUED = "**Queued:** It waits."
SENT = f"**Sent:** The agent has the brief.\n\n**Next:** {NOTHING}"
AT_WORK = f"**In progress:** The agent has accepted the work.\n\n**Next:** {NOTHING}"


def reported(**work):
    handoff = sent(State.COMPLETED)
    handoff.work = handoff.work.model_copy(update={"reported_at": SENT_AT} | work)
    return handoff


def found(turn=None, **work):
    """Completed by a pull request that was found on GitHub, by default during its agent's turn."""
    handoff = reported(**{"evidence": Evidence(), "pulls": [pull([("tests", "pending")])]} | work)
    handoff.messages.attempts = [attempt(**{"turn_observed": True} | (turn or {}))]
    return handoff


@table(
    ("handoff", "shown", "after", "seconds"),
    {
        "sent from a queue": (sent(), QUEUED, 5, NEWS_SECONDS - 5),
        "not accepted in time": (sent(), QUEUED, NEWS_SECONDS + 1, 0),
        "nudged since": (
            sent(attempts=[attempt(), attempt(audit_id="a2", at=SENT_AT + 9)]),
            QUEUED,
            15,
            NEWS_SECONDS - 15,
        ),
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


@table(
    ("handoff", "shown", "holds"),
    {
        "accepted": (found(), AT_WORK, True),
        "never accepted": (found(), SENT, True),
        "the status is of an earlier step": (found(), QUEUED, False),
        "the status still shows a question": (found(), "**In progress:** The agent has a question.", False),
        "it has reported": (found(evidence=Evidence(reported=True)), AT_WORK, False),
        "its turn has ended": (found({"turn_ended_at": SENT_AT + 60}), AT_WORK, False),
        "the end of its turn cannot be seen": (found({"turn_observed": False}), AT_WORK, False),
        "it asks": (asking(found(), "Which flag?"), AT_WORK, False),
        "there is a remark": (found(remarks=["The item was edited."]), AT_WORK, False),
    },
)
def test_a_pull_request_is_no_news_while_its_agent_works_on(handoff, shown, holds):
    assert is_still_at_work(handoff, shown) is holds
