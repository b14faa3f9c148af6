"""The readers of GraphQL, REST, git's packets and LFS: tables of what a misled agent might send, and fuzzing."""

import json
from contextlib import suppress

import pytest
from graphql import parse
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.guard import pktline
from bot.domain.guard.graphql import drop_project_errors, parse_graphql
from bot.domain.guard.lfs import parse_batch
from bot.domain.guard.pktline import FLUSH, Push, encode_packet
from bot.domain.guard.requests import NotAllowedError
from bot.domain.guard.rest import parse_rest, split_target
from bot.domain.operations.guarding import Act
from tests.support.facts import table

fuzzed = settings(max_examples=60, deadline=None, database=None)
COMMENT = 'addComment(input: {subjectId: "I_1", body: "Hi"})'
ISSUE = "/repos/acme/app/issues/1"
OLD, NEW, ZERO = "a" * 40, "b" * 40, "0" * 40
ASKED = b"\0report-status side-band-64k"


def graphql(query, **more):
    return parse_graphql(json.dumps({"query": query, **more}).encode())


def rest(method, target, body=None):
    return parse_rest(method, *split_target(target), b"" if body is None else json.dumps(body).encode())


def test_a_query_is_a_read_whatever_it_holds():
    assert graphql("query mutation { a: viewer { ...mutation } } fragment mutation on User { login }") is None


def test_a_mutation_is_made_anew_from_what_was_understood():
    query = """mutation Any($text: String!) {
        addComment(input: {subjectId: "I_1", body: $text}) { commentEdge { node { url } } }
    }"""
    write = graphql(query, variables={"text": "Hi", "unused": 1}, operationName="Other")
    assert write.act == Act("comment", node="I_1")
    assert write.build_body({"body": "Marked"}) == {
        "query": "mutation($input: AddCommentInput!) { addComment(input: $input) { commentEdge { node { url } } } }",
        "variables": {"input": {"subjectId": "I_1", "body": "Marked"}},
    }


@table(
    "query, words",
    {
        "two mutations": (f"mutation {{ {COMMENT} {{ id }} {COMMENT} {{ id }} }}", "exactly one"),
        "a mutation beside a query": (f"query A {{ id }} mutation B {{ {COMMENT} {{ id }} }}", "exactly one"),
        "an alias": ('mutation { addComment: mergePullRequest(input: {pullRequestId: "P"}) { id } }', "aliases"),
        "an alias in the answer": (f"mutation {{ {COMMENT} {{ id: subject {{ id }} }} }}", "aliases"),
        "a fragment": (f"mutation {{ ...f }} fragment f on Mutation {{ {COMMENT} {{ id }} }}", "fragments"),
        "an inline fragment": (f"mutation {{ ... on Mutation {{ {COMMENT} {{ id }} }} }}", "fragments"),
        "a directive": (f"mutation {{ {COMMENT} @skip(if: true) {{ id }} }}", "directives"),
        "a walk from the answer": (f"mutation {{ {COMMENT} {{ subject {{ author {{ id }} }} }} }}", "`author`"),
        "an unknown mutation": ('mutation { deleteRef(input: {refId: "R"}) { id } }', "allows `deleteRef`"),
        "labels by an edit": (
            'mutation { updatePullRequest(input: {pullRequestId: "P", labelIds: []}) { id } }',
            "sets",
        ),
        "no target": ('mutation { addComment(input: {body: "Hi"}) { id } }', "lacks `subjectId`"),
        "a number for an id": ('mutation { addComment(input: {subjectId: 1, body: "Hi"}) { id } }', "wrong form"),
        "an unset variable": ("mutation($input: X) { addComment(input: $input) { id } }", "not an object"),
        "two inputs": ("mutation { addComment(input: {}, input: {}) { id } }", "one `input`"),
        "a subscription": ("subscription { id }", "neither"),
        "only a fragment": ("fragment f on User { id }", "exactly one"),
        "too deep": ("{a" * 3000 + "}" * 3000, "too deep"),
        "too long": ("{" + "a " * 20_000 + "}", "too long"),
        "no text": (None, "no GraphQL"),
    },
)
def test_graphql_that_is_refused(query, words):
    with pytest.raises(NotAllowedError, match=words):
        graphql(query)


@pytest.mark.parametrize(
    "body", [b'{"query": "{a}", "query": "mutation {b}"}', b'[{"query": "{a}"}]', b"\xff", b"[" * 100_000]
)
def test_json_that_parsers_could_read_differently_is_refused(body):
    with pytest.raises(NotAllowedError, match="plain JSON"):
        parse_graphql(body)


