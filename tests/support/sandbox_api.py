"""Fixtures for calling the local GitHub's API bare, with no client of ours in between."""

import shutil

import httpx
import jwt
import pytest

from bot.sandbox.github import Sandbox

REPO = "octo-owner/app"
PATH = f"/repos/{REPO}"
REAL_GH = shutil.which("gh")  # found before tests/conftest.py puts its stand-in on the PATH. Give it a home of its own
START = 1_800_000_000


def app_jwt(github, key=None, **claims):
    now = int(github.now())
    return jwt.encode(
        {"iss": str(github.app_id), "iat": now, "exp": now + 600} | claims, key or github.private_key, "RS256"
    )


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def client(github, token=None):
    # No certificates are loaded for plain HTTP, which would take longer than most of these tests.
    return httpx.Client(base_url=github.url, headers=bearer(token) if token else {}, trust_env=False, verify=False)


def ask(api, field, number, selection, path="/graphql"):
    """What GraphQL says of an "issue" or a "pullRequest" in REPO, and its errors."""
    query = f'{{ repository(owner: "octo-owner", name: "app") {{ {field}(number: {number}) {{ {selection} }} }} }}'
    reply = api.post(path, json={"query": query}).raise_for_status().json()
    return reply["data"]["repository"][field], reply.get("errors", [])


@pytest.fixture
def github():
    with Sandbox(clock=lambda: START + 0.75) as sandbox:
        sandbox.add_repo(REPO, labels=["Approved", "bug"])
        yield sandbox


@pytest.fixture
def issue(github):
    return github.open_issue(REPO, "Add a flag", "As discussed.", by="author")


@pytest.fixture
def api(github):
    with client(github, github.token(REPO)) as http:
        yield http


@pytest.fixture
def app_api(github):
    with client(github, app_jwt(github)) as http:
        yield http
