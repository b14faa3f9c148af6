"""The command against the whole service: exit statuses and the fields of `--json`."""

import json
from pathlib import Path

import pytest

from bot.sandbox.stage import LABEL, REPO
from tests.support.packets import EXAMPLES
from tests.support.waiting import eventually
from tests.support.world import BRIEF


@pytest.fixture
def builder(world):
    agent = world.agent("builder")
    agent.hold()
    world.policy["labels"]["tracked"] = {"agents": []}
    world.github.create_label(REPO, "tracked")
    world.start()
    return agent


@pytest.fixture
def run(world, builder, cli, monkeypatch):
    def run(*words, by="owner", refused=None, cwd=world.folder):
        for name, value in (world.environ | {"COORDINATOR_TOKEN": by and world.token(by)}).items():
            monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, value)
        monkeypatch.chdir(cwd)
        done = cli(*words, "--json")
        answer = done.json
        error = answer["error"]
        assert (error and error["kind"], done.code, done.err) == (refused, int(bool(refused)), ""), error
        assert answer["schema_version"] == 1
        assert not error or set(error) == {"kind", "message", "next_step", "retryable"}
        return answer

    return run


def sent(world):
    return world.wait_for(world.labelled(), "sent")["handoff_id"]


def test_a_draft_is_sent_once_and_awaited(world, builder, run):
    ref = world.labelled(label="tracked")
    url = eventually(lambda: world.status(ref)["url"])
    found = run("agents")
    (row,) = found["agents"]
    assert found["partial"] is False
    assert {
        "name": "builder",
        "machine": None,
        "harness": "toy",
        "state": "idle",
        "holding": None,
    }.items() <= row.items()
    assert isinstance(row["state_change_seq"], int)
    fields = BRIEF | {"task_ref": ref} | {name: row[name] for name in ("machine", "agent_id", "session_id")}
    draft = run("draft", "--input-json", json.dumps(fields), by="coordinator")
    assert (draft["host"], draft["agent_id"]) == (row["host"], builder.pane_id)
    assert draft["allowed_actions"] == ["comment", "deploy:none"]

    send = ["send", draft["handoff_id"], "--issue", url, "--label", "tracked"]
    assert "outcome" not in run(*send, refused="not_confirmed")
    run("await", draft["handoff_id"], refused="not_delivered")
    send += ["--confirm", f"{row['host']}/{row['agent_id']}"]
    attempt = run(*send)
    assert (attempt["outcome"], attempt["receipt"]) == ("delivered", "state")
    assert attempt["authorized_by"]["labeled_by"] == "octo-owner"
    run(*send, refused="duplicate")
    assert builder.messages() == [draft["text"]]
    assert "working" in run("inspect", "builder", "--lines", "3")["excerpt"]

    run("await", attempt["audit_id"], "--timeout", "0", refused="timeout")
    builder.finish()
    turn = run("await", attempt["audit_id"])
    ended = {"turn_observed": True, "reached": True, "worker_done": True, "accepted": False}
    assert ended.items() <= turn.items()
    assert turn["agent_state"] == "idle"
    assert {"needs_owner", "reply"} <= turn.keys()


def test_an_unknown_delivery_fails_with_its_outcome_and_an_owner_may_resend(world, builder, run, monkeypatch):
    monkeypatch.setattr("bot.terminals.panes.RECEIPT_SECONDS", 0.3)
    ref = world.labelled(label="tracked")
    draft = world.ok("draft", agent="builder", task_ref=ref, **BRIEF)
    send = ["send", draft["handoff_id"], "--issue", ref, "--label", "tracked"]
    builder.swallow_next()
    attempt = run(*send, "--confirm", f"{draft['host']}/{draft['agent_id']}", refused="agent_prompt_stalled")
    assert (attempt["outcome"], attempt["state"]) == ("agent_prompt_stalled", "uncertain")
    monkeypatch.setattr("bot.terminals.panes.RECEIPT_SECONDS", 30)
    run("resend", attempt["audit_id"], by="coordinator", refused="forbidden")
    assert run("resend", attempt["audit_id"])["outcome"] == "delivered"
    run("resend", draft["handoff_id"], refused="duplicate")
    assert builder.messages() == [draft["text"]]


def test_work_goes_from_accepted_to_verified(world, run, tmp_path):
    id_ = sent(world)
    assert [(row["handoff_id"], row["action"]) for row in run("inbox", by="builder")["handoffs"]] == [(id_, "accept")]
    assert run("heartbeat", id_, by="builder", refused="invalid_state")["allowed_next"][0] == "accept"
    assert run("accept", id_, "--agent", "builder", by=None)["state"] == "accepted"
    assert run("heartbeat", id_, by="builder")["state"] == "accepted"
    run("complete", id_, by="builder", refused="invalid_input")
    (here := tmp_path / "checkout").mkdir()
    (here / "export.csv").write_text("a,b\n")
    done = run("complete", id_, "--summary", "Made it", "--artifact", "export.csv", by="builder", cwd=here)
    assert (done["state"], done["evidence"]["artifacts"][0]["path"]) == ("completed", str(here / "export.csv"))
    run("verify", id_, "--accept-all-criteria", by="builder", refused="forbidden")
    assert run("verify", id_, "--criterion", "1")["state"] == "verified"
    status = run("status", done["task_ref"], by="auditor")
    assert (status["handoff_id"], status["reason"], status["work_verdict"]) == (id_, None, "verified")
    assert {check["ok"] for check in status["checks"]} == {True}
    assert [row["handoff_id"] for row in run("list", "--state", "verified")["handoffs"]] == [id_]


