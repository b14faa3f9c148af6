"""Every way of tampering with the record is caught."""

import csv
import io
import json

import pytest

from bot.cli.main import main
from bot.cli.report import cell
from bot.flows.background import maintenance
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


@pytest.fixture
def history(world, builder):
    """A stranger's label on #1, and a delivery on #2."""
    world.start()
    world.wait_for_comment(world.labelled("=HYPERLINK(1)", by="outsider"), "Not sent")
    ref, _ = world.sent()
    world.wait_for_comment(ref, "`sent`")
    world.settle()
    return ref


def changed(lines):
    return [*lines[:4], json.dumps(json.loads(lines[4]) | {"actor": "nobody"}), *lines[5:]]


def shadowed(lines):
    return [*lines[:4], '{"at":"never",' + lines[4][1:], *lines[5:]]


TAMPERINGS = {
    "changed": (changed, 5),
    "shadowed": (shadowed, 5),
    "removed": (lambda lines: lines[:4] + lines[5:], 5),
    "reordered": (lambda lines: [*lines[:4], lines[5], lines[4], *lines[6:]], 5),
    "garbled": (lambda lines: [*lines[:4], lines[4][:30], *lines[5:]], 5),
    "cut off": (lambda lines: lines[:6], 7),
    "emptied": (lambda lines: [], 1),
}


def test_an_export_verifies_with_the_public_key_alone_and_names_the_first_bad_record(world, history, local, tmp_path):
    key, path = local("audit", "key")["public_key"], tmp_path / "audit.jsonl"
    local("audit", "export", "--output", path)
    lines = path.read_text().splitlines()
    assert all({"audit_id", "at", "phase"} <= json.loads(line).keys() for line in lines)
    world.variables["STATE_DIR"] = str(tmp_path / "another host")

    def verify(lines, key=key, start="", end="\n"):
        path.write_bytes((start + "".join(line + end for line in lines)).encode())
        return local("audit", "verify", "--file", path, "--public-key", key)

    assert verify(lines)["ok"]
    assert verify([json.dumps(json.loads(line)) for line in lines], start="\ufeff", end="\r\n\r\n")["ok"]
    assert "signed with the key" in verify(lines, key="0" * 64)["error"]["message"]
    for name, (tamper, first_bad) in TAMPERINGS.items():
        answer = verify(tamper(lines))
        assert (answer["error"]["kind"], answer["first_bad"]) == ("audit_corrupt", first_bad), name
    assert not (tmp_path / "another host").exists()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit SET line = replace(line, 'outsider', 'somebody')",
        "UPDATE audit SET line = 'x' WHERE seq = 5",
        "DELETE FROM audit WHERE seq = 5",
        "DELETE FROM audit WHERE seq > 5",
        "DELETE FROM meta WHERE key = 'head'",
    ],
)
def test_a_damaged_log_stops_sends_until_the_owner_recovers(world, builder, history, local, statement, tmp_path):
    waiting, _ = world.queued()
    world.sql(statement)
    assert local("audit", "verify")["error"]["kind"] == "audit_corrupt"
    world.github.unlabel(history, LABEL)
    builder.finish()
    world.wait_for(waiting, "queued", "audit_corrupt")
    assert len(builder.messages()) == 1

    assert local("audit", "recover", "--reason", "A bad disk")["error"] is None
    world.wait_for(waiting, "sent")
    local("audit", "export", "--output", path := tmp_path / "audit.jsonl")
    for source in ([], ["--file", path]):
        answer = local("audit", "verify", *source)
        assert answer["ok"] and [each["reason"] for each in answer["recoveries"]] == ["A bad disk"]
    world.sql("DELETE FROM audit WHERE seq = 2")
    assert not local("audit", "verify")["ok"]


def test_the_background_scan_finds_what_is_older_than_the_tail(world, history, monkeypatch):
    monkeypatch.setattr("bot.store.tables.audit.TAIL", 2)
    world.sql("UPDATE audit SET line = replace(line, 'outsider', 'somebody')")
    maintenance.scan_audit(world.service.store, world.service.stopping)
    assert world.ok("report")["needs_owner"][0]["kind"] == "audit_corrupt"


