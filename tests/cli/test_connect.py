import io
import json
from pathlib import Path

import pytest

POLICY = 'repos = ["octo-owner/app"]\napprovers = ["octo-owner"]\n[agents.builder]\nvia = "inbox"\n'


@pytest.fixture(autouse=True)
def policy(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COORDINATOR_CONFIG_DIR", str(tmp_path))
    (tmp_path / "coordinator.toml").write_text(POLICY)


def settings_files():
    return [path for path in Path.home().rglob("*") if path.is_file()]


@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_connect_issues_one_private_token_and_can_be_undone(cli, harness):
    token = Path(cli("connect", harness, "--json").json["token_saved_at"])
    assert token.stat().st_mode & 0o777 == 0o600
    assert not any(token.read_text().strip() in path.read_text() for path in settings_files())
    assert "needed no change" in cli("connect", harness, "--agent", "Builder").out
    assert len(cli("token", "list", "--json").json["tokens"]) == 1
    assert cli("connect", harness, "--undo").code == 0
    assert settings_files() == []


@pytest.mark.parametrize(
    ("flags", "typed", "allowed"),
    [
        ([], None, False),
        ([], "\n", False),
        ([], "Y\n", True),
        (["--pre-allow"], None, True),
        (["--no-pre-allow"], "y\n", False),
    ],
)
def test_reporting_is_pre_allowed_only_on_a_yes(cli, monkeypatch, flags, typed, allowed):
    keyboard = io.StringIO(typed or "y\n")
    keyboard.isatty = lambda: typed is not None
    monkeypatch.setattr("sys.stdin", keyboard)
    assert cli("connect", "claude", *flags).code == 0
    assert ("permissions" in json.loads((Path.home() / ".claude/settings.json").read_text())) is allowed


def test_the_agents_program_is_told_the_configuration_folder(cli, tmp_path):
    named = f"COORDINATOR_CONFIG_DIR={tmp_path}"
    assert named in cli("connect", "claude", "--json").json["shell_needs"]
    assert named in json.loads((Path.home() / ".claude.json").read_text())["mcpServers"]["coordinator"]["args"]
    assert named in (Path.home() / ".claude/settings.json").read_text()


def test_an_agent_that_the_policy_lacks_gets_nothing(cli):
    assert cli("connect", "claude", "--agent", "stranger", "--json").kind == "not_found"
    assert (settings_files(), cli("token", "list", "--json").json["tokens"]) == ([], [])


def test_one_of_several_agents_must_be_named(cli, tmp_path):
    (tmp_path / "coordinator.toml").write_text(POLICY + '[agents.reviewer]\nvia = "inbox"\n')
    ran = cli("connect", "claude")
    assert ran.code == 2
    assert "builder, reviewer" in ran.err
