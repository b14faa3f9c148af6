"""Which pull requests are an item's, and which of their checks count."""

import pytest

from tests.support.sandbox_api import REPO


@pytest.fixture
def pull(github):
    return github.open_pull(REPO, "Flag", by="builder")


@pytest.mark.parametrize(
    ("later", "failed"),
    [
        ({}, []),
        ({"new_run": True}, []),
        ({"workflow": "Nightly"}, ["test"]),
        ({"event": "push"}, ["test"]),
        ({"app": "circleci"}, ["test"]),
    ],
)
def test_run_replaces_only_one_of_its_own_workflow_event_and_name(github, reads, pull, later, failed):
    github.set_check(pull, "test", "failed")
    github.set_check(pull, "test", "passed", **later)
    assert reads.pull(pull).checks_that("failed") == failed


def test_without_the_permission_to_see_workflows_no_suite_replaces_another(github, reads, pull):
    github.set_permission("actions", None)
    for name, new_run in (("rerun", False), ("started anew", True)):
        github.set_check(pull, name, "failed")
        github.set_check(pull, name, "passed", new_run=new_run)
    assert reads.pull(pull).checks_that("failed") == ["started anew"]


@pytest.mark.parametrize("ruleset", [False, True])
@pytest.mark.parametrize(("branch", "failed", "pending"), [("release/1.x", [], ["lint"]), ("main", ["docs"], [])])
def test_checks_that_the_base_branch_requires_decide(github, reads, ruleset, branch, failed, pending):
    pull = github.open_pull(REPO, "Flag", base="release/1.x")
    github.require_checks(REPO, "test", "lint", branch=branch, ruleset=ruleset)
    github.set_check(pull, "test", "passed")
    github.set_check(pull, "docs", "failed")
    found = reads.pull(pull)
    assert (found.deciding_checks("failed"), found.deciding_checks("pending")) == (failed, pending)


def test_plan_without_rulesets_still_has_its_protection_read(github, reads, pull):
    github.require_checks(REPO, "test")
    github.fail("GET", "/rules/branches/", 403, times=None)
    assert reads.pull(pull).required == ("test",)


@pytest.mark.parametrize(
    ("body", "base", "closes"),
    [
        ("Closes #1", "develop", True),
        ("See #1", "develop", False),
        ("`Closes #1` #1", "develop", False),
        ("See #1", "main", False),
    ],
)
def test_closing_words_count_on_any_branch_and_a_mention_does_not(github, reads, issue, body, base, closes):
    github.open_issue(REPO, "An issue is no pull request", "Closes #1")
    pull = github.open_pull(REPO, "Flag", body, base=base)
    assert [found.ref for found in reads.pulls_closing(issue)] == [pull] * closes
    assert reads.pull(pull).closes == (issue,) * closes


def test_closing_words_that_were_taken_out_count_no_more(github, reads, issue):
    github.edit(github.open_pull(REPO, "Flag", "Closes #1", base="develop"), body="Part of #1")
    assert reads.pulls_closing(issue) == []
