"""Refusals that last, limits and outages: what the caller is told, and how little GitHub is asked meanwhile."""

from contextlib import suppress

import httpx
import pytest
from httpx import Response

from bot.domain.values import iso
from bot.github.errors import GitHubError
from bot.github.items import PartlyRead
from tests.support.sandbox_api import PATH, REPO

COMMENTS = f"{PATH}/issues/1/comments"


def failure(call, *arguments):
    with pytest.raises(GitHubError) as caught:
        call(*arguments)
    return caught.value


def mints(github):
    return sum(request.path.endswith("/access_tokens") for request in github.requests)


@pytest.mark.parametrize(
    ("cause", "lasting", "fix"),
    [
        (lambda github, issue: github.lock_issue(issue), "locked", "Unlock"),
        (lambda github, issue: github.archive(REPO), "archived", "Unarchive"),
        (lambda github, issue: github.delete_issue(issue), "deleted", "Open a new one"),
        (lambda github, issue: github.set_permission("issues", "read"), "permission", "Give the App the permission"),
        (lambda github, issue: github.fail("POST", "/comments", 403, times=None), None, "doctor"),
        (lambda github, issue: github.fail("POST", "/comments", 502, times=None), None, "status page"),
    ],
)
def test_refusal_says_whether_it_lasts_and_costs_no_new_token(github, reads, writes, issue, cause, lasting, fix):
    reads.item(issue)
    cause(github, issue)
    for _ in range(2):
        error = failure(writes.create_comment, issue, "Hello")
        assert error.lasting == lasting and fix in error.reason.next_step
    assert mints(github) == 1


@pytest.mark.parametrize("held_at_first", [True, False])
def test_permission_that_is_given_is_used_without_waiting_for_the_token_to_expire(github, reads, held_at_first):
    pull = github.open_pull(REPO, "Flag")
    if held_at_first:
        reads.pull(pull)
    github.set_permission("pull_requests", None)
    assert failure(reads.pull, pull).lasting == "permission"
    github.set_permission("pull_requests", "write")
    assert (reads.pull(pull).ref, mints(github)) == (pull, 2)


def test_item_tells_whether_it_is_private_and_locked(github, reads, issue):
    assert (reads.item(issue).is_private, reads.item(issue).is_locked) == (True, False)
    github.set_private(REPO, False)
    github.lock_issue(issue)
    assert (reads.item(issue).is_private, reads.item(issue).is_locked) == (False, True)
    github.archive(REPO)
    assert [(each.is_private, each.is_archived) for each in reads.repositories()] == [(False, True)]


@pytest.mark.parametrize(
    "fault",
    [
        lambda github: github.fail_field("userContentEdits"),
        lambda github: github.fail("POST", "/graphql", 502, times=None),
    ],
)
def test_item_without_its_edits_is_refused_with_what_is_known_of_it(github, reads, issue, fault):
    github.label(issue, "approved")
    fault(github)
    error = failure(reads.item, issue)
    assert isinstance(error, PartlyRead) and error.kind == "gh_error"
    assert error.item.label_events("approved") and error.item.edits[0].actor is None


def test_refused_key_is_the_connections_trouble_until_github_takes_it(mock, connect):
    mock.get(path="/app").mock(side_effect=[Response(401)] * 3 + [Response(200, json={})])
    conn = connect()
    failure(conn.get, None, "/app", object)
    [trouble] = conn.trouble()
    assert (trouble.kind, trouble.until) == ("unauthorized", None) and "private key" in trouble.reason.next_step
    conn.get(None, "/app", object)
    assert conn.trouble() == []


@pytest.mark.parametrize(
    ("status", "message", "reads_go_on"),
    [
        (403, "You have exceeded a secondary rate limit and have been temporarily blocked from content creation", True),
        (422, "was submitted too quickly", True),
        (403, "You have exceeded a secondary rate limit", False),
    ],
)
def test_limit_on_making_content_stops_only_writes_and_shows_its_end(
    mock, connect, clock, status, message, reads_go_on
):
    write = mock.post(path=COMMENTS).respond(status, json={"message": message})
    read, conn = mock.get(path=COMMENTS).respond(json=[]), connect()
    for seconds in (60, 120):
        for _ in range(2):
            error = failure(conn.write, REPO, "POST", COMMENTS, {"body": "x"})
            assert (error.retry_after, error.lasting) == (seconds, None) and iso(clock.at + seconds) in str(error)
            with suppress(GitHubError):
                conn.get(REPO, COMMENTS, list)
        assert [(each.kind, each.until) for each in conn.trouble()] == [("rate_limit", clock.at + seconds)]
        clock.at += seconds
    assert (write.call_count, read.called, conn.trouble()) == (2, reads_go_on, [])


@pytest.mark.parametrize("fault", [Response(502), httpx.ConnectError("refused")])
def test_outage_pauses_the_whole_connection_for_longer_each_time(mock, connect, clock, fault):
    route, conn = mock.route(path__regex=r"/issues/").mock(side_effect=lambda request: _give(fault)), connect()
    for seconds in (1, 2, 4, 8, 16, 30, 30):
        route.reset()
        errors = [failure(conn.get, REPO, f"{PATH}/issues/{number}", object) for number in range(40)]
        unsent = failure(conn.write, REPO, "POST", COMMENTS, {"body": "x"})
        assert (route.call_count, errors[-1].retry_after, unsent.maybe_written) == (13, seconds, False)
        assert [(each.kind, each.until) for each in conn.trouble()] == [("back_off", clock.at + seconds)]
        clock.at += seconds
    route.mock(side_effect=None, return_value=Response(200, json=[]))
    assert (conn.get(REPO, COMMENTS, list), conn.trouble()) == ([], [])


def _give(fault):
    if isinstance(fault, Exception):
        raise fault
    return fault


def test_one_item_that_always_fails_pauses_nothing(github, conn, reads, issue):
    other = github.open_issue(REPO, "Other")
    reads.item(other)
    github.fail("GET", "/issues/1", 502, times=None)
    github.fail("POST", "/graphql", 502, times=None)
    for _ in range(3):
        failure(reads.item, issue)
    assert (conn.trouble(), reads.comments(other)) == ([], [])
