import json
import shlex
import subprocess
import tomllib

import pytest

from bot.domain.errors import Refusal
from bot.terminals.connect import connect, connection_fault, disconnect
from bot.terminals.connect.plans import Link
from bot.terminals.hosts.local import LocalHost

COMMAND = ["/opt/my tools/coordinator"]
OWN_HOOK = {"hooks": [{"type": "command", "command": "say done"}]}
USERS_FILES = {
    ".claude/settings.json": {"hooks": {"Stop": [OWN_HOOK]}, "permissions": {"allow": ["mcp__coordinator__ask"]}},
    ".claude.json": {"name": "Zoë", "mcpServers": {"coordinator": {"command": "older"}, "docs": {"command": "docs"}}},
    ".codex/hooks.json": {"hooks": {}},
    ".codex/config.toml": '# mine\nmodel = "m"  # fast\n\n[tui]\nterminal_title = ["activity"]\n\n[mcp_servers.docs]\n'
    'command = "docs"\n',
    ".config/opencode/opencode.jsonc": '{\n  // mine\n  "permission": "ask",\n}\n',
}
each_program = pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])


def join(home, harness, agent="builder", pre_allow=True, **env):
    return connect(harness, command=COMMAND, agent=agent, env={"HOME": str(home), **env}, pre_allow=pre_allow)


def leave(home, harness, agent=None):
    return disconnect(harness, env={"HOME": str(home)}, agent=agent)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def contents(home):
    return {str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()}


def read(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text())


@pytest.fixture
def home(tmp_path):
    for name, content in USERS_FILES.items():
        write(tmp_path / name, content)
    return tmp_path


@each_program
def test_disconnect_gives_back_the_users_files(home, harness):
    before = contents(home)
    assert join(home, harness)
    assert contents(home) != before
    assert leave(home, harness)
    assert contents(home) == before
    assert leave(home, harness) == []


@each_program
def test_disconnect_leaves_no_file_in_an_empty_home(tmp_path, harness):
    join(tmp_path, harness)
    leave(tmp_path, harness)
    assert contents(tmp_path) == {}


@each_program
def test_connecting_twice_changes_nothing(home, harness):
    join(home, harness)
    once = contents(home)
    assert join(home, harness) == []
    assert contents(home) == once


@each_program
def test_a_second_agent_joins_the_first_and_the_last_word_on_permissions_holds(home, harness):
    before = contents(home)
    join(home, harness)
    assert "heartbeat" in str(contents(home))
    join(home, harness, agent="reviewer", pre_allow=False)
    assert "heartbeat" not in str(contents(home))
    [agents] = home.rglob("agents.json")
    assert list(read(agents)) == ["builder", "reviewer"]
    assert leave(home, harness, "stranger") == []
    assert leave(home, harness, "Builder")
    assert list(read(agents)) == ["reviewer"]
    assert leave(home, harness, "reviewer")
    assert contents(home) == before


@each_program
def test_connecting_again_replaces_a_user_wide_connection_and_deletes_its_copies(home, harness, monkeypatch):
    def fault(agent):
        found = connection_fault(LocalHost("desk"), 0, harness, agent)
        return found and found.message

    monkeypatch.setattr(LocalHost, "environ", lambda *_: {"HOME": str(home)})
    assert fault("builder") is None
    with monkeypatch.context() as as_released:
        as_released.setattr(Link, "mcp", [*COMMAND, "mcp", "--agent", "builder"])
        as_released.setattr(Link, "context", [*COMMAND, "context", "--agent", "builder", "--hook"])
        join(home, harness)
    [agents] = home.rglob("agents.json")
    agents.unlink()
    write(agents.with_name("hooks") / "private.jsonl", "a private prompt")
    assert "An earlier release" in fault("builder")
    join(home, harness)
    assert not any(words in str(contents(home)) for words in ("--agent", "a private prompt"))
    assert (fault("builder"), "connected for builder, so reviewer" in fault("reviewer")) == (None, True)


def test_claude_gets_hooks_a_server_and_permission_to_report_only(home):
    join(home, "Claude")
    settings, state = read(home / ".claude/settings.json"), read(home / ".claude.json")
    assert settings["hooks"]["Stop"][0] == OWN_HOOK
    start_up = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    connected = ["--connected", str(home / ".claude/coordinator/agents.json")]
    assert shlex.split(start_up) == [*COMMAND, "context", "--hook", *connected]
    assert state["mcpServers"]["coordinator"]["args"] == ["mcp", *connected]
    assert "mcp__coordinator__complete" in settings["permissions"]["allow"]
    assert not [rule for rule in settings["permissions"]["allow"] if "verify" in rule or "send" in rule]


