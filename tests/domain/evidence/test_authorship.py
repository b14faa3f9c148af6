"""Whose work a pull request is."""

from bot.domain.briefs.brief import EarlierWork
from bot.domain.evidence import authorship
from tests.support.facts import BOT, BUILDER, OUTSIDER, PULL, SENT_AT, TASK, brief, merged, policy, pull, sent, table

NO_LOGIN = sent(agent="reviewer")
CONTINUES = sent(of=brief(continues=EarlierWork(pull=PULL, url="", branch="work", head=pull().head)))


@table(
    "work, found, can_push, committed, is_agents",
    {
        "its login": (sent(), pull(), False, False, True),
        "another login, whatever it names": (
            sent(),
            pull(author=OUTSIDER, names_handoffs=[sent().id]),
            True,
            True,
            False,
        ),
        "one that it goes on with": (CONTINUES, pull(author=OUTSIDER), False, False, True),
        "a teammate's": (NO_LOGIN, pull(author=OUTSIDER), True, False, False),
        "naming the handoff": (NO_LOGIN, pull(author=OUTSIDER, names_handoffs=[NO_LOGIN.id]), True, False, True),
        "naming another": (NO_LOGIN, pull(author=OUTSIDER, names_handoffs=["0" * 16]), True, False, False),
        "committed in its checkout": (NO_LOGIN, pull(author=OUTSIDER), True, True, True),
        "a stranger's copy": (NO_LOGIN, pull(author=OUTSIDER, names_handoffs=[NO_LOGIN.id]), False, True, False),
        "another agent's": (NO_LOGIN, pull(author=BUILDER), True, True, False),
        "a deleted account's": (sent(), pull(author=None), True, True, False),
        "a bot's": (NO_LOGIN, pull(author=BOT), True, True, False),
        "known as its own": (sent(agent="reviewer", pulls=[pull()]), pull(author=OUTSIDER), False, False, True),
    },
)
def test_only_the_agents_own_pull_request_is_its_work(work, found, can_push, committed, is_agents):
    told = authorship.is_agents(work, found, policy(), can_push=lambda: can_push, committed=lambda: committed)
    assert told is is_agents


@table(
    "work, found, completes",
    {
        "opened since the send": (sent(), pull(), True),
        "the item itself, open": (sent(), pull(ref=TASK), False),
        "the item itself, merged since": (sent(), merged(ref=TASK), True),
        "a draft": (sent(), pull(is_draft=True), False),
        "closed unmerged": (sent(), pull(is_open=False), False),
        "older than the send": (sent(), pull(created_at=SENT_AT - 1), False),
        "older, and merged since": (sent(), merged(created_at=SENT_AT - 1), True),
        "sent back at this commit": (sent(reworked_heads=[pull().head]), pull(), False),
        "continued, with no new commit": (CONTINUES, pull(created_at=SENT_AT - 1), False),
        "continued, with a new commit": (CONTINUES, pull(created_at=SENT_AT - 1, head="b" * 40), True),
    },
)
def test_only_work_offered_since_the_brief_completes_it(work, found, completes):
    assert (authorship.is_offered(work, found) and authorship.is_finished(work, found)) is completes


def test_what_cannot_be_checked_is_told_only_where_the_login_is_unknown():
    actions, authorship_of_pull = authorship.unchecked(NO_LOGIN, policy(), [pull()])
    assert "allowed actions" in actions and PULL in authorship_of_pull and NO_LOGIN.id in authorship_of_pull
    assert authorship.unchecked(sent(), policy(), [pull()]) == []
