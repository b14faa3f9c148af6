import io
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.flows.documents.packet_files import FOLDER
from tests.support.packets import EXAMPLES

POLICY = """
repos = ["octo-owner/app"]
approvers = ["octo-owner"]
[harnesses.toy]
command = 'toy'
idle = '^toy>$'
blocked = '\\(y/n\\)'
"""


@pytest.fixture
def packets(cli):
    shutil.copytree(EXAMPLES / "handoffs", FOLDER)
    return sorted(FOLDER.iterdir())


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize(("screen", "state"), [(b"\xef\xbb\xbftoy>\r\n\r\n", "idle"), (b"Delete? (y/n)", "blocked")])
def test_classify_knows_the_policys_harnesses(cli, config, screen, state):
    (config / "coordinator.toml").write_text(POLICY)
    Path("screen").write_bytes(screen)
    assert cli("classify", "toy", "screen", "--json").json["state"] == state


def test_classify_needs_no_policy_and_calls_a_shell_unknown(cli, config):
    (config / "coordinator.toml").write_text("broken")
    Path("screen").write_bytes(b"dev@box:~$ \xff\n")
    assert cli("classify", "Claude", "screen").out.startswith("unknown")


def test_classify_names_what_it_cannot_find(cli):
    assert "claude, codex, opencode" in cli("classify", "emacs", "screen").err
    assert "screen cannot be read: No such file" in cli("classify", "codex", "screen").err


def test_a_note_checked_in_another_checkout_reports_what_is_missing(cli):
    for name in ("sender", "receiver"):
        git("init", name)
        git("-C", name, "commit", "--allow-empty", "-m", name)
    Path("sender/draft.py").touch()
    assert cli("handover", "new", "--project", "sender", "--task", "Export", "--output", "note.md").code == 0

    def contradicted(checkout):
        findings = cli("handover", "check", "note.md", "--project", checkout, "--json").json["verified_state"]
        return {finding["kind"] for finding in findings if finding["result"] == "contradicted"}

    assert contradicted("sender") == set()
    assert contradicted("receiver") >= {"commit", "path"}


def test_the_note_itself_does_not_make_a_clean_tree_dirty(cli):
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".git/info/exclude").write_text("*\n!*.md\n")
    assert cli("handover", "new", "--task", "Export", "--output", "note.md").code == 0

    def tree():
        findings = cli("handover", "check", "note.md", "--json").json["verified_state"]
        return next((finding["value"], finding["result"]) for finding in findings if finding["kind"] == "tree")

    assert tree() == ("clean", "confirmed")
    Path("other.md").touch()
    assert tree() == ("clean", "contradicted")


def test_a_note_is_never_written_over_a_file(cli):
    Path("note.md").write_text("mine")
    assert cli("handover", "new", "--output", "note.md", "--json").kind == "duplicate"
    assert Path("note.md").read_text() == "mine"


def test_check_shows_the_plan_in_order_and_saves_an_updated_note(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((EXAMPLES / "handover.md").read_bytes())))
    out = cli("handover", "check", "-", "--output", "checked.md").out
    assert out.index("Seed an account") < out.index("Measure the memory") < out.index("Describe the export")
    assert "Questions for the sender" in Path("checked.md").read_text()


def test_validate_reads_the_usual_folder(cli, packets):
    assert "All 3 packets are valid." in cli("packet", "validate").out


def test_a_dropped_constraint_fails_validation_by_name(cli, packets):
    packets[2].write_text(packets[2].read_text().replace("  - No new runtime dependency.\n", ""))
    ran = cli("packet", "validate", packets[2], "--json")
    assert (ran.code, ran.json["valid"], len(ran.json["faults"])) == (1, False, 1)
    assert "No new runtime dependency" in ran.json["error"]["message"]


def test_a_fork_branches_the_chain_and_can_be_replayed(cli, packets):
    assert cli("packet", "fork", "export-design", "parquet", "--by", "architect").code == 0
    assert [line.split(" (")[0] for line in cli("packet", "chain").out.splitlines()][:2] == [
        "export-requirements",
        "└── export-design",
    ]
    assert cli("packet", "chain", "--mermaid").out.count("p1 -->") == 2
    steps = cli("packet", "chain", "--replay", "parquet", "--json").json["steps"]
    assert [step["role"] for step in steps] == ["analyst", "designer", "architect"]


def test_a_fork_takes_no_id_that_is_in_use_or_leaves_the_folder(cli, packets):
    for new_id in ("export-implementation", "../outside"):
        assert cli("packet", "fork", packets[1], new_id, "--json").kind == "invalid_input"
    assert sorted(Path().rglob("*.yaml")) == packets


def test_an_unknown_packet_is_not_found(cli, packets):
    assert cli("packet", "chain", "--replay", "nothing", "--json").kind == "not_found"


def test_a_token_is_shown_once_and_can_be_revoked(cli):
    secret = cli("token", "create", "--role", "auditor", "--json").json["token"]
    assert secret not in cli("token", "list", "--json").out
    assert cli("token", "revoke", "auditor").code == 0
    assert cli("token", "list", "--json").json["tokens"][0]["revoked_at"]
    assert cli("token", "revoke", "auditor", "--json").kind == "not_found"


@pytest.mark.parametrize("words", ["--role agent", "--role owner --agent a", "--role owner --name @octo-owner"])
def test_a_token_cannot_pass_for_someone_else(cli, words):
    assert cli("token", "create", *words.split(), "--json").kind == "invalid_input"
