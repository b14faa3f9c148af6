"""Where the coordinator role may add an authorizing label."""

from bot.domain.authorization import delegation
from bot.domain.errors import Kind
from tests.support.facts import BOT, LABEL, OUTSIDER, OWNER, edit, event, item, says, table


def issue(**fields):
    return item(**{"labels": [], "events": []} | fields)


@table(
    "read, words",
    {
        "an approver's open issue": (issue(), None),
        "edited by an approver": (issue(edits=[edit(1)]), None),
        "an outsider removed the label": (issue(events=[event("unlabeled", OUTSIDER)]), None),
        "closed": (issue(is_open=False), "not an open issue"),
        "a pull request": (issue(is_pull=True), "not an open issue"),
        "an outsider's": (issue(author=OUTSIDER), "An approver did not write it"),
        "a deleted account's": (issue(author=None), "An approver did not write it"),
        "edited by an outsider": (issue(edits=[edit(1, OUTSIDER)]), "has edited it"),
        "held": (issue(labels=["Blocked"]), "a hold label"),
        "labelled already": (issue(labels=[LABEL]), "the label already"),
        "an approver removed the label": (issue(events=[event("unlabeled")]), "An approver has removed"),
    },
)
def test_it_covers_only_an_approvers_open_issue_with_no_hold(read, words):
    says(delegation.refusal(read, LABEL, {OWNER}, decision_stands=True), words and Kind.FORBIDDEN, words)


def test_it_ends_with_its_decision():
    says(delegation.refusal(issue(), LABEL, {OWNER}, decision_stands=False), Kind.FORBIDDEN, "decision was edited")


def test_the_author_the_editors_and_those_who_removed_the_label_are_looked_up():
    read = issue(edits=[edit(1, OUTSIDER)], events=[event(by=None), event("unlabeled", BOT, 1)])
    assert delegation.involved(read, LABEL) == {OWNER, OUTSIDER, BOT}
