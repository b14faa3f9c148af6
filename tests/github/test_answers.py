"""Replies that GitHub's schemas allow, though the local GitHub does not give them."""

import json

import httpx
import pytest

from bot.github.answers import CommentRow, Issue, parse
from bot.github.connection import Connection
from bot.github.errors import GitHubError
from bot.github.reads import Reads
from tests.support import extras
from tests.support.sandbox_api import REPO


@pytest.fixture
def altered(github):
    """Reads for which `change` has altered each JSON object of each reply in place."""
    made = []

    def reads(change):
        def relay(request):
            with httpx.HTTPTransport(verify=False) as transport:
                reply = transport.handle_request(request)
                data = json.loads(reply.read(), object_hook=lambda row: change(row) or row)
            return httpx.Response(reply.status_code, json=data)

        made.append(Connection(github.app_id, github.private_key, github.url, transport=httpx.MockTransport(relay)))
        return Reads(made[-1])

    yield reads
    for each in made:
        each.close()


def test_optional_fields_may_be_absent(github, reads, altered, issue):
    def strip(row):
        for name in ("performed_via_github_app", "commit_id", "role_name", "suspended_at", "app", "node_id"):
            row.pop(name, None)

    github.label(issue, "approved")
    github.comment(issue, "Hello")
    github.set_check(github.open_pull(REPO, "Flag", "Fixes #1"), "test", "passed")
    reads.pulls_closing(issue)  # which has GitHub try the merge
    sparse = altered(strip)
    assert sparse.item(issue) == reads.item(issue)
    assert sparse.pulls_closing(issue) == reads.pulls_closing(issue)
    assert sparse.repositories() == reads.repositories()
    assert sparse.role(REPO, "octo-owner") == ("", "admin")


def test_null_lists_are_empty_and_hide_no_edit(github, altered, issue):
    def blank(row):
        lists = ("userContentEdits", "reviews", "closingIssuesReferences", "closedByPullRequestsReferences")
        row.update({name: None for name in lists if name in row})

    github.edit(issue, body="Second")
    sparse = altered(blank)
    assert None in [edit.actor for edit in sparse.item(issue).edits]
    assert sparse.pulls_closing(issue) == []
    assert sparse.pull(github.open_pull(REPO, "Flag")).reviews == ()


def test_item_whose_two_readings_differ_is_not_given(altered, issue):
    def trail(row):
        if "userContentEdits" in row:
            row["body"] = "An earlier text"

    with pytest.raises(GitHubError, match="disagree"):
        altered(trail).item(issue)


def test_row_out_of_order_hides_no_later_change(github, altered, issue):
    def age(row):
        if row.get("title") == "Listed first":
            row["updated_at"] = "2020-01-01T00:00:00Z"

    github.advance(2)
    github.open_issue(REPO, "Listed first")
    assert [change.ref for change in altered(age).changes(REPO, github.now() - 60)] == [issue]


def test_real_issues_and_comments_are_read():
    examples = [json.loads(path.read_text()) for path in extras.third_party("webhook-examples").glob("issue_c*/*.json")]
    assert examples
    for payload in examples:
        issue, comment = parse(Issue, payload["issue"]), parse(CommentRow, payload["comment"]).comment()
        assert comment.item == issue.change().ref == issue.ref
        assert comment.author.id == payload["comment"]["user"]["id"]
