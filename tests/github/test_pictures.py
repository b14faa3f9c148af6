"""Where a picture may be fetched from, with the addresses of github.com and of an Enterprise Server."""

from contextlib import closing

import httpx
import pytest
import respx

from bot.domain.briefs import pictures
from bot.github import pictures as fetching
from bot.github.connection import Connection
from bot.sandbox.github.auth import private_key
from tests.support.simulation import SimulatedClock

ID = "0bec7adc-52c5-432f-bca7-c9a3186649b4"
ASSET, PNG = f"https://github.com/user-attachments/assets/{ID}", b"\x89PNG\r\n\x1a\n"
BUCKET = "https://github-production-user-asset-6210df.s3.amazonaws.com/1/2.png"


@pytest.mark.parametrize(
    ("site", "address", "is_own"),
    [
        ("github.com", ASSET, True),
        ("github.com", f"https://GitHub.com/acme/app/assets/12/{ID}", True),
        ("github.com", "https://private-user-images.githubusercontent.com/1/2.png?jwt=x", True),
        ("github.com", BUCKET, True),
        ("github.com", BUCKET.replace("6210df", "other"), False),
        ("github.com", ASSET.replace("https", "http"), False),
        ("github.com", ASSET.replace("github.com", "github.com:8443"), False),
        ("github.com", ASSET.replace("github.com", "github.com@example.com"), False),
        ("github.com", ASSET.replace("github.com", "github.com.example.com"), False),
        ("github.com", f"{ASSET}/../../../login", False),
        ("github.com", "https://raw.githubusercontent.com/acme/app/main/a.png", False),
        ("github.com", "docs/a.png", False),
        ("github.com", "https://[", False),
        ("git.example.com", f"https://git.example.com/storage/user/5/files/{ID}", True),
        ("git.example.com", f"https://media.git.example.com/user/5/files/{ID}", True),
        ("git.example.com", BUCKET, False),
    ],
)
def test_only_githubs_own_addresses_are_attachments(site, address, is_own):
    assert fetching.is_attachment(address, httpx.URL(f"https://{site}")) is is_own


@pytest.mark.parametrize(
    ("answers", "result"),
    [
        ([httpx.Response(502), httpx.ConnectError("down"), httpx.Response(200, content=PNG)], PNG),
        ([httpx.Response(502)] * 3, pictures.NO_ANSWER),
        ([httpx.Response(404)], pictures.NOT_GIVEN),
        ([httpx.Response(302, headers={"Location": BUCKET})] * 5, pictures.NOT_GIVEN),
        ([httpx.Response(302, headers={"Location": "https://example.com/a.png"})], pictures.LEADS_AWAY),
        ([httpx.Response(200, content=PNG, headers={"Content-Encoding": "other"})], pictures.NO_PICTURE),
    ],
)
def test_a_download_carries_no_credential_and_ends_with_a_picture_or_a_reason(monkeypatch, answers, result):
    monkeypatch.setattr(fetching, "_read_rendered_addresses", lambda *_: [])
    conn = Connection(1, private_key(), "https://api.github.com", clock=SimulatedClock())
    with closing(conn), respx.mock as network:
        network.get(ASSET).respond(302, headers={"Location": BUCKET})
        network.get(BUCKET).mock(side_effect=answers)
        assert list(fetching.fetch_pictures(conn, "acme/app#1", [ASSET])) == [(ASSET, result)]
        assert not any("authorization" in call.request.headers for call in network.calls)
