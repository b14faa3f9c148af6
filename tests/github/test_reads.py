"""Every read, against the local GitHub."""

import pytest

from bot.domain.items import CheckRun
from bot.github.errors import GitHubError
from tests.support.sandbox_api import REPO


def edits(item):
    return [(edit.part, edit.actor and edit.actor.login) for edit in item.edits]


def test_app_describes_itself_and_its_installations(github, reads):
    github.app.public = True
    github.add_repo("Other/Lib")
    github.add_repo("other/hidden", installed=False)
    assert (reads.app().id, reads.app().login) == (github.app_id, github.bot_login)
    assert [each.account for each in reads.installations()] == ["octo-owner", "Other"]
    assert [each.name for each in reads.repositories()] == [REPO, "other/lib"]


def test_installation_is_left_out_only_if_it_is_really_gone(github, reads):
    github.fail("GET", "/installation/repositories", 404)
    with pytest.raises(GitHubError, match="/installation/repositories"):
        reads.repositories()

    def remove_meanwhile(request):
        if request.path == "/installation/repositories":
            github.uninstall(REPO)

    github.on_request = remove_meanwhile
    assert reads.repositories() == []


def test_hook_shows_its_address_and_failed_deliveries(github, reads):
    assert reads.hook().url == ""
    github.webhook_url = "http://127.0.0.1:0/webhook"
    with github.webhooks_dropped():
        github.open_issue(REPO, "One")
    hook = reads.hook()
    assert (hook.url, hook.content_type, hook.has_secret) == (github.webhook_url, "json", True)
    assert (hook.deliveries[0].event, hook.deliveries[0].status_code) == ("issues", 0)


def test_hook_without_a_delivery_log_keeps_its_address(github, reads):
    github.webhook_url = "http://127.0.0.1:0/webhook"
    github.fail("GET", "/deliveries", 404)
    assert reads.hook().url == github.webhook_url


def test_item_tells_who_labelled_it_and_through_what(github, reads, issue):
    github.label(issue, "approved", by="other[bot]")
    github.unlabel(issue, "approved")
    github.label(issue, "approved", via_app="helper")
    github.close(issue)
    item = reads.item(issue)
    assert (item.ref, item.title, item.body, item.author.login) == (issue, "Add a flag", "As discussed.", "author")
    assert (item.is_open, item.is_pull, item.edits) == (False, False, ())
    assert item.repo_id == reads.repository(REPO).id
    assert item.label("APPROVED") == reads.labels(REPO)[0]
    assert [(e.action, e.actor.login, e.actor.is_bot, e.via_app) for e in item.label_events("approved")][1:] == [
        ("unlabeled", "octo-owner", False, None),
        ("labeled", "octo-owner", False, "helper"),
    ]
    assert item.events[0].actor.is_bot


def test_item_without_a_body_has_an_empty_one(github, reads):
    assert reads.item(github.open_issue(REPO, "Title only")).body == ""


def test_edits_name_their_editors_as_rest_does_and_leave_out_the_creation(github, reads, issue):
    github.edit(issue, body="Second", by="other[bot]")
    github.advance(2)
    github.edit(issue, title="Renamed", by="author")
    item = reads.item(issue)
    assert edits(item) == [("body", "other[bot]"), ("title", "author")]
    assert item.edits[1].actor == item.author


def test_authors_edit_in_the_second_of_creation_is_an_edit(github, reads, issue):
    github.edit(issue, body="Second", by="author")
    assert edits(reads.item(issue)) == [("body", "author")]


def test_history_too_long_to_read_holds_an_edit_by_nobody(github, reads, issue):
    for number in range(101):
        github.edit(issue, title=f"Title {number}", body=f"Body {number}")
    assert {("body", None), ("title", None)} <= set(edits(reads.item(issue)))


def test_deleted_account_is_nobody(github, reads, issue):
    github.label(issue, "approved", by="author")
    github.comment(issue, "Hello", by="author")
    github.edit(issue, body="Second", by="author")
    github.delete_user("author")
    item = reads.item(issue)
    assert [item.author, item.events[0].actor, item.comments[0].author, item.edits[0].actor] == [None] * 4


def test_comment_edited_at_once_shows_as_edited(github, reads, issue):
    github.comment(issue, "Untouched")
    github.edit_comment(github.comment(issue, "Hello"), "/handoff why", by="author")
    assert [(c.body, c.edited) for c in reads.item(issue).comments] == [("Untouched", False), ("/handoff why", True)]


