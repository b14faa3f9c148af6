"""What the local GitHub keeps refusing: locked, archived, deleted, or not permitted."""

import pytest

from tests.support.sandbox_api import PATH, REPO, ask, bearer

COMMENT = f"{PATH}/issues/1/comments"


def statuses(api, comment):
    """Of reading the issue, adding a comment, editing one, adding a label and opening an issue."""
    return [
        api.get(f"{PATH}/issues/1").status_code,
        api.post(COMMENT, json={"body": "Hi"}).status_code,
        api.patch(f"{PATH}/issues/comments/{comment.id}", json={"body": "Edited"}).status_code,
        api.post(f"{PATH}/issues/1/labels", json=["bug"]).status_code,
        api.post(f"{PATH}/issues", json={"title": "New"}).status_code,
    ]


@pytest.mark.parametrize(
    ("act", "expected", "message"),
    [
        (lambda g, ref: g.lock_issue(ref), [200, 403, 403, 200, 201], "issue is locked"),
        (lambda g, ref: g.archive(REPO), [200, 403, 403, 403, 403], "archived so is read-only"),
        (lambda g, ref: g.delete_issue(ref), [410, 410, 404, 410, 201], "was deleted"),
        (lambda g, ref: g.set_permission("issues", "read"), [200, 403, 403, 403, 403], "not accessible by integration"),
        (lambda g, ref: g.set_permission("issues", None), [403] * 5, "not accessible by integration"),
    ],
    ids=["locked", "archived", "deleted", "read only", "withdrawn"],
)
def test_refusal_names_its_cause_and_a_new_token_does_not_help(github, api, issue, act, expected, message):
    comment = github.comment(issue, "Before", by=github.bot_login)
    act(github, issue)
    assert (statuses(api, comment), comment.body) == (expected, "Before")
    assert message in api.post(COMMENT, json={"body": "Hi"}, headers=bearer(github.token(REPO))).json()["message"]


def test_lock_and_archive_show_and_can_be_undone(github, api, issue):
    comment = github.comment(issue, "Before")
    github.lock_issue(issue)
    github.comment(issue, "A collaborator still can")
    github.archive(REPO)
    assert api.get(f"{PATH}/issues/1").json()["locked"] and api.get(PATH).json()["archived"]
    assert ask(api, "issue", 1, "locked repository { isArchived }")[0] == {
        "locked": True,
        "repository": {"isArchived": True},
    }
    with pytest.raises(ValueError, match="archived"):
        github.label(issue, "bug")
    github.archive(REPO, False)
    github.unlock_issue(issue)
    assert statuses(api, comment) == [200, 201, 200, 200, 201]


def test_deleted_issue_is_not_found_by_graphql(github, api, issue):
    github.delete_issue(issue)
    item, [error] = ask(api, "issue", 1, "title")
    assert (item, error["type"]) == (None, "NOT_FOUND")


def test_permission_comes_back_once_accepted_and_for_new_tokens_only(github, api, app_api, issue):
    def may_write(headers=None):
        return api.post(COMMENT, json={"body": "Hi"}, headers=headers).is_success

    github.set_permission("issues", "read")
    github.set_permission("issues", "write", accepted=False)
    levels = [app_api.get(path).json()["permissions"]["issues"] for path in ("/app", f"{PATH}/installation")]
    assert (levels, may_write(bearer(github.token(REPO)))) == (["write", "read"], False)
    github.set_permission("issues", "write")
    assert (may_write(), may_write(bearer(github.token(REPO)))) == (False, True)


def test_withdrawn_permission_ends_its_webhooks(github, issue):
    github.set_permission("issues", None)
    before = len(github.deliveries)
    github.label(issue, "bug")
    assert len(github.deliveries) == before


def test_public_repository_without_the_app_can_be_read_and_not_written(github, api):
    github.open_issue(github.add_repo("other/lib", private=False, installed=False), "T")
    assert api.get("/repos/other/lib/issues/1").status_code == 200
    assert api.post("/repos/other/lib/issues/1/comments", json={"body": "Hi"}).status_code == 403
