"""The local GitHub against GitHub's official schemas and payloads."""

import json
import subprocess
import sys

import pytest
from graphql import is_enum_type, is_input_object_type, is_scalar_type, is_union_type

from bot.sandbox.github.routes.graph import schema
from tests.support import extras, schemas
from tests.support.sandbox_api import PATH, REPO, app_jwt, bearer, client


@pytest.fixture
def busy(github, issue):
    """One of everything. Returns the ids that paths need."""
    github.webhook_url = "http://127.0.0.1:0/webhook"
    with github.webhooks_dropped():
        github.label(issue, "approved", via_app="helper")
        github.unlabel(issue, "approved", by="other[bot]")
        github.label(issue, "area/api")
        github.label(issue, "bug")
        github.edit(issue, title="Add two flags", body="Two.")
        github.add_to_team("octo-owner/leads", "author")
        pull = github.open_pull(REPO, "Flags", "Fixes #1", by="builder")
        sha = github.push(pull)
        for result in ("passed", "failed", "pending"):
            github.set_check(pull, result, result)
            github.set_status(pull, result, result)
        github.review(pull, "changes_requested", "No.", comments=[("a.py", 3, "Here.")])
        comment = github.comment(issue, "Hello", by="other[bot]")
    ids = {"installation": github.install(REPO), "delivery": github.deliveries[-1].id, "user": github.user("author").id}
    return {"sha": sha, "comment": comment.id, **ids}


READS = "/issues /issues/1 /issues/2 /issues/events /issues/comments /issues/comments/{comment} /issues/1/comments"
READS += " /issues/1/events /issues/1/labels /labels /labels/bug /pulls /pulls/2 /pulls/2/commits /pulls/2/reviews"
READS += " /commits/{sha}/check-runs /commits/{sha}/status /collaborators/author/permission"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        *[("GET", PATH + path, None) for path in ["", *READS.split()]],
        ("GET", "/installation/repositories", None),
        ("GET", "/rate_limit", None),
        ("GET", "/users/author", None),
        ("GET", "/user/{user}", None),
        ("GET", "/orgs/octo-owner/teams/leads/memberships/author", None),
        ("POST", PATH + "/issues", {"title": "New", "labels": ["bug"]}),
        ("PATCH", PATH + "/issues/1", {"state": "closed"}),
        ("POST", PATH + "/issues/1/comments", {"body": "Hi"}),
        ("PATCH", PATH + "/issues/comments/{comment}", {"body": "Hi"}),
        ("DELETE", PATH + "/issues/comments/{comment}", None),
        ("POST", PATH + "/issues/1/labels", {"labels": ["blocked"]}),
        ("DELETE", PATH + "/issues/1/labels/area%2Fapi", None),
        ("POST", PATH + "/labels", {"name": "new"}),
        ("DELETE", "/installation/token", None),
        ("GET", "/app", None),
        ("GET", "/app/installations", None),
        ("GET", "/app/installations/{installation}", None),
        ("GET", PATH + "/installation", None),
        ("POST", "/app/installations/{installation}/access_tokens", {"repositories": ["app"]}),
        ("GET", "/app/hook/config", None),
        ("GET", "/app/hook/deliveries", None),
        ("GET", "/app/hook/deliveries/{delivery}", None),
    ],
)
def test_reply_fits_the_official_schema(github, api, busy, method, path, body):
    as_app = path.startswith("/app") or path.endswith("/installation")
    reply = api.request(method, path.format(**busy), json=body, headers=bearer(app_jwt(github)) if as_app else None)
    assert reply.is_success
    assert reply.content != b"[]"
    assert schemas.reply_errors(reply) == []


VALIDATE = """
import json, sys
from githubkit_schemas.latest import models
for name, reply in json.load(sys.stdin).items():
    getattr(models, name).model_validate(reply)
"""