def test_only_errors_about_classic_projects_are_dropped_from_an_answer():
    data = {"data": {"pull": {"title": "T", "projectCards": {"nodes": None}}}}
    projects, other = {"path": ["pull", "projectCards", "nodes"]}, {"path": ["pull", "reviews"]}
    for errors, kept in (([projects], {}), ([projects, other], {"errors": [other]})):
        assert json.loads(drop_project_errors(json.dumps(data | {"errors": errors}).encode())) == data | kept


@table(
    "method, target, body, act",
    {
        "a read": ("GET", "/repos/acme/app/contents/a%20b?ref=x", None, None),
        "an Enterprise Server's": ("POST", f"/api/v3{ISSUE}/comments", {"body": "Hi"}, Act("comment", "acme/app", 1)),
        "an encoded label": (
            "DELETE",
            f"{ISSUE}/labels/%61pproved",
            None,
            Act("remove_labels", "acme/app", 1, labels=("approved",)),
        ),
        "a head with its owner": (
            "POST",
            "/repos/Acme/App/pulls",
            {"title": "T", "head": "acme:fix", "base": "main"},
            Act("open_pull", "acme/app", ref="refs/heads/fix", base="main"),
        ),
        "a merge": ("PUT", "/repos/acme/app/pulls/2/merge", {"sha": NEW}, Act("merge", "acme/app", 2, commit=NEW)),
    },
)
def test_rest_that_is_understood(method, target, body, act):
    write = rest(method, target, body)
    assert (write and write.act) == act


@table(
    "method, target, body",
    {
        "a ref": ("DELETE", "/repos/acme/app/git/refs/heads/main", None),
        "a file": ("PUT", "/repos/acme/app/contents/a", {}),
        "a gist": ("POST", "/gists", {}),
        "the token itself": ("DELETE", "/installation/token", None),
        "all labels": ("DELETE", f"{ISSUE}/labels", None),
        "a set of labels": ("PUT", f"{ISSUE}/labels", {"labels": []}),
        "labels as objects": ("POST", f"{ISSUE}/labels", {"labels": [{"name": "approved"}]}),
        "an edit of an issue": ("PATCH", ISSUE, {"state": "closed", "body": "New"}),
        "reopening": ("PATCH", ISSUE, {"state": "open"}),
        "closing by an edit": ("PATCH", "/repos/acme/app/pulls/2", {"state": "closed"}),
        "an issue made a pull request": ("POST", "/repos/acme/app/pulls", {"head": "a", "base": "b", "issue": 1}),
        "fields in the query": ("POST", f"{ISSUE}/comments?body=Other", {"body": "Hi"}),
        "a repository by its id": ("POST", "/repositories/1/issues/1/comments", {"body": "Hi"}),
        "dots": ("DELETE", f"{ISSUE}/labels/..", None),
        "encoded dots": ("DELETE", f"{ISSUE}/labels/%2e%2E%2f..%2f2", None),
        "an encoded number": ("POST", "/repos/acme/app/issues/%31/comments", {"body": "Hi"}),
        "a leading zero": ("POST", "/repos/acme/app/issues/01/comments", {"body": "Hi"}),
        "a doubled slash": ("GET", "//example.com/x", None),
        "a whole URL": ("GET", "http://example.com/x", None),
        "a backslash": ("GET", "/repos\\x", None),
        "a line break": ("POST", f"{ISSUE}/comments\n", {"body": "Hi"}),
        "half a character": ("POST", f"{ISSUE}/comments", {"body": "\ud800"}),
        "a method in lower case": ("post", f"{ISSUE}/comments", {"body": "Hi"}),
    },
)
def test_rest_that_is_refused(method, target, body):
    with pytest.raises(NotAllowedError):
        rest(method, target, body)


def test_a_push_is_read_and_made_anew():
    sent = (
        encode_packet(f"shallow {OLD}".encode()) + encode_packet(f"{OLD} {NEW} refs/heads/é".encode() + ASKED) + FLUSH
    )
    assert pktline.split_packets(sent[:-1]) is None
    packets, pack = pktline.split_packets(sent + b"PACK")
    request = pktline.parse_push(packets)
    assert (request.require_one_update(), request.encode(), pack) == (Push(OLD, NEW, "refs/heads/é"), sent, b"PACK")