def test_an_item_without_a_handoff_has_null_fields(world, run):
    status = run("status", world.github.open_issue(REPO, "No label", ""))
    assert (status["handoff_id"], status["state"], status["checks"]) == (None, None, [])
    run("status", "0123456789abcdef", refused="not_found")


def test_each_end_can_be_retried(world, builder, run):
    first = sent(world)
    assert run("reject", first, "--summary", "No access", by="builder")["state"] == "rejected"
    builder.finish()
    second = run("retry", first)["handoff_id"]
    world.wait_for(second, "sent")
    world.ok("accept", id=second, by="builder")
    assert run("fail", second, "--summary", "Too hard", by="builder")["state"] == "failed"
    third = run("retry", second)["handoff_id"]
    assert run("waive", third)["state"] == "queued"
    assert (run("cancel", third)["state"], len(builder.messages())) == ("cancelled", 2)


def test_an_answer_and_rework_reach_the_agent(world, builder, run):
    id_ = sent(world)
    world.ok("accept", id=id_, by="builder")
    assert run("ask", id_, "Keep the old flag?", by="builder")["reason"]["kind"] == "question"
    builder.finish()
    run("reply", id_, "Yes, keep it.", by="coordinator", refused="forbidden")
    run("reply", id_, "Yes, keep it.")
    eventually(lambda: "> Yes, keep it." in builder.messages()[-1])
    world.ok("complete", id=id_, source_refs=["https://example.com/report"], by="builder")
    builder.finish()
    assert run("revise", id_, "Add a test.")["state"] == "accepted"
    eventually(lambda: "> Add a test." in builder.messages()[-1])


def test_what_is_captured_is_found_again(world, run):
    id_ = sent(world)
    cursor = str(run("events")["cursor"])
    capture = ["capture", id_, "--kind", "decision", "--summary", "Dates stay in UTC", "--idempotency-key", "once"]
    assert run(*capture, by="builder") == run(*capture, by="builder")
    assert [event["step"] for event in run("events", "--after", cursor, "--wait", "5")["events"]] == ["capture"]
    assert [note["text"] for note in run("search", "utc dates")["notes"]] == ["Dates stay in UTC"]
    assert "Dates stay in UTC" in run("context", "--project", REPO, by="builder")["text"]
    assert (
        run("context", "--new", "--no-mark", by="builder")["new"] == run("context", "--new", by="builder")["new"] != []
    )
    assert run("context", "--new", by="builder")["new"] == []
    assert "Dates stay in UTC" in run("handover", "new", id_)["note"]


def test_the_three_writes_are_audited_and_a_coordinators_is_held(world, run):
    ref = world.github.open_issue(REPO, "Flaky export", "")
    answers = [
        run("label", "add", ref, "blocked", "--reason", "Waits"),
        run("label", "remove", ref, "blocked", "--reason", "Done"),
        run("issue", REPO, "--title", "Follow-up", "--body", "Later", "--label", "enhancement", "--reason", "Scope"),
    ]
    run("label", "add", ref, LABEL, "--reason", "Go", refused="forbidden")
    held = run("comment", ref, "--body", "It is green.", "--reason", "News", by="coordinator", refused="not_confirmed")
    assert world.comments(ref) == []
    answers.append(run("confirm", held["write_id"], ref))
    assert world.comments(ref)[0].startswith("It is green.")
    assert all(world.audit("gh", audit_id=answer["audit_id"], stage="outcome") for answer in answers)


def test_an_offered_packet_is_exported_as_it_was(world, run):
    world.policy["agents"]["builder"]["roles"] = ["designer"]
    world.reload()
    source = min((EXAMPLES / "handoffs").iterdir())
    offer = run("offer", "--task-ref", world.labelled(label="tracked"), "--packet", str(source))
    assert (offer["agent"], offer["state"]) == ("builder", "drafted")
    saved = run("packet", "export", offer["handoff_id"])["file"]
    assert Path(saved).name == source.name
    assert run("packet", "chain", saved)["packets"] == run("packet", "chain", str(source))["packets"]


def test_a_token_works_until_it_is_revoked(world, run):
    token = run("token", "create", "--role", "auditor", "--name", "books", by=None)["token"]
    (world.folder / ".env").write_text(f"COORDINATOR_TOKEN={token}\r\n")
    assert {"name": "books", "role": "auditor"}.items() <= run("whoami", by=None).items()
    run("inspect", "builder", by=None, refused="forbidden")
    run("token", "revoke", "books", by=None)
    run("whoami", by=None, refused="unauthorized")


def test_without_json_a_refusal_goes_to_standard_error(world, builder):
    refused, misused = world.cli("accept", "0123456789abcdef"), world.cli("accept")
    assert (refused.returncode, refused.stdout, misused.returncode, misused.stdout) == (1, "", 2, "")
    assert refused.stderr.startswith("Error (not_found): ")
    assert "\nNext: " in refused.stderr


def test_cancel_takes_several_and_one_that_is_refused_stops_no_other(world, run, cli):
    ids = [world.draft(world.github.open_issue(REPO, title, ""))["handoff_id"] for title in "abc"]
    words = ["cancel", ids[0], "0123456789abcdef", ids[1], "--idempotency-key", "once"]
    answer = run(*words, refused="not_found")
    assert [row["state"] for row in answer["results"]] == ["cancelled", None, "cancelled"]
    assert (run(*words, refused="not_found"), world.status(ids[2])["state"]) == (answer, "drafted")
    assert f"{ids[2]}  cancelled" in cli("cancel", ids[2], ids[2]).out
