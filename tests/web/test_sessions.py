"""Signing in to the dashboard, and out."""

from contextlib import closing

import pytest
from starlette.testclient import TestClient

from bot.flows import tokens
from bot.flows.audit import verification
from bot.flows.service import Service
from bot.store.database import Store
from bot.web.app import make_app
from bot.web.dashboard import COOKIE
from tests.support.simulation import Simulation


@pytest.fixture
def world(tmp_path, database_url):
    with Simulation(tmp_path) as made:
        made.variables["DATABASE_URL"] = database_url
        made.start()
        yield made


def ask(service, method, path, cookie=None, **options):
    """As any program can, that has the cookie."""
    headers = options.pop("headers", {}) | ({"Cookie": f"{COOKIE}={cookie}"} if cookie else {})
    client = TestClient(make_app(service), follow_redirects=False)
    return client.request(method, path, headers=headers, **options)


def sign_in(world, cookie=None):
    return ask(world.service, "POST", "/login", cookie, data={"token": world.token("owner")}).cookies[COOKIE]


def test_signing_out_ends_that_session_on_every_replica(world):
    cookie, elsewhere = sign_in(world), sign_in(world)
    with (
        Store(world.settings, world.clock) as store,
        closing(Service.open(world.settings, store, world.service.policy)) as replica,
    ):
        assert ask(replica, "GET", "/", cookie).status_code == 200
        assert ask(world.service, "POST", "/logout", cookie).status_code == 303
        assert [ask(replica, "GET", "/", each).status_code for each in (cookie, elsewhere)] == [401, 200]


ENDINGS = {
    "a week passes": lambda world, cookie: world.sleep(tokens.SESSION_SECONDS),
    "its token is revoked": lambda world, cookie: tokens.revoke(world.service.store, "owner"),
    "the key is rotated": lambda world, cookie: verification.rotate(world.service.store),
    "the browser signs in anew": sign_in,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_session_ends_when(world, ending):
    cookie = sign_in(world)
    assert ask(world.service, "GET", "/", cookie).status_code == 200
    ENDINGS[ending](world, cookie)
    assert ask(world.service, "GET", "/", cookie).status_code == 401


def test_an_owners_cookie_only_lets_one_look(world):
    cookie = sign_in(world)
    assert tokens.signed_in(world.service.store, cookie)[0].role == "auditor"
    assert ask(world.service, "POST", "/api/whoami", cookie).status_code == 401
    assert ask(world.service, "POST", "/api/whoami", headers={"Authorization": f"Bearer {cookie}"}).status_code == 401
    assert ask(world.service, "POST", "/login", data={"token": cookie}).status_code == 401


@pytest.mark.parametrize("path", ["/login", "/logout"])
@pytest.mark.parametrize(("site", "status"), [("same-origin", 303), ("same-site", 403), ("cross-site", 403)])
def test_a_page_on_another_port_cannot_send_the_forms(world, path, site, status):
    cookie, form = sign_in(world), {"token": world.token("auditor")}
    assert ask(world.service, "POST", path, cookie, data=form, headers={"Sec-Fetch-Site": site}).status_code == status
    assert bool(tokens.signed_in(world.service.store, cookie)) == (status == 403)