@pytest.mark.parametrize(
    "config",
    [
        'mcp_servers = { docs = { command = "docs" } }\ntui = { theme = "dark" }\n',
        'tui.theme = "dark"\nmodel = "m"\n[mcp_servers]\ndocs = { command = "docs" }\n',
        '[mcp_servers.docs]\ncommand = "docs"\n[tui.keys]\na = 1\n[mcp_servers.more]\ncommand = "more"',
        '[mcp_servers.docs]\ncommand = "docs"\n[mcp_servers.coordinator]\ncommand = "older"\n',
        '\ufeff[mcp_servers.docs]\r\ncommand = "docs"\r\n',
    ],
)
def test_codex_settings_keep_their_meaning_however_they_are_written(home, config):
    path = home / ".codex/config.toml"
    write(path, config)
    before = tomllib.loads(config.removeprefix("\ufeff"))
    join(home, "codex")
    after = read(path)
    assert after.keys() == {"tui", *before}
    assert after["mcp_servers"]["docs"] == {"command": "docs"}
    assert after["mcp_servers"]["coordinator"]["command"] == COMMAND[0]
    assert after["tui"]["terminal_title"] == ["activity", "thread-id"]
    leave(home, "codex")
    assert read(path) == before


def test_what_the_user_changed_after_connecting_stays(home):
    join(home, "claude")
    path = home / ".claude/settings.json"
    settings = read(path)
    settings["hooks"]["SessionStart"].append(OWN_HOOK)
    write(path, settings | {"model": "opus"})
    leave(home, "claude")
    assert read(path)["hooks"] == {"Stop": [OWN_HOOK], "SessionStart": [OWN_HOOK]}
    assert read(path)["model"] == "opus"


@pytest.mark.parametrize(
    ("harness", "name", "content"),
    [
        ("claude", ".claude.json", '{"mcpServers": '),
        ("claude", ".claude.json", "[]"),
        ("claude", ".claude/settings.json", '{"hooks": {"Stop": "say done"}}'),
        ("claude", ".claude/coordinator/added.json", "{}"),
        ("claude", ".claude/coordinator/agents.json", "[]"),
        ("codex", ".codex/config.toml", "model = "),
        ("codex", ".codex/config.toml", "tui = 3"),
        ("codex", ".codex/config.toml", 'mcp_servers.docs.command = "docs"\nmodel = "m"\n'),
    ],
)
def test_a_broken_file_is_named_and_nothing_changes(home, harness, name, content):
    write(home / name, content)
    before = contents(home)
    with pytest.raises(Refusal, match=name):
        join(home, harness)
    assert contents(home) == before


def test_a_linked_settings_file_stays_a_link_with_its_mode(home):
    link, target = home / ".claude/settings.json", home / "dotfiles.json"
    link.rename(target)
    link.symlink_to(target)
    target.chmod(0o640)
    join(home, "claude")
    assert link.is_symlink()
    assert "SessionStart" in read(target)["hooks"]
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("harness", "variable"), [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME"), ("opencode", "XDG_CONFIG_HOME")]
)
def test_a_moved_settings_folder_is_used(tmp_path, harness, variable):
    join(tmp_path, harness, **{variable: str(tmp_path / "moved")})
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


def test_an_unknown_program_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(Refusal) as refused:
        join(tmp_path, "toy")
    assert "claude, codex, opencode" in refused.value.reason.next_step


def test_the_hook_records_only_a_session_that_has_a_log_and_says_nothing(home):
    join(home, "claude")
    command = read(home / ".claude/settings.json")["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    record = {"prompt": '"session_id":"other" $(touch x) %s \\n 漢字\n', "session_id": "abc-1"}
    write(log := home / ".claude/coordinator/hooks/abc-1.jsonl", "")
    for text in (
        json.dumps(record, ensure_ascii=False),
        '{"session_id":"owners"}',
        '{"session_id":"../out"}',
        "not json",
    ):
        ran = subprocess.run(shlex.split(command), input=text.encode(), capture_output=True)
        assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")
    assert (list(home.rglob("*.jsonl")), json.loads(log.read_text())) == ([log], record)
