"""Release 0.1.0, taken from git's history, begins some work, and this code finishes it on the same store."""

import io
import json
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support import extras
from tests.support.waiting import eventually
from tests.support.world import COORDINATOR

RELEASE = "5b49878"


class OldService:
    def __init__(self, world, code):
        world.write_policy()
        options = {"env": world.env() | {"PYTHONPATH": str(code)}, "cwd": code}
        made = subprocess.check_output([*COORDINATOR, "token", "create", "--role", "owner", "--json"], **options)
        headers = {"Authorization": f"Bearer {json.loads(made)['token']}"}
        self.http = httpx.Client(base_url=world.settings.url, headers=headers, trust_env=False, timeout=60)
        self.process = subprocess.Popen([*COORDINATOR, "serve"], stderr=subprocess.DEVNULL, **options)

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success

    def __call__(self, operation, **fields):
        return self.http.post(f"/api/{operation}", json=fields).raise_for_status().json()

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.wait(60)


@pytest.fixture
def old(world, builder, tmp_path):
    command = [extras.program("git"), "archive", RELEASE, "bot", "app.yml"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        extras.missing("this clone's history lacks release 0.1.0")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "old", filter="data")
    service = OldService(world, tmp_path / "old")
    try:
        eventually(service.is_up, 60)
        yield service
    finally:
        service.stop()


def test_work_that_is_under_way_carries_on(world, builder, old):
    first = world.labelled("First")
    working = eventually(lambda: (status := old("status", ref=first))["state"] == "sent" and status["handoff_id"])
    second = world.labelled("Second")
    eventually(lambda: old("status", ref=second)["reason"])
    old("accept", id=working, summary="Starting with the parser.")
    old("capture", id=working, kind="decision", summary="Dates stay in UTC.")
    old("ask", id=working, text="Keep the old flag?")
    world.wait_for_comment(first, "Keep the old flag?")
    before = old("status", ref=first)
    old.stop()

    world.start()
    after = world.status(first)
    for name in ("state", "handoff_id", "authorized_by", "attempts", "notes", "questions", "sender", "session_id"):
        assert after[name] == before[name]
    assert [found["handoff_id"] for found in world.ok("search", query="parser")["handoffs"]] == [working]
    world.ok("reply", id=working, text="Yes.")
    builder.release()
    eventually(lambda: len(builder.messages()) == 2)
    world.ok("complete", id=working, source_refs=["https://example.com/log"])
    assert world.ok("verify", id=working, accept_all_criteria=True)["state"] == "verified"
    world.wait_for(second, "sent")
    assert len(builder.messages()) == 3
    assert world.read(lambda tx: tx.audit.fault(whole=True)) is None
