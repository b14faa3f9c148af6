"""Whose session a hook or an MCP server belongs to."""

import io
import json
import os
import subprocess

import pytest

from bot.client import Client
from bot.connected import Connected, Origin, agent_of, hook_client, hook_input
from bot.domain.errors import Kind, Refusal
from bot.environment import ClientSettings
from tests.support.waiting import eventually
from tests.support.world import COORDINATOR


def seen(harness, pid=None, conversation=None):
    return {"harness": harness, "pid": pid, "conversation": conversation}


RUNNING = {
    "builder": seen("claude", 10, "c1"),
    "reviewer": seen("claude", 20, "c2"),
    "first": seen("codex", 30, "t1"),
    "second": seen("codex", 40, "t2"),
    "starting": seen("codex", 50),
    "fetcher": seen("inbox"),
}


@pytest.mark.parametrize(
    ("parents", "folder", "conversation", "agent"),
    [
        ([11, 10, 1], "/app", None, "builder"),
        ([20, 1], "/home", "c1", "reviewer"),
        ([99, 1], "/home", "c1", None),
        ([31, 30, 1], "/home", "t2", "second"),
        ([31, 30, 1], "/home", "the owner's", None),
        ([50, 1], "/home", None, None),
        ([99, 1], "/app", None, "fetcher"),
        ([99, 1], "/app/other", None, None),
    ],
)
def test_a_session_is_known_by_its_process_its_codex_thread_or_an_inboxs_folder(parents, folder, conversation, agent):
    assert agent_of(Origin(parents, folder, conversation), RUNNING, dict.fromkeys(RUNNING, "/app")) == agent


def test_a_session_that_could_be_two_agents_is_neither():
    with pytest.raises(Refusal, match="any of a, b"):
        agent_of(Origin([], "/app", None), dict.fromkeys("ab", seen("inbox")), dict.fromkeys("ab", "/app"))


@pytest.fixture
def hook(tmp_path, monkeypatch):
    """Runs the start-up hook's search, where the service sees `builder` in the given process."""
    (listed := tmp_path / "agents.json").write_text(json.dumps({"revoked": "/", "builder": "/"}))

    def hook(pid, session, *, connected=listed):
        def call(client, *_, **__):
            if client.agent == "revoked":
                raise Refusal(Kind.UNAUTHORIZED, "There is no token.", "Make one.")
            return {"error": None, "running": seen("claude", pid)}

        monkeypatch.setattr(Client, "call", call)
        monkeypatch.setattr("sys.stdin", io.StringIO(json.dumps({"session_id": session})))
        return hook_client(
            ClientSettings("http://127.0.0.1:1", tmp_path, None), connected, "builder", hook_input()
        ).agent

    return hook


def test_only_an_agents_session_gets_a_log_and_old_logs_go(hook, tmp_path):
    assert [hook(os.getppid(), session) for session in ("old", "resumed", "../out")] == ["builder"] * 3
    os.utime(tmp_path / "hooks/old.jsonl", (1, 1))
    hook(os.getppid(), "new")
    for session in ("owners", "resumed"):
        with pytest.raises(Refusal):
            hook(-1, session)
    assert [(log.name, log.stat().st_mode & 0o777) for log in tmp_path.rglob("*.jsonl")] == [("new.jsonl", 0o600)]


def test_a_hook_that_names_its_agent_is_silent_in_other_sessions(hook):
    assert hook(os.getppid(), "a", connected=None) == "builder"
    with pytest.raises(Refusal, match="not one of Coordinator's agents"):
        hook(-1, "a", connected=None)


def test_the_hook_that_connect_writes_speaks_in_the_agents_pane_and_nowhere_else(world, tmp_path):
    script, heard = tmp_path / "hooked_agent", tmp_path / "heard"
    script.write_text(f'read hook; echo "{{}}" | sh -c "$hook" >{heard}; read end')
    pane = world.tmux.start("hooked", ["sh", str(script)])
    world.policy.setdefault("harnesses", {})["hooked"] = {"command": "hooked_agent", "idle": "^>"}
    world.policy["agents"]["builder"] = {"pane": pane}
    world.write_policy()
    env = world.env() | {"CLAUDE_CONFIG_DIR": str(tmp_path)}
    subprocess.run([*COORDINATOR, "connect", "claude", "--json"], env=env, cwd=world.folder, check=True)
    hook = json.loads((tmp_path / "settings.json").read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    world.start()
    world.tmux.run("send-keys", "-t", pane, hook, "Enter")
    elsewhere = subprocess.run(["sh", "-c", hook], input="{}", capture_output=True, text=True, check=True)
    assert (elsewhere.stdout, "unauthorized" in elsewhere.stderr) == ("", True)
    eventually(lambda: heard.exists() and "Coordinator context" in heard.read_text())


@pytest.mark.parametrize("text", ["", "3", "[1]"])
def test_a_damaged_list_of_agents_is_named(tmp_path, text):
    (listed := tmp_path / "agents.json").write_text(text)
    with pytest.raises(Refusal, match=r"agents\.json"):
        Connected.listed_in(listed, None)
