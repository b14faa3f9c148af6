import time
from contextlib import closing

import httpx
import pytest
import respx
from tenacity import wait_none

from bot.clock import Clock
from bot.github import connection, keys
from bot.github.connection import Connection
from bot.github.reads import Reads
from bot.github.writes import Writes
from bot.sandbox.github import Sandbox
from bot.sandbox.github.auth import private_key
from tests.support.sandbox_api import PATH, REPO


@pytest.fixture(scope="session")
def signing_key():
    return keys.signing_key(private_key())


@pytest.fixture(autouse=True)
def no_pause_between_retries(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_WAIT", wait_none())


class StillClock(Clock):
    """The time of tokens and limits. Only a test or a sleep moves it."""

    def __init__(self):
        self.at = int(time.time())

    def now(self):
        return self.at

    monotonic = now

    def sleep(self, seconds):
        self.at += seconds


@pytest.fixture
def clock():
    return StillClock()


@pytest.fixture
def github():
    with Sandbox() as sandbox:
        sandbox.add_repo(REPO, labels=["Approved", "bug"])
        yield sandbox


@pytest.fixture
def issue(github):
    return github.open_issue(REPO, "Add a flag", "As discussed.", by="author")


@pytest.fixture
def conn(github, clock):
    transport = httpx.HTTPTransport(verify=False)  # plain HTTP, and certificates are slow to load
    with closing(
        Connection(github.app_id, github.private_key, github.url, write_spacing=0, transport=transport, clock=clock)
    ) as made:
        yield made


@pytest.fixture
def reads(conn):
    return Reads(conn)


@pytest.fixture
def writes(conn):
    return Writes(conn)


@pytest.fixture
def mock():
    """A GitHub of canned replies, on which the App is installed. Nothing reaches a socket."""
    router = respx.Router(assert_all_called=False)
    router.get(path__regex=f"{PATH}/installation$", name="installation").respond(json={"id": 7})
    router.post(path__regex="/app/installations/7/access_tokens$", name="mint").mock(
        side_effect=lambda request, route: httpx.Response(
            201,
            json={"token": f"ghs_{route.call_count + 1}", "expires_at": "2030-01-01T01:00:00Z"},
            headers={"Date": "Tue, 01 Jan 2030 00:00:00 GMT"},
        )
    )
    return router


@pytest.fixture
def connect(mock, clock):
    made = []

    def connect(url="https://api.github.test", write_spacing=0, **options):
        transport = httpx.MockTransport(mock.handler)
        made.append(
            Connection(1, private_key(), url, write_spacing=write_spacing, transport=transport, clock=clock, **options)
        )
        return made[-1]

    yield connect
    for each in made:
        each.close()
