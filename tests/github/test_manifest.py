"""Trading the code from GitHub's redirect for a new App's credentials."""

import httpx
import pytest

from bot.github.errors import GitHubError
from bot.github.manifest import convert_manifest
from bot.github.transport.endpoint import Endpoint

API = "https://git.test/api/v3"


@pytest.fixture
def conversion(mock, monkeypatch):
    monkeypatch.setattr(Endpoint, "transport", lambda _: httpx.MockTransport(mock.handler))
    return mock.post(f"{API}/app-manifests/c0de/conversions")


def test_code_gives_credentials_that_are_not_printed(conversion):
    conversion.respond(201, json={"id": 5, "slug": "a", "html_url": "u", "pem": "PEM", "webhook_secret": None, "x": 1})
    app = convert_manifest(API, "c0de")
    assert (app.id, app.pem, app.webhook_secret) == (5, "PEM", None)
    assert "PEM" not in repr(app)


@pytest.mark.parametrize(
    "reply", [httpx.Response(404), httpx.Response(201, json={"pem": "PEM"}), httpx.ReadTimeout("")]
)
def test_failure_is_not_repeated_and_shows_no_secret(conversion, reply):
    conversion.mock(side_effect=[reply])
    with pytest.raises(GitHubError) as caught:
        convert_manifest(API, "c0de")
    assert not any(secret in str(caught.value.reason) for secret in ("c0de", "PEM"))
    assert conversion.call_count == 1
