"""The local GitHub's App: its credentials, installations and manifest flow."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.sandbox_api import PATH, REPO, START, app_jwt, bearer, client

MANIFEST = {
    "name": "My <Bot>",
    "url": "http://127.0.0.1/",
    "redirect_url": "http://127.0.0.1/back",
    "setup_url": "http://127.0.0.1/installed",
    "default_permissions": {"issues": "write"},
}


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({}, 200),
        ({"exp": START - 1}, 401),
        ({"exp": START + 601}, 401),
        ({"iat": START + 60}, 401),
        ({"exp": "soon"}, 401),
        ({"iss": "1"}, 404),
    ],
)
def test_jwt_claims_are_checked(github, api, claims, status):
    assert api.get("/app", headers=bearer(app_jwt(github, **claims))).status_code == status


def test_credentials_do_not_stand_in_for_each_other(github, api, app_api):
    other_key = rsa.generate_private_key(65537, 2048)
    assert api.get("/app", headers=bearer(app_jwt(github, other_key))).status_code == 401
    assert api.get("/app").status_code == app_api.get(PATH).status_code == 401


@pytest.mark.parametrize(
    "end", [lambda g: g.advance(3600), lambda g: g.revoke_tokens(), lambda g: g.uninstall("octo-owner")]
)
def test_token_ends(github, api, end):
    assert api.get(PATH).status_code == 200
    end(github)
    assert api.get(PATH).status_code == 401


def test_token_can_only_narrow(github, app_api, issue):
    github.add_repo("octo-owner/lib")
    mint = app_api.get(f"{PATH}/installation").json()["access_tokens_url"]
    assert app_api.post(mint, json={"permissions": {"contents": "write"}}).status_code == 422
    assert app_api.post(mint, json={"repositories": ["other"]}).status_code == 422
    token = app_api.post(mint, json={"permissions": {"issues": "read"}, "repositories": ["app"]}).json()["token"]
    with client(github, token) as narrow:
        assert narrow.get(f"{PATH}/issues/1").status_code == 200
        assert narrow.post(f"{PATH}/issues/1/comments", json={"body": "Hi"}).status_code == 403
        assert narrow.get("/repos/octo-owner/lib").status_code == 404


def test_labelling_a_pull_request_needs_its_own_permission(github):
    github.open_pull(REPO, "Change")
    github.set_permission("pull_requests", "read")
    with client(github, github.token(REPO)) as http:
        assert http.post(f"{PATH}/issues/1/labels", json=["bug"]).status_code == 403


def test_other_accounts_repository_is_hidden(github, api):
    github.app.public = True
    github.add_repo("acme/secret")
    assert api.get("/repos/acme/secret").status_code == 404
    assert [row["full_name"] for row in api.get("/installation/repositories").json()["repositories"]] == [REPO]


def test_private_app_is_installed_on_its_owners_account_alone(github):
    with pytest.raises(ValueError, match="private to octo-owner"):
        github.add_repo("acme/site")
    github.add_repo("acme/site", installed=False)
    with pytest.raises(ValueError, match="private to octo-owner"):
        github.install("acme")
    github.app.public = True
    assert github.install("acme") == github.installation_for(github.repo("acme/site")).id


def test_anyone_can_tell_an_organization_from_a_person(github):
    github.add_org("acme")
    with client(github) as browser:
        assert [browser.get(f"/users/{name}").json()["type"] for name in ("acme", "octo-owner")] == [
            "Organization",
            "User",
        ]
        assert browser.get("/users/acme", headers=bearer("wrong")).status_code == 401
        form = {"manifest": json.dumps(MANIFEST)}
        assert browser.post("/organizations/octo-owner/settings/apps/new", data=form).status_code == 404


@pytest.mark.parametrize(("more", "public"), [({}, False), ({"public": False}, False), ({"public": True}, True)])
def test_manifest_says_whether_the_app_is_public(github, api, more, public):
    api.post(confirm(api, "/settings/apps/new", **more))
    assert github.app.public == public


def confirm(browser, page, **more):
    reply = browser.post(f"{page}?state=abc", data={"manifest": json.dumps(MANIFEST | more), "confirm": "yes"})
    query = parse_qs(urlsplit(reply.headers["Location"]).query)
    assert query["state"] == ["abc"]
    return f"/app-manifests/{query['code'][0]}/conversions"


@pytest.mark.parametrize(("place", "owner"), [("", "octo-owner"), ("/organizations/acme", "acme")])
def test_manifest_makes_an_app_that_still_has_to_be_installed(github, app_api, place, owner):
    github.add_org("acme")
    github.add_repo("acme/site", installed=False)
    with client(github) as browser:
        page = browser.post(f"{place}/settings/apps/new", data={"manifest": json.dumps(MANIFEST)}).text
        assert f"Create GitHub App for {owner}" in page
        assert "<Bot>" not in page
        conversion = confirm(browser, f"{place}/settings/apps/new")
        app = browser.post(conversion).json()
        assert (app["slug"], app["pem"], app["webhook_secret"]) == ("my-bot", github.private_key, None)
        assert browser.post(conversion).status_code == 404
        assert app_api.get("/app/installations").json() == []
        assert "<button>Install</button>" in browser.get(f"{app['html_url']}/installations/new").text
        assert "installation_id=" in browser.post("/apps/my-bot/installations").headers["Location"]
    assert [row["account"]["login"] for row in app_api.get("/app/installations").json()] == [owner]
    assert github.writes == []


def test_manifest_code_lasts_an_hour(github, api):
    conversion = confirm(api, "/settings/apps/new")
    github.advance(3601)
    assert api.post(conversion).status_code == 404


@pytest.mark.parametrize("manifest", ["", "[]", "{}", json.dumps(MANIFEST | {"hook_attributes": {"active": False}})])
def test_broken_manifest_is_refused(api, manifest):
    assert api.post("/settings/apps/new", data={"manifest": manifest}).status_code == 422
