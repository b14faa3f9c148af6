"""Every write, against the local GitHub."""

import pytest

from bot.github.errors import GitHubError
from tests.support.sandbox_api import REPO


def failure(write, *arguments):
    with pytest.raises(GitHubError) as caught:
        write(*arguments)
    return caught.value


def test_hold_is_added_and_removed_and_both_can_be_repeated(github, writes, issue):
    github.create_label(REPO, "Blocked")
    for _ in range(2):
        writes.add_label(issue, "blocked")
        assert github.labels(issue) == ["Blocked"]
    for _ in range(2):
        writes.remove_label(issue, "blocked")
        assert github.labels(issue) == []


def test_404_on_removal_is_judged_by_the_item_not_by_its_wording(github, writes, issue):
    github.fail("DELETE", "/labels/", 404, times=None)
    writes.remove_label(issue, "blocked")
    github.label(issue, "blocked")
    assert failure(writes.remove_label, issue, "blocked").status == 404
    assert failure(writes.remove_label, f"{REPO}#99", "blocked").kind == "command_failed"


def test_comment_is_made_and_edited_as_the_app(github, reads, writes, issue):
    made = writes.create_comment(issue, "Grüße 👋")
    assert (made.item, made.author.login, made.body) == (issue, github.bot_login, "Grüße 👋")
    assert writes.edit_comment(REPO, made.id, "Second").id == made.id
    assert reads.comment(REPO, made.id).body == "Second"
    assert [comment.id for comment in reads.comments(issue)] == [made.id]


@pytest.mark.parametrize("author", ["octo-owner", "other[bot]"])
def test_comment_by_anyone_else_is_never_edited(github, writes, issue, author):
    comment = github.comment(issue, "Mine", by=author)
    assert failure(writes.edit_comment, REPO, comment.id, "Theirs").kind == "forbidden"
    assert github.writes == []


def test_edit_of_a_deleted_comment_is_a_404(github, writes, issue):
    made = writes.create_comment(issue, "First")
    github.delete_comment(made.id)
    error = failure(writes.edit_comment, REPO, made.id, "Second")
    assert (error.status, error.maybe_written) == (404, False)


def test_issue_is_opened_with_its_labels(github, writes):
    made = writes.create_issue(REPO, "Title", "Body", ["enhancement"])
    assert (made.url, made.body, github.labels(made.ref)) == (github.url_of(made.ref), "Body", ["enhancement"])


@pytest.mark.parametrize("status", [500, 502, 504, 0])
def test_failure_after_storing_is_unknown_and_not_repeated(github, writes, issue, status):
    github.fail("POST", "/comments", status, after_storing=True)
    error = failure(writes.create_comment, issue, "Once")
    assert (error.kind, error.maybe_written) == ("command_failed", True)
    assert len(github.writes) == len(github.comments(issue)) == 1


def test_failure_to_get_a_token_wrote_nothing(github, writes, issue):
    github.fail("POST", "/access_tokens", 502, times=None)
    error = failure(writes.create_comment, issue, "Once")
    assert (error.kind, error.maybe_written, github.writes) == ("command_failed", False, [])


def test_refusal_carries_githubs_reason(writes, issue):
    error = failure(writes.create_comment, issue, "x" * 300_000)
    assert (error.status, error.maybe_written) == (422, False)
    assert "too long" in str(error)


def test_write_does_not_follow_a_rename(github, writes, issue):
    renamed = github.rename_repo(REPO, "service")
    error = failure(writes.create_comment, issue, "Hello")
    assert "renamed" in error.reason.next_step
    assert (error.maybe_written, github.comments(f"{renamed}#1")) == (False, [])


@pytest.mark.parametrize("secondary", [False, True])
def test_rate_limit_says_how_long_and_stops_further_requests(github, reads, writes, issue, secondary):
    reads.labels(REPO)
    github.rate_limit(90, secondary=secondary)
    error = failure(writes.create_comment, issue, "Hello")
    assert (error.maybe_written, error.retry_after) == (False, pytest.approx(90, abs=5))
    github.requests.clear()
    assert failure(reads.labels, REPO).retry_after
    assert github.requests == []
