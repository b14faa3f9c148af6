"""Pull requests, their links and reviews, and GraphQL on the local GitHub."""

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
        ("issue(number: 1) { comments { nodes { body } } }", "MISSING_PAGINATION_BOUNDARIES"),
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


def references(api):
    source = "source { ... on PullRequest { number baseRefName } ... on Issue { number } }"
    event = f"nodes {{ ... on CrossReferencedEvent {{ willCloseTarget {source} }} }}"
    item, errors = ask(api, "issue", 1, f"timelineItems(first: 9, itemTypes: [CROSS_REFERENCED_EVENT]) {{ {event} }}")
    return item["timelineItems"]["nodes"], errors


@pytest.mark.parametrize(("default", "closes"), [("main", False), ("develop", True)])
def test_closing_words_off_the_default_branch_leave_only_a_cross_reference(github, api, issue, default, closes):
    github.repo(REPO).default_branch = default
    github.edit(issue, title="Renamed")
    before = api.get(f"{PATH}/issues/1").json()
    github.advance(5)
    pull = github.open_pull(REPO, "Change", "Closes #1", base="develop")
    assert references(api) == ([{"willCloseTarget": closes, "source": {"number": 2, "baseRefName": "develop"}}], [])
    assert api.get(f"{PATH}/issues/1").json() == before
    github.push(pull, "Fixes #1")
    github.merge(pull)
    assert (github.item(issue).state == "closed") == closes


@pytest.mark.parametrize(
    ("body", "closes"),
    [
        ("See #1 and #1.", [False]),
        ("Fixes SITE/octo-owner/app/issues/1", [True]),
        ("[The issue](SITE/octo-owner/app/issues/1)", [False]),
        ("- Closes #1\r\n", [True]),
        ("Fixes\n\n#1", [False]),
        ("`Fixes #1`", []),
        ("```\nFixes #1\n```", []),
        ("<!-- Fixes #1 -->", []),
        ("Fixes #10, other/app#1 and page#1", []),
    ],
)
def test_only_prose_names_an_issue(github, api, issue, body, closes):
    github.open_pull(REPO, "Change", body.replace("SITE", github.url))
    assert [node["willCloseTarget"] for node in references(api)[0]] == closes


def test_cross_reference_comes_from_a_comment_too_and_outlives_the_words(github, api, issue):
    pull = github.open_pull(REPO, "Change", "Closes #1")
    github.edit(pull, body="Nothing")
    github.comment(github.open_pull(REPO, "Other"), "Closes #1")
    assert [(node["source"]["number"], node["willCloseTarget"]) for node in references(api)[0]] == [
        (2, False),
        (3, False),
    ]


@pytest.mark.parametrize(("private", "shown"), [(True, 0), (False, 1)])
def test_link_from_a_repository_that_the_app_cannot_see_is_left_out(github, api, issue, private, shown):
    github.open_pull(github.add_repo("other/lib", private=private, installed=False), "Change", f"Fixes {issue}")
    linked = ask(api, "issue", 1, CLOSING)[0]["closedByPullRequestsReferences"]["nodes"]
    assert len(references(api)[0]) == len(linked) == shown


def test_pull_request_that_the_app_may_not_read_is_null_with_an_error(github, api, issue):
    github.open_pull(REPO, "Change", "Fixes #1")
    github.set_permission("pull_requests", None)
    nodes, [error] = references(api)
    assert (nodes, error["type"]) == ([None], "FORBIDDEN")


@pytest.mark.parametrize("state", ["approved", "changes_requested"])
def test_author_can_only_comment_on_their_own_pull_request(github, api, state):
    pull = github.open_pull(REPO, "Change", by="builder")
    with pytest.raises(ValueError, match="your own pull request"):
        github.review(pull, state, by="Builder")
    github.review(pull, "commented", by="builder")
    github.review(pull, state)
    assert [row["state"] for row in api.get(f"{PATH}/pulls/1/reviews").json()] == ["COMMENTED", state.upper()]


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
