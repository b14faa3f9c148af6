import json
import socket
import subprocess
import sys

import pytest

from bot.domain.errors import Refusal
from bot.domain.handovers.check import parse_note
from bot.flows.documents.handover_notes import check_note, new_note
from bot.flows.documents.handover_probes import MOST_CLAIMS, run_here
from tests.support.packets import EXAMPLES

RECORD = {
    "handoff_id": "0123456789abcdef",
    "task_ref": "acme/app#7",
    "state": "accepted",
    "agent": "builder",
    "scope": "Export invoices\n## Next steps\n1. Not a step",
    "acceptance": ["Rows are quoted", "It streams"],
    "notes": [{"kind": "progress", "text": "Quoting works"}, {"kind": "blocker", "text": "Staging is down"}],
    "evidence": None,
}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def sender(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "sender"
    (folder / "src").mkdir(parents=True)
    (folder / "src/app.py").touch()
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    return folder


def results(state, folder, *run, **options):
    checked = check_note(f"## Current state\n{state}", "n.md", folder, *run, **options)
    return [finding.result for finding in checked.findings]


def test_another_checkout_reports_a_missing_path_and_a_different_commit(sender, tmp_path):
    git(tmp_path, "clone", "sender", "receiver")
    git(sender, "commit", "--allow-empty", "-m", "More")
    (sender / "my draft é.txt").touch()
    text = new_note(sender / "src", now=0, task="Export", target="server")
    assert {finding.result for finding in check_note(text, "n.md", sender / "src").findings} == {"confirmed"}

    receiver = tmp_path / "receiver"
    checked = check_note(text, "n.md", receiver)
    assert f"is at `{git(receiver, 'rev-parse', 'HEAD')[:12]}`, and does not have that commit" in checked.questions[0]
    assert "path `my draft é.txt`, but it is missing here" in checked.questions[2]
    assert "- branch `main`: confirmed" in checked.brief_text()
    assert "uncommitted changes" in checked.risks[0]
    git(receiver, "fetch")
    assert "0 ahead of it and 1 behind" in check_note(text, "n.md", receiver).questions[0]


def test_new_note_starts_from_the_record(sender):
    record = RECORD | {"evidence": {"summary": "Used ghp_" + "a1B2" * 9, "source_refs": ["acme/app#8"]}}
    note = parse_note(new_note(sender, now=0, record=record, target="server"), "n.md")
    assert (note.header["task"], note.header["time"]) == ("acme/app#7; Export invoices", "1970-01-01T00:00:00Z")
    assert note.completed == "- Quoting works\n- Used [masked: a GitHub token]\n- Evidence: acme/app#8"
    assert [step.expected for step in note.plan] == RECORD["acceptance"]
    assert note.pitfalls == ("Staging is down",)
    assert [gap.problem for gap in note.gaps] == ["No rollback is described"]


def test_blank_note_outside_git_asks_for_all_that_it_lacks(tmp_path):
    checked = check_note(new_note(tmp_path, now=0), "n.md", tmp_path)
    assert sum("is empty" in question for question in checked.questions) == 4
    assert checked.risks == ("Nothing in the note could be tested.",)


def test_updated_note_checks_the_same_and_does_not_grow(sender):
    checked = check_note((EXAMPLES / "handover.md").read_text(), "n.md", sender)
    again = check_note(checked.as_note(), "n.md", sender)
    assert again == checked
    assert again.as_note() == checked.as_note()
    assert [step["number"] for step in json.loads(json.dumps(again.as_json()))["plan"]] == [2, 3, 1]


@pytest.mark.parametrize(
    ("state", "result"),
    [
        ("Path: `src/app.py`", "confirmed"),
        ("Path: `app.py`", "confirmed"),
        ("Path: `other.py`", "contradicted"),
        ("Path: `~/sender/src`", "confirmed"),
        ("Path: `src/*.py`", "unchecked"),
        ("Checkout: `/elsewhere/app`\nWritable: `/elsewhere/app/src`", "confirmed"),
        ("Executable: `src/app.py`", "contradicted"),
        ("Branch: other", "contradicted"),
        ("Working tree: clean", "confirmed"),
    ],
)
def test_claim_is_tested(sender, state, result):
    assert results(state, sender) == [result]


def test_process_is_confirmed_only_while_it_runs(tmp_path):
    script = tmp_path / f"worker_{tmp_path.parent.name}.py"
    script.write_text("input()")
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE) as child:
        state = f"Process: `{script.name}`\nProcess: PID {child.pid}"
        assert results(state, tmp_path) == ["confirmed"] * 2
        child.communicate(b"\n")
    assert results(state, tmp_path) == ["contradicted"] * 2


def test_port_is_tried_only_on_request(tmp_path):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        state = f"Host: 127.0.0.1:{server.getsockname()[1]}"
        assert results(state, tmp_path, network=True) == ["contradicted"]
        server.listen()
        server.setblocking(False)
        assert results(state, tmp_path) == ["unchecked"]
        with pytest.raises(BlockingIOError):
            server.accept()
        assert results(state, tmp_path, network=True) == ["confirmed"]


def test_nothing_in_a_note_is_run_and_every_probe_goes_through_run(sender):
    programs = set()

    def run(argv, cwd):
        assert cwd == "/on/another/machine"
        programs.add(argv[0])
        return run_here(argv, str(sender))

    state = "Process: `touch ran`\nPath: `a; touch ran`\nPath: `src`\nBranch: `--output=ran`\n```sh\ntouch ran\n```"
    assert results(state, "/on/another/machine", run) == ["contradicted", "contradicted", "confirmed", "contradicted"]
    assert programs == {"test", "sh", "ps"}
    assert git(sender, "status", "--porcelain") == ""


def test_claims_past_the_limit_are_reported_as_unchecked():
    state = "\n".join(f"Path: `a/{number}`" for number in range(MOST_CLAIMS + 1))
    assert results(state, "/anywhere", lambda argv, cwd: (0, ""))[-2:] == ["confirmed", "unchecked"]


def test_missing_folder_is_refused(tmp_path):
    with pytest.raises(Refusal, match="gone is not a folder"):
        results("Branch: main", tmp_path / "gone")