def test_event_after_a_full_unchanged_page_is_seen(github, reads, issue):
    for _ in range(50):
        github.unlabel(issue, "approved")
        github.label(issue, "approved")
    github.label(issue, "bug")
    assert len(reads.item(issue).events) == 100
    github.unlabel(issue, "approved")
    assert reads.item(issue).events[-1].action == "unlabeled"


def test_item_is_followed_through_a_rename_and_a_transfer(github, reads, issue):
    github.comment(issue, "Hello")
    reads.item(issue)
    renamed = github.rename_repo(REPO, "service")
    assert (reads.repository(REPO).name, reads.item(issue).ref) == (renamed, f"{renamed}#1")
    github.open_issue(github.add_repo("octo-owner/lib"), "First")
    moved = github.transfer(f"{renamed}#1", "octo-owner/lib")
    item = reads.item(issue)
    assert (item.ref, item.comments[0].item) == (moved, moved)


@pytest.mark.parametrize("act", ["delete_issue", "uninstall"])
def test_item_out_of_reach_is_not_found(github, reads, issue, act):
    reads.item(issue)
    getattr(github, act)(REPO if act == "uninstall" else issue)
    with pytest.raises(GitHubError) as caught:
        reads.item(issue)
    assert caught.value.kind == "not_found"


def test_reads_go_on_after_a_new_installation_or_revoked_tokens(github, reads, issue):
    before = reads.item(issue)
    github.uninstall(REPO)
    github.install(REPO)
    assert reads.item(issue) == before
    github.revoke_tokens()
    assert reads.item(issue) == before


@pytest.mark.parametrize("part", ["/events", "/comments", "/graphql"])
def test_item_is_never_given_with_a_part_missing(github, reads, issue, part):
    github.fail("*", part, 500, times=None)
    with pytest.raises(GitHubError, match="500"):
        reads.item(issue)


def test_missing_graphql_api_is_named(github, reads, issue):
    github.fail("POST", "/graphql", 404, times=None)
    with pytest.raises(GitHubError, match="no GraphQL API"):
        reads.item(issue)


def test_changes_are_those_since_a_time_and_cost_nothing_when_idle(github, reads):
    for _ in range(60):
        github.open_issue(REPO, "Old", age=1000)
    since = github.now()
    fresh = {github.open_issue(REPO, "New") for _ in range(55)} | {pull := github.open_pull(REPO, "Pull")}
    changes = reads.changes(REPO, since)
    assert {change.ref for change in changes} == fresh
    assert [change.ref for change in changes if change.is_pull] == [pull]
    github.requests.clear()
    assert reads.changes(REPO, since) == changes
    assert [request.status for request in github.requests] == [304, 304]


@pytest.mark.parametrize("label", ["Approved", "go, now", "area/api & more", "✅ ok"])
def test_labelled_items_are_the_open_ones_in_any_letter_case(github, reads, issue, label):
    github.close(github.open_issue(REPO, "Closed", labels=[label]))
    wanted = github.open_issue(REPO, "Open", labels=[label])
    assert reads.labelled(REPO, label.upper()) == [wanted]


def test_title_finds_an_open_issue_and_no_pull_request(github, reads, issue):
    github.open_pull(REPO, "Only a pull")
    assert reads.open_issue_titled(REPO, " add  a FLAG").ref == issue
    assert reads.open_issue_titled(REPO, "Only a pull") is None


def test_people_their_teams_and_roles(github, reads):
    github.add_to_team("octo-owner/leads", "lead")
    github.add_to_team("octo-owner/leads", "invited", state="pending")
    github.set_role(REPO, "lead", "triage")
    assert reads.user(REPO, "LEAD").id == github.user("lead").id
    assert reads.user(REPO, "nobody") is None
    logins = ["lead", "invited", "nobody"]
    assert [reads.in_team(REPO, "octo-owner", "leads", login) for login in logins] == [True, False, False]
    assert [reads.role(REPO, login) for login in logins] == [("triage", "read"), ("", "none"), ("", "none")]
    teams = [reads.team_members(REPO, "octo-owner", team) for team in ("leads", "absent")]
    assert teams == [[reads.user(REPO, "lead")], []]
    listed = {actor.login: (role, base) for actor, role, base in reads.collaborators(REPO)}
    assert listed == {login: reads.role(REPO, login) for login in ("octo-owner", "lead")}


