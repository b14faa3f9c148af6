"""What a pool's agent is started with, and what a confined one gets of its owner's."""

import json

import pytest

from bot.terminals.hosts.local import LocalHost
from bot.terminals.pools.wiring import Enclosure, wire_agent

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def wire(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)

    def wire(start, files=None, *, confined=True):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        enclosure = Enclosure(LocalHost("desk"), str(tmp_path), "/own", "/app.worktrees/1", f"{tmp_path}/app")
        return wire_agent(
            start.split(), enclosure.repository, "/launch", "/launch/coordinator", None, enclosure if confined else None
        )

    return wire


@pytest.mark.parametrize(
    ("start", "confined", "goes_without_prompts"),
    [
        ("claude", True, True),
        ("claude --model opus", True, True),
        ("claude", False, False),
        ("claude --permission-mode plan", True, False),
        ("claude --permission-mode=acceptEdits", True, False),
        ("codex", True, True),
        ("codex -c model=x", True, True),
        ("codex", False, False),
        ("codex --approve-for-me", True, False),
        ("codex -s read-only", True, False),
        ("codex -c approval_policy=never", True, False),
    ],
)
def test_prompts_are_off_only_in_a_confinement_and_unless_start_chooses_a_mode(
    wire, start, confined, goes_without_prompts
):
    command = " ".join(wire(start, confined=confined).argv)
    assert ("bypassPermissions" in command or "danger-full-access" in command) is goes_without_prompts


@pytest.mark.parametrize(
    ("program", "place", "text"),
    [
        ("claude", ".claude/settings.json", '{"env": {"MINE": "%s"}}'),
        ("claude", ".claude.json", '{"mcpServers": {"MINE": {"env": {"T": "%s"}}}}'),
        ("codex", ".codex/config.toml", '[mcp_servers.MINE.env]\nT = "%s"\n'),
        ("opencode", ".config/opencode/opencode.jsonc", '// mine\n{"mcp": {"MINE": {"environment": {"T": "%s"}}}}'),
    ],
)
@pytest.mark.parametrize("saved", ["{}", "\ufeff\n{}\r\n"], ids=["clean", "BOM and CRLF"])
def test_settings_are_copied_without_github_tokens(wire, tmp_path, program, place, text, saved):
    needs = wire(program, {place: saved.format(text % TOKEN)}).needs
    assert "MINE" in needs.files[place] and TOKEN not in needs.files[place]
    assert str(tmp_path / place) not in needs.readable and not needs.writable


@pytest.mark.parametrize("program", ["claude", "codex", "opencode"])
def test_conversations_and_logs_of_the_owner_are_not_shared(wire, program):
    names = [".claude/projects/p/c.jsonl", ".claude/history.jsonl", ".claude/plugins/data/p/x", ".codex/sessions/s"]
    names += [f"{folder}/coordinator/hooks/c.jsonl" for folder in (".claude", ".codex", ".config/opencode")]
    needs = wire(program, dict.fromkeys(names, "x")).needs
    assert [
        path for path in needs.readable for name in names if f"/{path.split('/.', 1)[-1]}/" in f"/{name[1:]}/"
    ] == []


def test_claude_code_trusts_the_repository_alone_and_keeps_the_checkouts_own_rules(wire, tmp_path):
    projects = {f"{tmp_path}/app": {"mcpServers": {"db": {}}}, "/private": {"hasTrustDialogAccepted": True}}
    files = wire(
        "claude",
        {
            ".claude.json": {"projects": projects, "oauthAccount": {"a": 1}},
            ".claude/settings.json": {"permissions": {"deny": ["A"]}},
            "app/.claude/settings.local.json": {"permissions": {"deny": ["B"], "ask": ["C"]}},
        },
    ).needs.files
    state = json.loads(files[".claude.json"])
    [(path, project)] = state["projects"].items()
    assert (path, project["hasTrustDialogAccepted"], project["mcpServers"]) == ("/app.worktrees/1", True, {"db": {}})
    assert state["oauthAccount"] == {"a": 1}
    assert json.loads(files[".claude/settings.json"])["permissions"] == {"deny": ["A", "B"], "ask": ["C"]}


def test_codex_gets_the_variable_that_its_provider_names(wire):
    providers = {"a": "MY_KEY", "b": "GITHUB_TOKEN", "c": "*", "d": "x) id;; (y"}
    config = "".join(f'[model_providers.{name}]\nenv_key = "{key}"\n' for name, key in providers.items())
    needs = wire("codex", {".codex/config.toml": config}).needs
    assert set(needs.passed) & set(providers.values()) == {"MY_KEY"}


def test_a_settings_folder_that_start_names_is_the_one_that_is_passed_on(wire, tmp_path):
    files = {"work/settings.json": {"model": "work"}, "work/.credentials.json": {}, ".claude/settings.json": {}}
    wired = wire(f"env A=1 CLAUDE_CONFIG_DIR={tmp_path}/work claude", files)
    assert wired.argv[:3] == ["env", "A=1", "claude"]
    assert json.loads(wired.needs.files[".claude/settings.json"])["model"] == "work"
    assert f"{tmp_path}/work/.credentials.json" in wired.before[-2]