def test_github_shows_a_log_that_was_rolled_back_with_its_signature(world, history, local):
    assert local("audit", "verify", "--against-github")["github"] == {"seals": 2, "label_events": 2, "findings": []}
    head = world.read(lambda tx: tx.audit.head())
    world.next_second()
    world.github.unlabel(history, LABEL)
    world.wait_for_comment(history, "`cancelled`")
    world.stop()
    world.sql(f"DELETE FROM audit WHERE seq > {head.seq}")
    world.sql(f"UPDATE meta SET value = '{json.dumps(head.as_dict())}' WHERE key = 'head'")
    assert local("audit", "verify")["ok"]
    answer = local("audit", "verify", "--against-github")
    assert answer["error"]["kind"] == "audit_corrupt"
    assert [finding["kind"] for finding in answer["github"]["findings"]] == ["cut_off", "missing_event"]


def verdict(world, ref, comment):
    return world.call("audit comment", url=f"{world.github.url_of(ref)}#issuecomment-{comment.id}")["verdict"]


def test_a_real_comment_is_told_from_a_moved_an_imitated_and_an_edited_one(world, history):
    github, [real] = world.github, world.github.comments(history)
    assert verdict(world, history, real) == "genuine"
    assert verdict(world, f"{REPO}#1", github.comment(f"{REPO}#1", real.body, by=github.bot_login)) == "moved"
    assert verdict(world, history, github.comment(history, real.body, by="outsider")) == "imitated"
    url = world.ok("issue", repo=REPO, title="New", body="Text", reason="A test")["url"]
    assert world.ok("audit comment", url=url)["verdict"] == "genuine"
    world.ok("comment", item=history, body="It is green.", reason="A test")
    posted = github.comments(history)[-1]
    world.next_second()
    github.edit_comment(posted, posted.body.replace("green", "approved"))
    assert verdict(world, history, posted) == "edited"
    world.wait_for_comment(history, "someone else edited")
    assert [row["kind"] for row in world.ok("report")["exceptions"]] == ["edited_comment", "refused_label"]


def test_old_seals_and_the_old_public_key_outlast_a_rotation(world, history, local):
    old, [before] = local("audit", "key")["public_key"], world.github.comments(history)
    rotated = local("audit", "key", "--rotate")
    assert rotated["earlier_keys"] == [old] != [rotated["public_key"]]
    world.ok("comment", item=history, body="After", reason="A test")
    assert [verdict(world, history, each) for each in (before, world.github.comments(history)[-1])] == ["genuine"] * 2
    for key in (old, rotated["public_key"]):
        assert local("audit", "verify", "--public-key", key, "--against-github")["ok"]


def test_a_lost_key_stops_the_service_and_can_be_recovered_from(world, history, local):
    old = local("audit", "key")["public_key"]
    world.stop()
    (world.settings.state_dir / "signing.key").unlink()
    assert "audit recover" in world.cli("serve", by=None).stderr
    local("audit", "recover", "--reason", "The key was lost")
    assert local("audit", "verify")["ok"] and not local("audit", "verify", "--public-key", old)["ok"]
    world.start()


def test_the_report_says_who_approved_what(world, history, local, capsys, monkeypatch):
    world.clock.ahead += 1
    report = local("report", "--since", "7d", "--repo", f"https://github.com/{REPO}.git")
    assert report["needs_owner"] == []  # a stranger's label needs nothing
    assert [(row["item"], row["approver"], row["agent"]) for row in report["sent"]] == [(history, OWNER, "builder")]
    assert (report["totals"]["approved"], report["totals"]["refused"]) == (1, 1)
    assert local("report", "--approver", "Outsider")["sent"] == local("report", "--until", "2020-01")["sent"] == []
    monkeypatch.setattr("bot.cli.report.MOST_ROWS", 1)
    events = local("audit", "labels")["events"]
    assert [(event["verdict"], event["state"]) for event in events] == [("authorized", "sent"), ("refused", None)]

    main(["report"])
    text = capsys.readouterr().out
    assert text.index("Needs you") < text.index("Exceptions") < text.index("Totals")
    main(["report", "--csv"])
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert rows[0]["title"] == "'=HYPERLINK(1)" and rows[-1]["approver"] == OWNER


@pytest.mark.parametrize("text", ["=1", "+1", "-1", "@A", "\t=1", "\r=1", " =1", "\u200b=1", "＝1", "a;=1"])
def test_a_cell_never_becomes_a_formula(text):
    assert cell(text).rpartition(";")[2].startswith("'")


def test_metrics_count_what_happened(world, history):
    text = eventually(lambda: world.http("GET", "/metrics", by="auditor").text)
    for line in ('handoffs{state="sent"} 1', 'attempts_total{outcome="delivered"} 1', "audit_sound 1"):
        assert f"coordinator_{line}.0" in text
