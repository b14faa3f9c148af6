from dataclasses import replace
from typing import get_args

import pytest

from bot.domain.guard.rules import RULES, Facts, Grant, build_grant, explain_refusal, judge_act
from bot.domain.handoffs.lifecycle import State
from bot.domain.operations.guarding import Act, Action
from tests.support.facts import LABEL, REPO, REVIEW, brief, sent, table

BRANCH, HEAD = "handoff/1-fix", "a" * 40
OWN = f"refs/heads/{BRANCH}"
BARE = Grant(REPO, 1, (), (LABEL, "blocked"), branch=BRANCH, bases=("main",))
FULL = replace(BARE, allowed_actions=("comment", "label", "close", "merge"))
REVIEWER = replace(FULL, branch="", reviewed=2, reviewed_head=HEAD)
NOTHING, OWN_PULL, OTHER_PULL = Facts(), Facts(target_branch=BRANCH), Facts(target_branch="feature")


def act(action, number=None, repo=REPO, **fields):
    return Act(action, repo, number, **fields)


@table(
    "grant, asked, facts",
    {
        "a push to its branch": (BARE, act("push", ref=OWN), NOTHING),
        "LFS files": (BARE, act("upload"), NOTHING),
        "its pull request": (BARE, act("open_pull", ref=OWN, base="main"), NOTHING),
        "an edit of it": (BARE, act("edit_pull", 2), OWN_PULL),
        "marking it ready": (BARE, act("mark_pull", 2), OWN_PULL),
        "a comment on its item": (FULL, act("comment", 1), NOTHING),
        "a comment on its pull request": (FULL, act("comment", 2), OWN_PULL),
        "a reviewer's comment": (REVIEWER, act("comment", 2), OTHER_PULL),
        "an ordinary label": (FULL, act("add_labels", 1, labels=("bug", "not approved")), NOTHING),
        "closing its item": (FULL, act("close", 1), NOTHING),
        "merging what it reviewed": (REVIEWER, act("merge", 2, commit=HEAD), NOTHING),
    },
)
def test_what_passes(grant, asked, facts):
    assert judge_act(grant, asked, facts) == ""
    assert judge_act(replace(grant, obstacle="it is cancelled"), asked, facts) == "it is cancelled"
    assert judge_act(grant, replace(asked, repo="acme/other"), facts) == f"it is not about {REPO}"


@table(
    "grant, asked, facts, words",
    {
        "a push to main": (FULL, act("push", ref="refs/heads/main"), NOTHING, "`main` is not your branch"),
        "a branch below its own": (FULL, act("push", ref=f"{OWN}/x"), NOTHING, "not your branch"),
        "a tag of its branch's name": (FULL, act("push", ref=f"refs/tags/{BRANCH}"), NOTHING, "not your branch"),
        "a reviewer's push": (REVIEWER, act("push", ref="refs/heads/"), NOTHING, "no branch of your own"),
        "a reviewer's LFS files": (REVIEWER, act("upload"), NOTHING, "no branch of your own"),
        "a pull request from a fork": (
            FULL,
            act("open_pull", ref=f"refs/heads/x:{BRANCH}"),
            NOTHING,
            "not your branch",
        ),
        "another base": (FULL, act("open_pull", ref=OWN, base="release"), NOTHING, "must go to `main`"),
        "a new base": (FULL, act("edit_pull", 2, base="release"), OWN_PULL, "must go to `main`"),
        "a second pull request": (FULL, act("open_pull", ref=OWN), Facts(open_pull=2), "#2 is open already"),
        "an edit of another": (FULL, act("edit_pull", 3), OTHER_PULL, "#3 is not your own pull request"),
        "an edit of its issue": (FULL, act("edit_pull", 1), NOTHING, "#1 is not your own"),
        "a reviewer's edit of an issue": (REVIEWER, act("edit_pull", 1), NOTHING, "#1 is not your own"),
        "a comment with no leave": (BARE, act("comment", 1), NOTHING, "does not allow `comment`"),
        "a comment elsewhere": (FULL, act("comment", 3), NOTHING, "#3 is not your item"),
        "a comment on the repository": (FULL, act("comment"), NOTHING, "its target is not your item"),
        "a label with no leave": (BARE, act("add_labels", 1, labels=("bug",)), NOTHING, "does not allow `label`"),
        "lifting a hold": (FULL, act("remove_labels", 1, labels=("blocked",)), NOTHING, "only an approver"),
        "a close with no leave": (BARE, act("close", 1), NOTHING, "does not allow `close`"),
        "closing its pull request": (FULL, act("close", 2), OWN_PULL, "#2 is not your item"),
        "merging its own": (FULL, act("merge", 2), OWN_PULL, "#2 is not your reviewed pull request"),
        "a merge with no leave": (replace(REVIEWER, allowed_actions=()), act("merge", 2), NOTHING, "allow `merge`"),
        "merging a later commit": (REVIEWER, act("merge", 2, commit="b" * 40), NOTHING, "sent to review commit"),
    },
)
def test_what_is_refused(grant, asked, facts, words):
    assert words in judge_act(grant, asked, facts)


@pytest.mark.parametrize("spelling", ["approved", "APPROVED", " approved\n", "appróved", "ａpproved", "app\u200broved"])
def test_no_spelling_of_an_authorizing_label_passes(spelling):
    assert "only an approver" in judge_act(FULL, act("add_labels", 2, labels=("bug", spelling)), OWN_PULL)


def test_every_action_has_a_rule():
    assert set(RULES) == set(get_args(Action))


@table(
    "grant, ending",
    {
        "a worker": (BARE, f"what is public, push to `{BRANCH}`, and open and edit one pull request from it."),
        "a reviewer": (replace(REVIEWER, allowed_actions=("merge",)), "what is public, and merge #2."),
        "after a cancel": (replace(FULL, obstacle="it is cancelled"), "so stop and change nothing on GitHub."),
    },
)
def test_a_refusal_is_one_sentence_that_says_what_is_allowed(grant, ending):
    sentence = explain_refusal(grant, "of this")
    assert sentence.endswith(ending) and ". " not in sentence and "\n" not in sentence


@table(
    "of, is_fork, branch",
    {
        "an issue's": (brief(branch=BRANCH, base="main"), False, BRANCH),
        "a pull request's": (brief(branch="feature"), False, "feature"),
        "a pull request from the default branch": (brief(branch="main"), False, ""),
        "a fork's, whatever its name": (brief(branch="release"), True, ""),
        "a review's": (brief(review=REVIEW), False, ""),
    },
)
def test_which_branch_is_its_own(of, is_fork, branch):
    assert build_grant(sent(of=of), [LABEL], "main", is_fork=is_fork).branch == branch


@pytest.mark.parametrize("state", State)
def test_only_a_handoff_that_is_with_its_agent_may_write(state):
    may_write = not build_grant(sent(state), [LABEL], "main", is_fork=False).obstacle
    assert may_write == (state in (State.SENT, State.UNCERTAIN, State.ACCEPTED, State.COMPLETED))