def test_repository_without_the_app_is_an_error_not_an_absent_user(github, reads):
    with pytest.raises(GitHubError, match="not installed on other/lib"):
        reads.user(github.add_repo("other/lib", installed=False), "other")


def test_commit_is_known_by_its_id_or_a_prefix_but_not_by_a_branch(github, reads):
    sha = github.add_commit(REPO)
    found = [reads.commit_exists(REPO, name) for name in (sha, sha[:7].upper(), "0" * 40, "main")]
    assert found == [True, True, False, False]


def test_pull_request_has_its_state_links_and_reviews(github, reads, issue):
    ref = github.open_pull(REPO, "Flag", "Fixes #1", by="builder")
    head = github.push(ref, by="other[bot]")
    github.review(ref, "changes_requested", "No.", comments=[("a.py", 3, "Here.")])
    github.edit_review(ref, github.review(ref, "commented", "Fine."), "Run this", by="builder")
    pull = reads.pull(ref)
    assert (pull.head, pull.is_open, pull.merged_at, pull.closes) == (head, True, None, (issue,))
    assert pull.committers == ("builder", "other[bot]")
    assert [(r.state, r.commit, [each.body for each in r.comments], r.tampered) for r in pull.reviews] == [
        ("changes_requested", head, ["Here."], False),
        ("commented", head, [], True),
    ]
    assert reads.item(ref).is_pull
    github.merge(ref)
    [merged] = reads.pulls_closing(issue)
    assert (merged.is_open, merged.merged_by.login) == (False, "octo-owner")
    assert reads.pulls_closing(ref) == [merged]


def test_reviews_past_the_first_page_are_read(github, reads):
    ref = github.open_pull(REPO, "Flag")
    for number in range(101):
        github.review(ref, "commented", str(number))
    assert [review.body for review in reads.pull(ref).reviews] == [str(number) for number in range(101)]


def test_checks_are_the_newest_of_each_and_a_status_hides_no_run(github, reads):
    ref = github.open_pull(REPO, "Flag")
    assert reads.checks(REPO, github.head(ref)) == ()
    for name, result in [("lint", "failed"), ("lint", "skipped"), ("test", "timed_out"), ("docs", "queued")]:
        github.set_check(ref, name, result)
    github.set_status(ref, "test", "passed")
    expected = [("lint", "passed"), ("test", "failed"), ("docs", "pending"), ("test", "passed")]
    checks = reads.checks(REPO, github.head(ref))
    assert checks == reads.pull(ref).checks == tuple(CheckRun(name=name, result=result) for name, result in expected)


def test_blockers_are_the_linked_issues_and_sub_issues_as_far_as_they_can_be_seen(github, reads, issue):
    done, dropped, waiting = (github.open_issue(REPO, title) for title in ("Done", "Dropped", "Waiting"))
    unseen = github.open_issue(github.add_repo("octo-owner/secret", installed=False), "Unseen")
    github.close(done)
    github.close(dropped, reason="not_planned")
    github.set_blockers(issue, done, unseen)
    github.set_sub_issues(issue, dropped, waiting)
    found = reads.blockers(issue)
    assert [(each.ref, each.state) for each in found.shown] == [
        (done, "completed"),
        (dropped, "dropped"),
        (waiting, "open"),
    ]
    assert found.unseen == 1
    github.without_issue_links()
    assert (reads.blockers(issue).shown, reads.item(issue).default_branch) == ((), "main")


def test_pull_request_that_another_item_waits_for_is_completed_only_by_its_merge(github, reads):
    merged, closed = github.open_pull(REPO, "Merged"), github.open_pull(REPO, "Closed")
    github.merge(merged)
    github.close(closed)
    assert [reads.blocker(ref).state for ref in (merged, closed)] == ["completed", "dropped"]


def test_comments_history_costs_a_request_only_once_one_was_edited(github, reads, issue):
    plain, hidden = github.comment(issue, "As written"), github.comment(issue, "Off topic")
    github.hide_comment(hidden)
    item = reads.item(issue)
    github.requests.clear()
    found = reads.comment_histories(item)
    assert (found[plain.id].body, found[plain.id].hidden, found[hidden.id].hidden) == ("As written", False, True)
    assert not github.requests
    github.edit_comment(plain, "Changed", by="stranger")
    github.edit_comment(plain, "Changed again")
    found = reads.comment_histories(reads.item(issue))
    assert (found[plain.id].body, found[hidden.id].hidden) == ("Changed again", True)
    assert {edit.actor.login for edit in found[plain.id].edits} == {"stranger", plain.by}
