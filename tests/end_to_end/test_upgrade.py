"""An earlier release, taken from git's history, begins some work, and this code finishes it on the same store."""

import io
import json
import subprocess
import tarfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from bot.sandbox.stage import OWNER, REPO
from tests.support import extras
from tests.support.authenticator import Authenticator
from tests.support.waiting import eventually
from tests.support.world import BRIEF, COORDINATOR

pytestmark = pytest.mark.long

RELEASES = {"0.1.0": "5b49878", "0.2.0": "72b2c88"}


class OldService:
    def __init__(self, world, code):
        world.write_policy()
        self._options = {"env": world.env() | {"PYTHONPATH": str(code)}, "cwd": code}
        self.tokens = {"owner": self.make_token("--role", "owner")}
        self.http = httpx.Client(base_url=world.settings.url, trust_env=False, timeout=60)
        self.process = subprocess.Popen([*COORDINATOR, "serve"], stderr=subprocess.DEVNULL, **self._options)

    def make_token(self, *flags):
        made = subprocess.check_output([*COORDINATOR, "token", "create", *flags, "--json"], **self._options)
        return json.loads(made)["token"]

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success

    def __call__(self, operation, by="owner", **fields):
        headers = {"Authorization": f"Bearer {self.tokens[by]}"}
        return self.http.post(f"/api/{operation}", json=fields, headers=headers).json()

    def sent(self, ref):
        return eventually(lambda: (status := self("status", ref=ref))["state"] == "sent" and status["handoff_id"])

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.wait(60)


@pytest.fixture
def start_old(world, tmp_path):
    with ExitStack() as stack:

        def start(release):
            command = [extras.program("git"), "archive", RELEASES[release], "bot", "app.yml"]
            archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
            if archive.returncode:
                extras.missing(f"this clone's history lacks release {release}")
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(tmp_path / "old", filter="data")
            service = OldService(world, tmp_path / "old")
            stack.callback(service.stop)
            eventually(service.is_up, 60)
            return service

        yield start


def test_work_that_is_under_way_carries_on(world, builder, start_old):
    old = start_old("0.1.0")
    first = world.labelled("First")
    working = old.sent(first)
    second = world.labelled("Second")
    eventually(lambda: old("status", ref=second)["reason"])
    old("accept", id=working, summary="Starting with the parser.")
    old("capture", id=working, kind="decision", summary="Dates stay in UTC.")
    old("ask", id=working, text="Keep the old flag?")
    world.wait_for_comment(first, "Keep the old flag?")
    world.github.comment(first, "Nice weather today.")  # which was no answer when it was written
    before = old("status", ref=first)
    old.stop()

    world.start()
    world.settle()
    after = world.status(first)
    for name in ("state", "handoff_id", "authorized_by", "attempts", "notes", "questions", "sender", "session_id"):
        assert after[name] == before[name]
    assert [found["handoff_id"] for found in world.ok("search", query="parser")["handoffs"]] == [working]
    world.github.comment(first, "Yes.")
    builder.release()
    eventually(lambda: len(builder.messages()) == 2)
    assert "> Yes." in builder.messages()[1]
    world.ok("complete", id=working, source_refs=["https://example.com/log"])
    assert world.ok("verify", id=working, accept_all_criteria=True)["state"] == "verified"
    world.wait_for(second, "sent")
    assert len(builder.messages()) == 3
    assert world.read(lambda tx: tx.audit.fault(whole=True)) is None


def test_a_plain_review_from_before_the_upgrade_is_no_rework(world, builder, start_old):
    old = start_old("0.1.0")
    old.sent(ref := world.labelled())
    pull = world.pull(ref)
    builder.release()
    eventually(lambda: old("status", ref=ref)["state"] == "completed")
    world.github.review(pull, "commented", "No change needed.")
    old.stop()

    world.start()
    world.wait_for(ref, "completed", "needs_merge", 60)
    world.github.review(pull, "commented", "Rename the flag.")
    eventually(lambda: len(builder.messages()) == 2)
    assert "Rename the flag." in builder.messages()[1] and "No change needed." not in builder.messages()[1]


def test_all_that_waited_for_the_owner_can_still_be_answered(world, builder, start_old):
    second = world.agent("second", github="octo-second")
    second.hold()
    world.agent("third", in_rule=False)
    world.github.repo(REPO).private = True
    world.policy["labels"]["signed"] = {"agents": ["second"]}
    world.rule["agents"] = ["builder"]
    old = start_old("0.2.0")
    old.tokens |= {"builder": old.make_token("--role", "agent", "--agent", "builder")}
    old.tokens |= {"coordinator": old.make_token("--role", "coordinator")}
    asking, signing = world.labelled(), world.github.open_issue(REPO, "Two", "Text", age=600)
    world.github.label(signing, "signed")
    for ref, question in ((asking, "Keep the old flag?"), (signing, "Drop the table?")):
        old("ask", id=old.sent(ref), text=question)
        world.wait_for_comment(ref, question)
    world.policy["labels"]["signed"]["passkey"] = True
    world.write_policy()
    eventually(lambda: old("policy_check")["grants"][-1]["options"].get("passkey"))
    world.github.comment(signing, "No, keep it.")
    world.wait_for_comment(signing, "is kept")
    drafted = world.labelled()
    old("cancel", id=eventually(lambda: old("status", ref=drafted)["handoff_id"]))
    draft = old("offer", by="coordinator", task_ref=drafted, agent="third", allowed_actions=["comment"], **BRIEF)
    world.wait_for_comment(drafted, "here is a draft")
    write = old("comment", by="coordinator", item=drafted, body="From before.", reason="A test")["write_id"]
    hook = {"by": "builder", "key": "1", "tool": "Bash", "text": "make deploy"}
    assert old("permission", **hook)["waiting"]
    world.wait_for_comment(asking, "make deploy")
    old.stop()

    calls = len(mentions_of_owner(world, asking, signing, drafted))
    world.start()
    world.settle()
    waiting = sorted(need["request"] for need in world.ok("report")["needs_owner"])
    assert waiting == ["confirm", "permission", "question", "question", "sign", "write"]
    assert len(mentions_of_owner(world, asking, signing, drafted)) == calls
    world.github.comment(asking, "/handoff allow")
    world.github.comment(asking, "Yes.")
    world.github.comment(drafted, f"/handoff confirm {draft['handoff_id']} third")
    world.ok("confirm", id=write, target=drafted)
    Authenticator(world).sign()
    assert eventually(lambda: world.ok("permission", **hook)["decision"]) == "allow"
    for agent, said in ((builder, ("Keep the old flag?", "Yes.")), (second, ("Drop the table?", "No, keep it."))):
        agent.finish()
        [told] = eventually(lambda agent=agent: agent.messages()[1:])
        assert all(f"> {words}" in told for words in said)
    world.wait_for(draft["handoff_id"], "sent")
    assert world.wait_for_comment(drafted, "From before.") and world.read(lambda tx: tx.audit.fault(whole=True)) is None


def mentions_of_owner(world, *refs):
    return [body for ref in refs for body in world.comments(ref) if body.startswith(f"@{OWNER}")]
