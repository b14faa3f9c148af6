"""What the service gets of the shell's environment."""

import os
from pathlib import Path

import pytest

import bot
from bot.domain.policy.model import parse_policy
from bot.environment import leave_own_virtual_environment
from bot.settings import load_settings
from bot.terminals.user_service import variables

POLICY = parse_policy('repos = []\napprovers = []\n[pools.builders]\nstart = ["codex"]\ncheckouts = ["~/app"]')


@pytest.mark.parametrize(
    ("name", "value", "is_given"),
    [
        ("OPENAI_API_KEY", "key", True),
        ("MY_PROVIDERS_KEY", "named in Codex's settings", True),
        ("ANTHROPIC_API_KEY", "no pool's program uses it", False),
        ("STRIPE_KEY", "another program's", False),
        ("https_proxy", "http://proxy", True),
        ("SSL_CERT_FILE", "/etc/company.pem", True),
        ("GH_TOKEN", "for the guard", True),
        ("XDG_STATE_HOME", "/data", True),
        ("TMUX_TMPDIR", "/data", True),
        ("TMUX", "this window's", False),
        ("TERM", "xterm", False),
        ("XDG_RUNTIME_DIR", "/run/user/1000", False),
        ("SSH_AUTH_SOCK", "/run/user/1000/keyring/ssh", True),
        ("SSH_AUTH_SOCK", "/tmp/ssh-abc/agent.12", False),
        ("OPENAI_NO NAME", "for a shell", False),
        ("COORDINATOR_PORT", "8100", True),
        ("COORDINATOR_TOKEN", "a client's", False),
    ],
)
def test_only_what_it_would_use_is_given(tmp_path, monkeypatch, name, value, is_given):
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex/config.toml").write_text('[model_providers.mine]\nenv_key = "MY_PROVIDERS_KEY"\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CODEX_HOME", raising=False)
    given = variables.select_variables(load_settings(port=8100), POLICY, {name: value})
    assert given == ({name: value} if is_given else {})


def test_a_relative_path_is_given_as_it_was_understood(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = variables.select_variables(load_settings(policy="mine.toml"), POLICY, {"COORDINATOR_POLICY": "mine.toml"})
    assert given == {"COORDINATOR_POLICY": str(tmp_path / "mine.toml")}


def test_the_path_has_no_relative_folder_and_no_link_that_ends_with_the_login(tmp_path):
    (tmp_path / "multishell").symlink_to("/opt/node-22")
    search_path = f"{tmp_path}/multishell/bin:node_modules/.bin::/usr/bin:.:/bin:/usr/bin"
    found = variables.select_search_path({"PATH": search_path, "XDG_RUNTIME_DIR": str(tmp_path)})
    assert found == ["/opt/node-22/bin", "/usr/bin", "/bin"]


@pytest.mark.parametrize(
    ("active", "is_left"), [(Path(bot.__file__).parents[1] / ".venv", True), (Path("/home/me/src/app/.venv"), False)]
)
def test_coordinators_own_virtual_environment_is_no_agents(monkeypatch, active, is_left):
    monkeypatch.setenv("VIRTUAL_ENV", str(active))
    monkeypatch.setenv("PATH", search_path := f"{active}/bin:/usr/bin")
    leave_own_virtual_environment()
    expected = ("/usr/bin", None) if is_left else (search_path, str(active))
    assert (os.environ["PATH"], os.environ.get("VIRTUAL_ENV")) == expected