def test_replies_outside_the_subset_fit_the_models_made_from_the_whole_description(github, busy):
    """In a process of its own, as another test holds that the service never loads these models."""
    github.set_permission("actions", "read")
    for ruleset in (False, True):
        github.require_checks(REPO, "test", ruleset=ruleset, app="github-actions")
    with client(github, github.token(REPO)) as api:
        run = api.get(f"{PATH}/actions/runs").json()["workflow_runs"][0]
        replies = {
            "WorkflowRun": run,
            "Job": api.get(run["jobs_url"]).json()["jobs"][0],
            "Workflow": api.get(f"{PATH}/actions/workflows/{run['workflow_id']}").json(),
            "PublicUser": api.get("/user", headers=bearer(github.user_token("author"))).json(),
            "BranchWithProtection": api.get(f"{PATH}/branches/main").json(),
            "RepositoryRuleDetailedOneof8": api.get(f"{PATH}/rules/branches/main").json()[-1],
        }
    run = subprocess.run(
        [sys.executable, "-c", VALIDATE], input=json.dumps(replies), text=True, capture_output=True, check=False
    )
    assert run.returncode == 0, run.stderr


def test_refusals_fit_the_official_schema(github, api, issue):
    github.lock_issue(issue)
    assert schemas.reply_errors(api.post(f"{PATH}/issues/1/comments", json={"body": "Hi"})) == []
    assert schemas.reply_errors(api.get(f"{PATH}/issues/1/events")) == []
    assert schemas.reply_errors(api.post(f"{PATH}/issues", json={})) == []
    assert schemas.reply_errors(api.get(f"{PATH}/issues/9")) == []


def test_schema_check_notices_a_wrong_reply(api, issue):
    assert len(schemas.errors("issue", api.get(f"{PATH}/issues/1").json() | {"number": "1", "title": None})) == 2


def test_graphql_schema_is_a_subset_of_the_official_one():
    official = schemas.graphql_schema()
    for name, ours in schema().type_map.items():
        theirs = official.type_map[name]
        assert type(ours) is type(theirs), name
        if is_enum_type(ours):
            assert set(ours.values) <= set(theirs.values), name
        elif is_union_type(ours):
            assert {each.name for each in ours.types} <= {each.name for each in theirs.types}, name
        elif is_input_object_type(ours):
            fields = [{(key, str(field.type)) for key, field in each.fields.items()} for each in (ours, theirs)]
            assert {(key, kind) for key, kind in fields[1] if kind.endswith("!")} <= fields[0] <= fields[1], name
        elif not is_scalar_type(ours):
            assert {each.name for each in ours.interfaces} <= {each.name for each in theirs.interfaces}, name
            for key, field in ours.fields.items():
                assert str(field.type) == str(theirs.fields[key].type), (name, key)
                arguments = [{(k, str(v.type)) for k, v in each.args.items()} for each in (field, theirs.fields[key])]
                assert arguments[0] <= arguments[1], (name, key)


def test_payloads_have_the_parts_that_real_ones_always_have(github, issue, busy):
    github.add_repo("octo-owner/lib")
    github.edit_comment(busy["comment"], "Edited")
    github.delete_comment(busy["comment"])
    github.rename_label(REPO, "bug", "fault")
    github.delete_label(REPO, "fault")
    github.merge(f"{REPO}#2")
    github.reopen(issue)
    github.lock_issue(issue)
    github.unlock_issue(issue)
    github.set_permission("actions", "read")
    github.delete_issue(github.transfer(issue, "octo-owner/lib"))
    github.uninstall("octo-owner/lib")
    github.uninstall(REPO)
    compared = set()
    for delivery in github.deliveries:
        paths = extras.third_party("webhook-examples").glob(f"{delivery.event}/{delivery.action}.*json")
        if examples := [set(json.loads(path.read_text())) - {"organization", "requester"} for path in paths]:
            assert set.intersection(*examples) <= set(delivery.payload), (delivery.event, delivery.action)
            compared.add((delivery.event, delivery.action))
    assert len(compared) >= 21
