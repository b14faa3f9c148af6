"""Pull requests, checks and GraphQL on the local GitHub."""

import pytest

from tests.support.sandbox_api import PATH, REPO, ask

ACTOR = "{ __typename login ... on Bot { databaseId } }"
EDITS = f"""editor {ACTOR} lastEditedAt userContentEdits(first: 9) {{ nodes {{ editor {ACTOR} }} }}
timelineItems(first: 9) {{ nodes {{ ... on RenamedTitleEvent {{ createdAt actor {ACTOR} }} }} }}"""
CLOSING = "closedByPullRequestsReferences(first: 9, includeClosedPrs: true) { nodes { number } }"
REVIEWS = """pageInfo { hasNextPage endCursor }
nodes { state commit { oid } comments(first: 9) { nodes { editor { login } } } }"""


@pytest.mark.parametrize("path", ["/graphql", "/api/graphql"])
def test_graphql_tells_who_edited_and_when(github, api, issue, path):
    github.advance(5)
    github.edit(issue, title="New", body="New", by="other[bot]")
    item = ask(api, "issue", 1, EDITS, path)[0]
    bot = {"__typename": "Bot", "login": "other", "databaseId": github.user("other[bot]").id}
    assert (item["editor"], item["lastEditedAt"]) == (bot, "2027-01-15T08:00:05Z")
    assert [edit["editor"]["login"] for edit in item["userContentEdits"]["nodes"]] == ["other", "author"]
    assert item["timelineItems"]["nodes"] == [{"createdAt": item["lastEditedAt"], "actor": bot}]
    assert github.writes == []


@pytest.mark.parametrize(
    ("selection", "kind"),
    [
        ("issue(number: 9) { title }", "NOT_FOUND"),
        ("pullRequest(number: 1) { title }", "NOT_FOUND"),
        ("issue(number: 1) { comments { totalCount } }", "MISSING_PAGINATION_BOUNDARIES"),
        ("issue(number: 1) { comments(first: 101) { totalCount } }", "EXCESSIVE_PAGINATION"),
        ("unknownField", None),
        ("{", None),
    ],
)
def test_graphql_errors_come_with_status_200(api, issue, selection, kind):
    reply = api.post(
        "/graphql", json={"query": f'{{ repository(owner: "octo-owner", name: "app") {{ {selection} }} }}'}
    )
    assert (reply.status_code, reply.json()["errors"][0].get("type")) == (200, kind)


def test_mutation_is_refused_and_listed_as_a_write(github, api):
    assert api.post("/graphql", json={"query": "mutation { closeIssue }"}).json()["errors"]
    assert [write.path for write in github.writes] == ["/graphql"]


@pytest.mark.parametrize(
    ("body", "base", "message", "linked", "state"),
    [
        ("Fixes #1", "main", "", True, "closed"),
        ("RESOLVED: Octo-Owner/app#1", "main", "", True, "closed"),
        ("See #1, prefixes #1", "main", "", False, "open"),
        ("Fixes #1", "release", "", False, "open"),
        ("", "main", "Closes #1", False, "closed"),
    ],
)
def test_closing_keywords_link_and_close(github, api, issue, body, base, message, linked, state):
    pull = github.open_pull(REPO, "Change", body, base=base)
    github.push(pull, message)
    github.merge(pull)
    item, _ = ask(api, "issue", 1, CLOSING)
    assert len(item["closedByPullRequestsReferences"]["nodes"]) == linked
    assert api.get(f"{PATH}/issues/1").json()["state"] == state


def test_reviews_are_paged_and_show_tampering(github, api):
    pull = github.open_pull(REPO, "Change", by="builder")
    for _ in range(100):
        github.review(pull, "commented")
    review = github.review(pull, "changes_requested", "No", comments=[("a.py", 3, "Here")], by="lead")
    github.edit_review(pull, review.comments[0], "There", by="builder")
    first = ask(api, "pullRequest", 1, f"reviews(first: 100) {{ {REVIEWS} }}")[0]["reviews"]["pageInfo"]
    second_page = f'reviews(first: 100, after: "{first["endCursor"]}") {{ {REVIEWS} }}'
    rest = ask(api, "pullRequest", 1, second_page)[0]["reviews"]
    assert (first["hasNextPage"], rest["pageInfo"]["hasNextPage"]) == (True, False)
    [node] = rest["nodes"]
    assert (node["state"], node["commit"]["oid"]) == ("CHANGES_REQUESTED", github.head(pull))
    assert node["comments"]["nodes"][0]["editor"]["login"] == "builder"


def test_checks_belong_to_a_commit_and_the_newest_counts(github, api):
    pull = github.open_pull(REPO, "Change")
    first = f"{PATH}/commits/{github.head(pull)}"
    for result in ("failed", "passed"):
        github.set_check(pull, "tests", result)
        github.set_status(pull, "lint", result)
    second = f"{PATH}/commits/{github.push(pull)[:7]}"
    assert [run["conclusion"] for run in api.get(f"{first}/check-runs").json()["check_runs"]] == ["success"]
    assert api.get(f"{second}/check-runs").json()["total_count"] == 0
    assert [api.get(f"{commit}/status").json()["state"] for commit in (first, second)] == ["success", "pending"]
    assert api.get(f"{PATH}/commits/{'0' * 40}").status_code == 422
