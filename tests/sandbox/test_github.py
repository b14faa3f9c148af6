"""Issues, labels, lists and moves on the local GitHub."""

import pytest

from tests.support.sandbox_api import PATH, REPO, ask, bearer


def history(api, number=1):
    rows = api.get(f"{PATH}/issues/{number}/events").json()
    return [(row["event"], row.get("label", {}).get("name"), row["actor"] and row["actor"]["login"]) for row in rows]


def test_label_ignores_case_and_names_its_actor(github, api, issue):
    github.label(issue, "approved", by="lead")
    github.label(issue, "APPROVED", by="late")
    assert github.labels(issue) == ["Approved"]
    github.unlabel(issue, "approved")
    assert history(api) == [("labeled", "Approved", "lead"), ("unlabeled", "Approved", "octo-owner")]


@pytest.mark.parametrize(
    ("by", "via_app", "kind", "slug"),
    [("lead", None, "User", None), ("lead", "helper", "User", "helper"), ("other[bot]", None, "Bot", "other")],
)
def test_event_tells_bots_and_apps_from_people(github, api, issue, by, via_app, kind, slug):
    github.label(issue, "bug", by=by, via_app=via_app)
    [event] = api.get(f"{PATH}/issues/1/events").json()
    assert (event["actor"]["type"], (event["performed_via_github_app"] or {}).get("slug")) == (kind, slug)
    assert event["created_at"] == "2027-01-15T08:00:00Z"


@pytest.mark.parametrize("events", [True, False])
@pytest.mark.parametrize("webhooks", [True, False])
def test_template_labels_come_with_or_without_a_trace(github, api, events, webhooks):
    ref = github.open_issue(REPO, "T", by="outsider", labels=["approved"], label_events=events, label_webhooks=webhooks)
    assert github.labels(ref) == ["Approved"]
    assert history(api) == [("labeled", "Approved", "outsider")] * events
    assert (github.deliveries[-1].action == "labeled") == webhooks


def test_past_events_outlive_a_labels_name_and_the_label(github, api, issue):
    github.label(issue, "bug")
    github.delete_label(REPO, "approved")
    github.rename_label(REPO, "bug", "approved")
    assert github.labels(issue) == ["approved"]
    github.delete_label(REPO, "approved")
    assert (github.labels(issue), history(api)) == ([], [("labeled", "bug", "octo-owner")])


def test_login_can_pass_to_someone_else(github, api, issue):
    first = github.user("lead").id
    github.label(issue, "bug", by="lead")
    github.rename_user("lead", "former")
    assert github.user("former").id == first != github.user("lead").id
    github.delete_user("former")
    assert history(api) == [("labeled", "bug", None)]
    assert api.get("/users/former").status_code == 404


@pytest.mark.parametrize("prefix", ["", "/api/v3"])
def test_links_lead_through_every_page(github, api, issue, prefix):
    for number in range(65):
        github.label(issue, f"label {number}")
    pages = [api.get(f"{prefix}{PATH}/issues/1/events")]
    while "next" in pages[-1].links:
        pages.append(api.get(pages[-1].links["next"]["url"]))
    assert [len(page.json()) for page in pages] == [30, 30, 5]
    assert pages[-1].url.path.startswith(f"{prefix}/repositories/")
    assert [row["label"]["name"] for page in pages for row in page.json()] == github.labels(issue)


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("", [4, 2, 1]),
        ("state=closed", [3]),
        ("state=all&sort=updated", [1, 4, 3, 2]),
        ("direction=asc", [1, 2, 4]),
        ("labels=BUG,approved", [2]),
        ("labels=unknown", []),
        ("since=2027-01-15T08:00:10Z", [1]),
        ("per_page=x&page=0", [4, 2, 1]),
    ],
)
def test_list_is_filtered_and_sorted(github, api, query, numbers):
    oldest = github.open_issue(REPO, "A", labels=["bug"], age=20)
    github.open_issue(REPO, "B", labels=["bug", "approved"], age=10)
    github.close(github.open_issue(REPO, "C"))
    github.open_pull(REPO, "D")
    github.advance(10)
    github.comment(oldest, "Bump")
    assert [row["number"] for row in api.get(f"{PATH}/issues?{query}").json()] == numbers


def test_unchanged_list_is_a_free_304(github, api, issue):
    first = api.get(f"{PATH}/issues")
    tag = {"If-None-Match": first.headers["ETag"]}
    again = api.get(f"{PATH}/issues", headers=tag)
    github.label(issue, "bug")
    changed = api.get(f"{PATH}/issues", headers=tag)
    seen = [(reply.status_code, reply.headers["X-RateLimit-Remaining"]) for reply in (first, again, changed)]
    assert seen == [(200, "4999"), (304, "4999"), (200, "4998")]


def test_etag_holds_for_one_token_only(github, api):
    tag = {"If-None-Match": api.get(PATH).headers["ETag"]}
    assert api.get(PATH, headers=tag).status_code == 304
    assert api.get(PATH, headers=tag | bearer(github.token(REPO))).status_code == 200
    assert github.limits.spent == 2


