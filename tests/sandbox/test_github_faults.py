"""The local GitHub's faults on request."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from bot.sandbox.github import Response, Sandbox
from tests.support.sandbox_api import PATH, ask, client
from tests.support.waiting import eventually


def post(api):
    return status_of(lambda: api.post(f"{PATH}/issues/1/comments", json={"body": "Hi"}))


def status_of(request):
    try:
        return request().status_code
    except httpx.TransportError:
        return 0


@pytest.mark.parametrize("status", [502, 0])
@pytest.mark.parametrize(("after_storing", "stored"), [(False, 1), (True, 3)])
def test_failure_hits_matching_requests_so_many_times(github, api, issue, status, after_storing, stored):
    github.fail("POST", "/comments$", status, times=2, after_storing=after_storing)
    assert api.get(f"{PATH}/issues/1/comments").status_code == 200
    assert [post(api) for _ in range(3)] == [write.status for write in github.writes] == [status, status, 201]
    assert len(github.comments(issue)) == stored


@pytest.mark.parametrize(("after_storing", "status"), [(False, 0), (True, 201)])
def test_hang_holds_one_request_until_healed(github, api, issue, after_storing, status):
    github.hang("POST", "/comments", after_storing=after_storing)
    with ThreadPoolExecutor() as pool:
        hanging = pool.submit(post, api)
        eventually(lambda: github.writes)
        assert len(api.get(f"{PATH}/issues/1/comments").json()) == after_storing
        assert not hanging.done()
        github.heal()
        assert hanging.result() == status


def test_down_and_slow_until_healed(github, api, issue):
    github.down = True
    assert post(api) == 0
    github.heal()
    github.latency = 0.05
    assert api.get(PATH).elapsed.total_seconds() >= 0.05


@pytest.mark.parametrize(
    ("options", "remaining", "retry_after"),
    [({}, "0", None), ({"secondary": True}, "5000", "30"), ({"secondary": True, "retry_after": False}, "5000", None)],
)
def test_rate_limit_lasts_by_the_sandboxs_clock(github, api, options, remaining, retry_after):
    github.rate_limit(30, **options)
    reply = api.get(PATH)
    assert reply.status_code == 403
    assert (reply.headers["X-RateLimit-Remaining"], reply.headers.get("Retry-After")) == (remaining, retry_after)
    github.advance(30)
    assert api.get(PATH).status_code == 200


@pytest.mark.parametrize(("status", "retry_after"), [(403, "30"), (403, None), (429, "30")])
def test_limit_on_writes_lets_reads_through(github, api, issue, status, retry_after):
    github.rate_limit(30, writes_only=True, retry_after=bool(retry_after), status=status)
    reply = api.post(f"{PATH}/issues/1/comments", json={"body": "Hi"})
    assert (reply.status_code, reply.headers.get("Retry-After")) == (status, retry_after)
    assert "secondary rate limit" in reply.json()["message"]
    assert (api.get(PATH).status_code, ask(api, "issue", 1, "number")) == (200, ({"number": 1}, []))
    github.advance(30)
    assert post(api) == 201


@pytest.mark.parametrize(("field", "data"), [("editor", {"number": 1, "editor": None}), ("number", None)])
def test_failing_field_is_null_beside_the_rest_of_the_data(github, api, issue, field, data):
    github.edit(issue, body="New")
    github.fail_field(field, "FORBIDDEN")
    item, [error] = ask(api, "issue", 1, "number editor { login }")
    assert (item, error["type"], error["path"]) == (data, "FORBIDDEN", ["repository", "issue", field])
    github.heal()
    assert ask(api, "issue", 1, "editor { login }") == ({"editor": {"login": "octo-owner"}}, [])


def test_graphql_reports_its_limit_in_the_body(github, api):
    github.rate_limit()
    reply = api.post("/graphql", json={"query": "{ __typename }"})
    assert (reply.status_code, reply.json()["errors"][0]["type"]) == (200, "RATE_LIMITED")


def test_quota_and_write_rate_run_out(github, api, issue):
    github.limits.quota, github.limits.writes_per_minute = 3, 2
    assert [post(api) for _ in range(3)] == [201, 201, 403]
    github.advance(60)
    assert [post(api) for _ in range(2)] == [201, 403]


def test_label_can_show_before_its_event(github, api, issue):
    github.label(issue, "bug")
    github.late_events(5)
    github.label(issue, "approved")
    assert [len(api.get(f"{PATH}/issues/1/{part}").json()) for part in ("labels", "events")] == [2, 1]
    github.advance(5)
    assert len(api.get(f"{PATH}/issues/1/events").json()) == 2


def test_hook_can_act_before_a_request_or_answer_it(github, api, issue):
    github.on_request = lambda request: github.edit(issue, body=request.path)
    assert api.get(f"{PATH}/issues/1").json()["body"] == f"{PATH}/issues/1"
    github.on_request = lambda request: Response(200, b"<html>")
    assert api.get(PATH).text == "<html>"


def test_chaos_repeats_with_its_seed(github, api):
    def run(seed):
        github.chaos(seed, errors=0.3, limits=0.2, timeouts=0.2, hang_seconds=0)
        return [status_of(lambda: api.get(PATH)) for _ in range(40)]

    assert run(1) == run(1) != run(2)
    assert set(run(1)) > {0, 200, 403}


def test_stopping_ends_kept_alive_connections():
    with Sandbox() as sandbox:
        http = client(sandbox)
        assert http.get("/app").status_code == 401
    with closing(http):
        assert status_of(lambda: http.get("/app")) == 0
