"""Tokens, caching, paging, redirects, limits and failures, against canned replies."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import jwt
import pytest
from httpx import Response

from bot.domain.errors import Refusal
from bot.github import queries
from bot.github.errors import GitHubError
from bot.github.reads import Reads
from bot.github.transport.cache import Cache
from bot.github.writes import Writes
from tests.support.sandbox_api import PATH, REPO

API = "https://api.github.test"
LIST = f"{PATH}/labels"
COMMENTS = f"{PATH}/issues/1/comments"
DATE = {"Date": "Tue, 01 Jan 2030 00:00:00 GMT"}
RESET = 1893456000 + 300


def failure(call, *arguments):
    with pytest.raises(GitHubError) as caught:
        call(*arguments)
    return caught.value


def tokens(route):
    return [call.request.headers["authorization"].split()[1] for call in route.calls]


def page(rows, following=None, etag='"a"'):
    return Response(
        200, json=rows, headers={"ETag": etag} | ({"Link": f'<{following}>; rel="next"'} if following else {})
    )


def test_app_token_is_signed_and_within_githubs_ten_minutes(mock, connect, signing_key):
    connect().installation_of(REPO)
    claims = jwt.decode(tokens(mock["installation"])[0], signing_key.public_key(), ["RS256"], issuer="1")
    assert claims["iat"] < time.time() < claims["exp"] <= claims["iat"] + 600


def test_threads_share_one_token(mock, connect):
    route, conn = mock.get(path=LIST).respond(json=[]), connect()
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda _: conn.get(REPO, LIST, list), range(20)))
    assert tokens(route) == ["ghs_1"] * 20


def test_token_is_renewed_before_it_expires_by_githubs_clock(mock, connect, clock):
    route, conn = mock.get(path=LIST).respond(json=[]), connect()
    for seconds in (0, 3400, 150):
        clock.sleep(seconds)
        conn.get(REPO, LIST, list)
    assert tokens(route) == ["ghs_1", "ghs_1", "ghs_2"]


def test_refused_token_is_replaced(mock, connect):
    route = mock.get(path=LIST).mock(side_effect=[Response(401), page([1])])
    assert connect().get(REPO, LIST, list) == [1]
    assert tokens(route) == ["ghs_1", "ghs_2"]


@pytest.mark.parametrize(
    "reply", [{"token": "ghs_secret"}, {"token": "ghs_secret\n", "expires_at": "2030-01-01T00:00Z"}]
)
def test_malformed_token_is_not_shown(mock, connect, reply):
    mock["mint"].mock(return_value=Response(201, json=reply))
    assert "ghs_secret" not in str(failure(connect().get, REPO, LIST, list).reason)


def test_every_read_asks_github_and_a_304_gives_the_earlier_reply(mock, connect):
    route = mock.get(path=LIST).mock(side_effect=[page([1]), Response(304), page([2], etag='"b"'), Response(304)])
    conn = connect()
    assert [conn.get(REPO, LIST, list) for _ in range(4)] == [[1], [1], [2], [2]]
    assert [call.request.headers.get("if-none-match") for call in route.calls] == [None, '"a"', '"a"', '"b"']


def test_cache_drops_what_was_used_least_recently():
    cache = Cache(max_bytes=1200)
    for key in "abc":
        cache.put(key, "etag", "", key)
        cache.get("a")
    assert [cache.get(key) and cache.get(key)[2] for key in "abc"] == ["a", None, "c"]


def test_pages_follow_githubs_links_also_when_unchanged(mock, connect):
    mock.get(path=LIST).mock(side_effect=[page([1], f"{API}/repositories/5/labels?after=x"), Response(304)])
    mock.get(f"{API}/repositories/5/labels?after=x").mock(side_effect=[page([2]), page([3])])
    conn = connect()
    assert [list(conn.rows(REPO, LIST, int)) for _ in range(2)] == [[1, 2], [1, 3]]


def test_page_after_a_full_unchanged_one_is_found_by_its_cursor(mock, connect):
    rows = [1, 2, 3, 4]

    def by_cursor(request):
        start = int(request.url.params.get("after", 0))
        shown = rows[start : start + 2]
        if request.headers.get("if-none-match") == f'"{shown}"':
            return Response(304)
        return page(shown, f"{API}{LIST}?after={start + 2}" if rows[start + 2 :] else None, etag=f'"{shown}"')

    mock.get(path=LIST).mock(side_effect=by_cursor)
    conn = connect()
    assert list(conn.rows(REPO, LIST, int, per_page=2)) == [1, 2, 3, 4]
    rows.append(5)
    assert list(conn.rows(REPO, LIST, int, per_page=2)) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("reply", [page([1], f"{API}{LIST}"), Response(301, headers={"Location": LIST})])
def test_endless_pages_and_redirects_are_refused(mock, connect, reply):
    mock.get(path=LIST).mock(return_value=reply)
    with pytest.raises(GitHubError, match=r"more than 500 pages|without end"):
        list(connect().rows(REPO, LIST, int))


@pytest.mark.parametrize(
    "place", ["https://elsewhere.test", "http://api.github.test", f"{API}:8443", "//elsewhere.test"]
)
@pytest.mark.parametrize("by_link", [False, True])
def test_token_follows_no_pointer_to_another_origin(mock, connect, place, by_link):
    reply = page([1], f"{place}/x") if by_link else Response(301, headers={"Location": f"{place}/x"})
    mock.get(path=LIST).mock(return_value=reply)
    elsewhere = mock.get(path="/x").respond(json=[])
    assert "no token is sent" in str(failure(list, connect().rows(REPO, LIST, int)))
    assert not elsewhere.called


@pytest.mark.parametrize("status", [301, 302, 307])
def test_read_follows_a_redirect_and_a_write_does_not(mock, connect, status):
    mock.route(path=COMMENTS).respond(status, headers={"Location": f"{API}/repositories/5/issues/1/comments"})
    moved, conn = mock.route(path="/repositories/5/issues/1/comments").respond(json=[1]), connect()
    assert conn.get(REPO, COMMENTS, list) == [1]
    assert failure(conn.write, REPO, "POST", COMMENTS, {"body": "x"}).status == status
    assert tokens(moved) == ["ghs_1"]


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(RESET)}, "API rate limit exceeded", 300),
        (429, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(RESET)}, "", 300),
        (403, {"Retry-After": "17"}, "", 17),
        (403, {}, "You have exceeded a secondary rate limit", 60),
        (429, {"Retry-After": "soon"}, "", 60),
        (429, {"Retry-After": "999999"}, "", 3600),
    ],
)
def test_rate_limit_is_obeyed_until_it_lifts(mock, connect, clock, status, headers, message, seconds):
    limited = Response(status, json={"message": message}, headers=DATE | headers)
    route, conn = mock.get(path=LIST).mock(side_effect=[limited, page([1])]), connect()
    assert failure(conn.get, REPO, LIST, list).retry_after == pytest.approx(seconds)
    clock.sleep(seconds - 1)
    assert (failure(conn.get, REPO, LIST, list).retry_after, route.call_count) == (pytest.approx(1), 1)
    clock.sleep(2)
    assert conn.get(REPO, LIST, list) == [1]


def test_repeated_secondary_limit_backs_off(mock, connect, clock):
    mock.get(path=LIST).respond(429)
    conn = connect()
    for seconds in (60, 120, 240):
        assert failure(conn.get, REPO, LIST, list).retry_after == pytest.approx(seconds)
        clock.sleep(seconds + 1)


def test_spent_graphql_budget_leaves_rest_alone(mock, connect):
    spent = DATE | {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(RESET)}
    errors = [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]
    mock.post(path="/graphql").respond(json={"errors": errors}, headers=spent)
    mock.get(path=LIST).respond(json=[1])
    conn = connect()
    assert failure(conn.query, REPO, queries.ITEM, object).retry_after == pytest.approx(300, abs=5)
    assert conn.get(REPO, LIST, list) == [1]


def test_writes_are_spaced(mock, connect, clock):
    mock.post(path=COMMENTS).respond(201)
    conn, start = connect(write_spacing=1), clock.at
    for _ in range(3):
        conn.write(REPO, "POST", COMMENTS, {"body": "x"})
    assert clock.at - start == pytest.approx(2)


@pytest.mark.parametrize("fault", [Response(502), httpx.ReadTimeout(""), httpx.ConnectError("refused")])
def test_read_is_tried_three_times(mock, connect, fault):
    route, conn = mock.get(path=LIST).mock(side_effect=[fault, fault, page([1]), fault, fault, fault]), connect()
    assert conn.get(REPO, LIST, list) == [1]
    assert (failure(conn.get, REPO, LIST, list).kind, route.call_count) == ("gh_error", 6)


@pytest.mark.parametrize("errors", [None, "Try later", ["Try later"], [{"message": "Try later"}]])
def test_refused_read_is_not_repeated_and_gives_githubs_words(mock, connect, errors):
    route = mock.get(path=LIST).respond(403, json={"message": "Not accessible", "errors": errors})
    assert str(failure(connect().get, REPO, LIST, list)).endswith(
        "Not accessible; Try later." if errors else "accessible."
    )
    assert route.call_count == 1


@pytest.mark.parametrize(
    ("fault", "kind", "maybe_written"),
    [
        (Response(502), "command_failed", True),
        (Response(503, headers={"Retry-After": "5"}), "command_failed", True),
        (Response(401), "command_failed", False),
        (Response(429), "command_failed", False),
        (httpx.ReadTimeout(""), "timeout", True),
        (httpx.ConnectTimeout(""), "timeout", False),
        (httpx.ConnectError("refused"), "command_failed", False),
        (httpx.RemoteProtocolError("hung up"), "command_failed", True),
        (Response(201, text="<html>"), "malformed", True),
        (Response(201, json={"id": 1}), "malformed", True),
    ],
)
def test_write_is_sent_once_and_says_whether_it_may_have_landed(mock, connect, fault, kind, maybe_written):
    route = mock.post(path=COMMENTS).mock(side_effect=[fault])
    error = failure(Writes(connect()).create_comment, f"{REPO}#1", "x")
    assert (error.kind, error.maybe_written, route.call_count) == (kind, maybe_written, 1)
    assert all(route.calls.last.request.extensions["timeout"].values())


@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", b"\xff", b"null", b"{}", b"[null]", b'[{"id": "x"}]', b"[" * 9999],
    ids=lambda body: body[:12],
)
def test_malformed_reply_is_an_error_with_a_next_step(mock, connect, body):
    mock.route().respond(200, content=body)
    reads = Reads(connect())
    for read in (reads.item, reads.pull, reads.pulls_closing, reads.comments):
        assert failure(read, f"{REPO}#1").kind == "gh_error"
    for read in (reads.app, reads.repositories, lambda: reads.changes(REPO, 0), lambda: reads.checks(REPO, "abc")):
        assert failure(read).reason.next_step


def test_graphql_reply_with_any_error_is_refused_whole(mock, connect):
    errors = [{"type": "FORBIDDEN", "message": "Not accessible", "path": ["repository", "issue", "editor"]}]
    mock.post(path="/graphql").respond(json={"data": {"repository": {}}, "errors": errors})
    assert "Not accessible" in str(failure(connect().query, REPO, queries.ITEM, object))


@pytest.mark.parametrize(
    ("base", "rest", "graphql"),
    [
        (f"{API}/", API, f"{API}/graphql"),
        ("https://git.test/api/v3", "https://git.test/api/v3", "https://git.test/api/graphql"),
        (" https://Git.test:8443/api/v3/ ", "https://git.test:8443/api/v3", "https://git.test:8443/api/graphql"),
    ],
)
def test_enterprise_server_has_its_own_paths(mock, connect, base, rest, graphql):
    mock.post(graphql).respond(json={"data": {"repository": "found"}})
    mock.post(rest + COMMENTS).respond(201)
    conn = connect(base)
    assert conn.query(REPO, queries.ITEM, object) == ["found"]
    assert conn.write(REPO, "POST", COMMENTS, {"body": "x"}).status_code == 201
    assert mock["mint"].calls.last.request.url == f"{rest}/app/installations/7/access_tokens"


@pytest.mark.parametrize(
    "base", ["", "git.test", "ftp://git.test", "https://me:secret@git.test", "https://git.test?a=1"]
)
def test_bad_address_names_the_setting(connect, base):
    with pytest.raises(Refusal, match="COORDINATOR_GITHUB_URL"):
        connect(base)


def test_closed_connection_says_that_it_is_stopping(connect):
    conn = connect()
    conn.close()
    assert "stopping" in str(failure(conn.get, REPO, LIST, list))


def test_generated_models_are_never_loaded(reads, writes, issue):
    writes.create_comment(reads.item(issue).ref, "Hello")
    assert [name for name in sys.modules if name.startswith("githubkit_schemas") and ".models" in name] == []