@table(
    "packets, words",
    {
        "two refs": ([f"{OLD} {NEW} refs/heads/a".encode() + ASKED, f"{OLD} {NEW} refs/heads/b".encode()], "several"),
        "a deletion": ([f"{OLD} {ZERO} refs/heads/a".encode() + ASKED], "deletes"),
        "two lines in one": ([f"{OLD} {NEW} refs/heads/a\n{OLD} {NEW} refs/heads/b".encode() + ASKED], "plain"),
        "push options": ([f"{OLD} {NEW} refs/heads/a".encode() + ASKED + b" push-options"], "plain"),
        "a certificate": ([b"push-cert" + ASKED], "plain"),
        "no report": ([f"{OLD} {NEW} refs/heads/a".encode()], "plain"),
        "no text": ([f"{OLD} {NEW} refs/heads/".encode() + b"\xff" + ASKED], "plain"),
    },
)
def test_a_push_that_is_refused(packets, words):
    with pytest.raises(NotAllowedError, match=words):
        pktline.parse_push(packets).require_one_update()


def test_a_report_tells_how_a_push_ended():
    request = pktline.parse_push([f"{OLD} {NEW} refs/heads/a".encode() + ASKED])
    rejection = pktline.encode_message("Wait") + pktline.encode_rejection(request, "No,\nnever.")
    assert pktline.read_report(rejection) == ("failed", "No, never.")
    assert pktline.read_report(rejection[:-9])[0] == pktline.read_report(b"<html>")[0] == "unknown"


def pieces(*words):
    """Texts that are made of these words, with a little noise."""
    return st.lists(st.sampled_from(words) | st.text(max_size=2), max_size=8).map("".join)


_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["input", "subjectId", "body", "labels", "state", "oid", "size"]), inner)
    ),
    max_leaves=4,
)


@fuzzed
@given(
    pieces(" ", "a:", "...f", "@skip", "#", "\n", ",", f"{COMMENT}{{id}}"), pieces(" id", " node{id}", " a{b}"), _json
)
def test_whatever_graphql_passes_is_one_known_mutation(front, answer, variables):
    for field in (COMMENT, "addComment(input: $input)"):
        with suppress(NotAllowedError):
            write = graphql(f"mutation {{ {front} {field} {{ url {answer} }} }}", variables=variables)
            [operation] = parse(write.mutation).definitions
            assert [each.name.value for each in operation.selection_set.selections] == ["addComment"]
            assert write.fields.keys() == {"subjectId", "body"} and write.act.node == write.fields["subjectId"]


@fuzzed
@given(st.sampled_from(["POST", "DELETE", "PATCH"]), pieces("/", "..", "%2e", "%2F", "%", "?", "#", "2", "bug"), _json)
def test_whatever_rest_passes_stays_on_the_item_that_is_judged(method, tail, body):
    for start in ("", "/labels/", "/comments"):
        with suppress(NotAllowedError):
            write = rest(method, ISSUE + start + tail, None if method == "DELETE" else body)
            parts = write.path.split("/")
            assert parts[:5] == ["", "repos", "acme", "app", "issues"] and int(parts[5]) == write.act.number
            assert len(parts) <= 8 and not {".", ".."} & set(parts) and not {"?", "#"} & set(write.path)


@fuzzed
@given(pieces("refs/heads/a", "\n", "\0", " ", OLD, ZERO), st.binary(max_size=12))
def test_whatever_push_passes_is_sent_on_as_it_was_judged(ref, noise):
    command = encode_packet(f"{OLD} {NEW} refs/{ref}".encode(errors="replace") + ASKED)
    for data in (command + FLUSH, command + noise + FLUSH, noise + command + FLUSH):
        pktline.read_report(data)
        with suppress(NotAllowedError):
            request = pktline.parse_push((pktline.split_packets(data) or ([],))[0])
            again, rest = pktline.split_packets(request.encode())
            assert (pktline.parse_push(again), rest) == (request, b"")


@fuzzed
@given(st.sampled_from(["upload", "download", "lock", None]), _json | st.just([{"oid": "a" * 64, "size": 1, "x": 1}]))
def test_whatever_batch_passes_holds_only_files(operation, objects):
    with suppress(NotAllowedError):
        batch = parse_batch(json.dumps({"operation": operation, "objects": objects}).encode())
        assert operation in ("upload", "download") and all(each.keys() == {"oid", "size"} for each in batch["objects"])
