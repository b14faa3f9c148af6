"""What may leave for GitHub, whatever the calling code asks."""

import re
from contextlib import suppress

import httpx
import pytest
from graphql import OperationDefinitionNode, OperationType, parse, validate

from bot.github import queries
from bot.github.allowlist import AllowList
from bot.github.errors import GitHubError
from bot.github.transport.endpoint import Endpoint
from tests.support import schemas
from tests.support.sandbox_api import PATH, REPO

BODIES = [None, {"body": "x"}, {"labels": ["blocked"]}, {"title": "x", "body": "x"}, {"state": "closed"}, {"name": "x"}]
API = "https://api.github.test"


def gets_out(method, path, *, read_only=False, delegated=(), **request):
    out = []
    inner = httpx.MockTransport(lambda request: out.append(request) or httpx.Response(200))
    allow_list = AllowList(inner, Endpoint(API), read_only, lambda: delegated)
    with suppress(GitHubError), httpx.Client(transport=allow_list, base_url=API, trust_env=False) as client:
        client.request(method, path, **request)
    return bool(out)


def test_of_all_documented_writes_only_the_allowed_get_out(mock, connect):
    rest = mock.route().respond(200, json={})
    conn, sent = connect(), set()
    names = {"owner": "octo-owner", "repo": "app", "name": "blocked"}
    for template, operations in schemas.openapi()["paths"].items():
        path = re.sub(r"\{(\w+)\}", lambda match: names.get(match[1], "1"), template)
        for method in ("POST", "PUT", "PATCH", "DELETE") if operations else ():
            for body in BODIES:
                before = rest.call_count
                with suppress(GitHubError):
                    conn.write(REPO, method, path, body)
                if rest.call_count > before:
                    sent.add(f"{method} {template.removeprefix('/repos/{owner}/{repo}')}")
    assert sent == {
        "POST /app/installations/{installation_id}/access_tokens",
        "POST /issues",
        "POST /issues/{issue_number}/comments",
        "PATCH /issues/comments/{comment_id}",
        "POST /issues/{issue_number}/labels",
        "DELETE /issues/{issue_number}/labels/{name}",
    }


def test_no_graphql_mutation_gets_out(mock, connect):
    graphql = mock.post(path="/graphql").respond(json={"data": {"repository": {}}})
    conn, mutations = connect(), schemas.graphql_schema().mutation_type.fields
    assert len(mutations) > 200
    documents = [f"mutation {{ {name}(input: {{}}) {{ clientMutationId }} }}" for name in mutations]
    for document in [*documents, queries.ITEM + documents[0]]:
        with pytest.raises(GitHubError) as caught:
            conn.query(REPO, document, object)
        assert caught.value.kind == "forbidden"
    assert not graphql.called


@pytest.mark.parametrize("document", queries.ALL, ids=lambda document: parse(document).definitions[0].name.value)
def test_query_fits_the_official_schema_and_only_reads(document):
    parsed = parse(document)
    assert validate(schemas.graphql_schema(), parsed) == []
    operations = [each.operation for each in parsed.definitions if isinstance(each, OperationDefinitionNode)]
    assert operations == [OperationType.QUERY]


@pytest.mark.parametrize(
    ("method", "path", "request_parts"),
    [
        ("POST", "/issues/1/labels", {"json": {"labels": ["approved"]}}),
        ("POST", "/issues/1/labels", {"json": {"labels": ["blocked", "approved"]}}),
        ("POST", "/issues/1/labels", {"json": {"labels": [{"name": "approved"}]}}),
        ("POST", "/issues/1/labels", {"json": ["approved"]}),
        ("POST", "/issues/1/labels", {"content": b'{"labels": ["approved"], "labels": ["blocked"]}'}),
        ("POST", "/issues/1/labels?labels[]=approved", {"json": {"labels": ["blocked"]}}),
        ("DELETE", "/issues/1/labels/approved", {}),
        ("DELETE", "/issues/1/labels/blocked/..", {}),
        ("POST", "/issues", {"json": {"title": "x", "labels": ["approved"]}}),
        ("POST", "/issues", {"json": {"title": "x", "assignees": ["someone"]}}),
        ("POST", "/issues/1", {"json": {"body": "x"}}),
        ("POST", "/issues/1/comments", {"data": {"body": "x"}}),
        ("GET", "/issues/1", {"headers": {"X-HTTP-Method-Override": "DELETE"}}),
    ],
)
def test_write_beyond_its_bounds_stays_in(method, path, request_parts):
    assert not gets_out(method, PATH + path, **request_parts)


def test_nothing_goes_to_another_host():
    assert gets_out("GET", f"{API}/app")
    assert not gets_out("GET", "https://elsewhere.test/app")


def test_delegated_label_is_added_but_never_removed():
    assert gets_out("POST", f"{PATH}/issues/1/labels", json={"labels": ["Approved"]}, delegated=["approved"])
    assert not gets_out("DELETE", f"{PATH}/issues/1/labels/approved", delegated=["approved"])


def test_dry_run_reads_and_does_not_write():
    assert gets_out("POST", "/graphql", json={"query": queries.ITEM}, read_only=True)
    assert gets_out("POST", "/app/installations/7/access_tokens", read_only=True)
    assert not gets_out("POST", f"{PATH}/issues/1/comments", json={"body": "x"}, read_only=True)