@pytest.mark.parametrize(
    ("version", "selected", "has_assignee"),
    [(None, "2022-11-28", True), ("2022-11-28", "2022-11-28", True), ("2026-03-10", "2026-03-10", False)],
)
def test_api_version_decides_the_fields(github, api, issue, version, selected, has_assignee):
    reply = api.get(f"{PATH}/issues", headers={"X-GitHub-Api-Version": version} if version else {})
    assert (reply.headers["X-GitHub-Api-Version-Selected"], "assignee" in reply.json()[0]) == (selected, has_assignee)
    assert github.versions_asked == {version}


@pytest.mark.parametrize("version", ["2026-03-10", "latest"])
def test_version_that_the_server_lacks_is_refused_before_anything_is_stored(github, api, version):
    github.api_versions.remove("2026-03-10")
    reply = api.post(f"{PATH}/issues", json={"title": "T"}, headers={"X-GitHub-Api-Version": version})
    assert (reply.status_code, github.issues(REPO)) == (400, [])


def test_visibility_is_shown_and_can_change(github, api, issue):
    def shown():
        repo, (item, _) = api.get(PATH).json(), ask(api, "issue", 1, "repository { isPrivate }")
        return repo["private"], repo["visibility"], item["repository"]["isPrivate"]

    assert shown() == (True, "private", True)
    github.set_private(REPO, False)
    assert (shown(), github.deliveries[-1].action) == ((False, "public", False), "publicized")


def test_renamed_repository_redirects_until_its_name_is_taken(github, api, issue):
    github.rename_repo(REPO, "tool")
    assert api.get(f"{PATH}/issues/1").status_code == 301
    write = api.post(f"{PATH}/issues/1/comments", json={"body": "Hi"}, follow_redirects=True)
    assert (write.history[0].status_code, write.status_code) == (307, 201)
    assert github.url_of(issue) == f"{github.url}/octo-owner/tool/issues/1"
    github.add_repo(REPO)
    assert api.get(f"{PATH}/issues/1").status_code == 404


def test_transferred_issue_redirects_and_keeps_known_labels(github, api, issue):
    github.add_repo("octo-owner/lib", labels=["bug"])
    github.label(issue, "bug")
    github.label(issue, "approved")
    moved = github.transfer(issue, "octo-owner/lib")
    assert api.get(f"{PATH}/issues/1", follow_redirects=True).json()["html_url"] == github.url_of(moved)
    assert api.get(f"{PATH}/issues/1/events").status_code == 404
    assert github.labels(moved) == ["bug"]
    github.uninstall("octo-owner/lib")
    assert api.get(f"{PATH}/issues/1").status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/issues/1/comments", {"body": "é" * 131_072}, 201),
        ("/issues/1/comments", {"body": "é" * 131_073}, 422),
        ("/issues/1/comments", {"body": " "}, 422),
        ("/issues/1/comments", {"body": 1}, 422),
        ("/issues/1/comments", ["body"], 400),
        ("/issues", {"title": "t" * 256}, 201),
        ("/issues", {"title": "t" * 257}, 422),
        ("/issues/1/labels", {"labels": ["l" * 51]}, 422),
        ("/labels", {"name": "BUG"}, 422),
        ("/hooks", {}, 404),
    ],
)
def test_writes_are_bounded_and_all_are_listed(github, api, issue, path, body, status):
    assert api.post(PATH + path, json=body).status_code == status
    assert github.writes == [("POST", PATH + path, status, body)]


def test_app_writes_as_its_bot(github, api, issue):
    made = api.post(f"{PATH}/issues/1/comments", json={"body": "One"}).json()
    before = github.comments(issue, by=github.bot_login)
    api.patch(made["url"], json={"body": "Two"})
    assert [comment.body for comment in before + github.comments(issue)] == ["One", "Two"]
    assert api.delete(f"{PATH}/issues/1/labels/bug").json()["message"] == "Label does not exist"


@pytest.mark.parametrize(
    ("role", "private", "permission", "name"),
    [
        ("maintain", True, "write", "maintain"),
        ("triage", True, "read", "triage"),
        (None, True, "none", ""),
        (None, False, "read", "read"),
    ],
)
def test_permission_is_coarser_than_the_role(github, api, role, private, permission, name):
    repo = github.add_repo("octo-owner/lib", private=private)
    github.set_role(repo, "someone", role)
    reply = api.get(f"/repos/{repo}/collaborators/someone/permission").json()
    assert (reply["permission"], reply["role_name"]) == (permission, name)


def test_team_membership_can_be_pending_or_end(github, api):
    path = "/orgs/octo-owner/teams/leads/memberships/Lead"
    github.add_to_team("octo-owner/leads", "lead", state="pending")
    assert api.get(path).json()["state"] == "pending"
    github.remove_from_team("octo-owner/leads", "lead")
    assert api.get(path).status_code == 404
