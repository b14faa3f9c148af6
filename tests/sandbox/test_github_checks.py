"""Check suites, workflow runs and required checks on the local GitHub."""

import pytest

from tests.support.sandbox_api import PATH, REPO, bearer


@pytest.fixture
def pull(github):
    return github.open_pull(REPO, "Change")


def runs(api, query=""):
    return api.get(f"{PATH}/commits/change-1/check-runs?{query}").json()["check_runs"]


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


@pytest.mark.parametrize(
    ("second", "latest", "suites"),
    [
        ({}, ["success"], 1),
        ({"workflow": "Docs"}, ["success", "failure"], 2),
        ({"event": "push"}, ["success", "failure"], 2),
        ({"new_run": True}, ["success", "failure"], 2),
        ({"app": "circleci"}, ["success", "failure"], 2),
    ],
)
def test_latest_hides_only_what_was_rerun_in_the_same_suite(github, api, pull, second, latest, suites):
    github.set_check(pull, "test", "failed")
    github.set_check(pull, "test", "passed", **second)
    assert [run["conclusion"] for run in runs(api)] == latest
    every = runs(api, "filter=all")
    assert (len(every), len({run["check_suite"]["id"] for run in every})) == (2, suites)


def test_unfinished_run_keeps_its_id_and_the_suite_ends_with_its_last_run(github, api, pull):
    for name, result in [("test", "pending"), ("lint", "cancelled"), ("test", "passed")]:
        github.set_check(pull, name, result)
    begun, _, ended, suite = sent = github.deliveries[-4:]
    assert [(each.event, each.action) for each in sent] == [
        ("check_run", "created"),
        ("check_run", "completed"),
        ("check_run", "completed"),
        ("check_suite", "completed"),
    ]
    assert begun.payload["check_run"]["id"] == ended.payload["check_run"]["id"]
    assert (suite.payload["check_suite"]["conclusion"], len(runs(api, "filter=all"))) == ("cancelled", 2)


def test_workflow_runs_tell_each_suites_workflow_and_event(github, api, pull):
    github.set_permission("actions", "read")
    github.set_check(pull, "test", "failed")
    head = github.push(pull)
    for more in ({}, {}, {"new_run": True}, {"event": "push"}, {"workflow": "Docs"}, {"app": "circleci"}):
        github.set_check(pull, "test", "passed", **more)
    reply = api.get(f"{PATH}/actions/runs?head_sha={head}", headers=bearer(github.token(REPO)))
    rows = reply.json()["workflow_runs"]
    assert [(row["name"], row["event"], row["run_number"], row["run_attempt"]) for row in rows] == [
        ("Docs", "pull_request", 1, 1),
        ("CI", "push", 4, 1),
        ("CI", "pull_request", 3, 1),
        ("CI", "pull_request", 2, 2),
    ]
    assert len({row["workflow_id"] for row in rows}) == 2
    suites = [run["check_suite"]["id"] for run in runs(api) if run["app"]["slug"] == "github-actions"]
    assert [row["check_suite_id"] for row in rows] == suites


@pytest.mark.parametrize(("private", "status"), [(True, 403), (False, 200)])
def test_workflow_runs_of_a_private_repository_need_their_own_permission(github, api, private, status):
    github.set_permission("actions", None)
    github.set_private(REPO, private)
    assert api.get(f"{PATH}/actions/runs").status_code == status


def test_protection_and_rulesets_each_show_only_their_own_checks_of_that_branch(github, api, pull):
    github.set_check(pull, "test", "passed")
    github.require_checks(REPO, "test", branch="release/1", app="github-actions")
    github.require_checks(REPO, "lint", branch="release/1", ruleset=True)
    protection = api.get(f"{PATH}/branches/release%2F1").json()["protection"]["required_status_checks"]
    assert protection["checks"] == [{"context": "test", "app_id": runs(api)[0]["app"]["id"]}]
    other, rule = api.get(f"{PATH}/rules/branches/release/1").json()
    assert ("parameters" in other, rule["parameters"]["required_status_checks"]) == (False, [{"context": "lint"}])
    assert api.get(f"{PATH}/branches/main").json()["protection"]["required_status_checks"]["contexts"] == []
    assert api.get(f"{PATH}/rules/branches/unknown").json() == []
    assert api.get(f"{PATH}/branches/unknown").status_code == 404


@pytest.mark.parametrize(("private", "status"), [(True, 403), (False, 200)])
def test_free_plan_has_rulesets_in_public_repositories_only(github, api, private, status):
    github.repo(REPO).free_plan = True
    github.set_private(REPO, private)
    assert api.get(f"{PATH}/rules/branches/main").status_code == status
