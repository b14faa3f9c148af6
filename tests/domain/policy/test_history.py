"""An edit that still allows an approval keeps the time since which it has counted."""

import math

from bot.domain.policy.history import History
from tests.support.facts import LABEL, REPO, policy, table

ELSEWHERE = {"repos": ["acme/site"]}


@table(
    "edits, since",
    {
        "the repository is named by a wider pattern": ([{"repos": ["acme/*"]}], 0),
        "and then by its name again": ([{"repos": ["acme/*"]}, {}], 0),
        "the rule is narrowed to it": ([{"rule": {"repos": [REPO]}}], 0),
        "the rule gets autonomy": ([{"rule": {"autonomy": True}}], 0),
        "the rule gets another agent": ([{"rule": {"agents": ["reviewer"]}}], 0),
        "it was left out for a while": ([ELSEWHERE, {"repos": ["acme/*"]}], 2),
        "the rule left it out for a while": ([{"rule": ELSEWHERE}, {}], 2),
        "the rule had no agent for a while": ([{"rule": {"agents": []}}, {}], 2),
        "it is left out now": ([ELSEWHERE], math.inf),
    },
)
def test_a_label_counts_since_the_last_time_that_it_did_not(edits, since):
    history = History({})
    for time, edit in enumerate([{}, *edits]):
        history = history.with_policy(policy(**edit), time)
    assert history.label_since(LABEL, [REPO], has_agents=True) == since
