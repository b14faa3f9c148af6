"""The real Claude Code, Codex and opencode, each in a private tmux pane with an empty environment and home folder."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Screen
from tests.support import extras
from tests.support.waiting import eventually

INSTALLED = Path(__file__).parents[2] / ".cache/agents/node_modules/.bin"
HARNESSES = ("claude", "codex", "opencode")
FILE_CONTENT = "what notes.txt holds"
_KEY = "not-a-key-and-only-for-the-model-on-loopback"
_SWITCHED_OFF = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_AUTOUPDATER",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
)
_CODEX = """
model = "stand-in"
model_provider = "loopback"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
analytics.enabled = false

[features]
daemon_updates = false
in_app_updates = false
default_mode_request_user_input = true

[model_providers.loopback]
name = "loopback"
base_url = "{url}/v1"
env_key = "ANTHROPIC_API_KEY"
wire_api = "responses"

[projects."{project}"]
trust_level = "trusted"
"""


def require_real_agents():
    """Skip the test unless the programs are installed, and have no network to reach."""
    if not INSTALLED.exists() or [name for _, name in socket.if_nameindex() if _is_way_out(name)]:
        extras.missing("the real agents run only through scripts/test-agents, which leaves them loopback alone")


class RealAgent:
    """A shell in the pane `SESSION:0.0`, from which `start` runs the agent. Leaving the `with` ends all of it.

    One that is `beside` another has the same home folder, and so the same settings.
    """

    def __init__(self, harness, tmux, model, session="real", beside=None):
        require_real_agents()
        self.harness, self.tmux, self.model, self.target = harness, tmux, model, f"{session}:0.0"
        self.home = beside.home if beside else tmux.folder / session
        self.project = self.home / "project"
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "PATH": os.pathsep.join([str(INSTALLED), str(Path(shutil.which("node")).parent), os.defpath]),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
            "PS1": "shell$ ",
            "CLAUDE_CODE_MAX_RETRIES": "2",  # its usual ten take three minutes
            "npm_config_fetch_retries": "0",
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": _KEY,
        } | dict.fromkeys(_SWITCHED_OFF, "1")
        if not beside:
            self._furnish()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Codex's daemon outlives the pane. This home folder marks the processes that were started here."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home):
                    process.kill()

    def start(self):
        """Return once it is idle, and has no dialog to come."""
        if not hasattr(self, "pane_id"):
            shell = ["env", "-i", *(f"{name}={value}" for name, value in self.env.items()), "bash", "--norc"]
            self.pane_id = self.tmux.start(self.target.partition(":")[0], shell, self.project)
        self.wait_for("shell$")
        self.keys("C-u", f"reset; {self.harness}", "Enter")
        eventually(lambda: self._shown("#{pane_current_command}") in ("node", self.harness), explain=self.screen)
        began = time.monotonic()
        if self._has_new_hooks():
            self.wait_for("Hooks need review")
            eventually(lambda: time.monotonic() - began > MINIMUM_AGE)
            self.keys("Down")
            self.wait_for("› 2. Trust all")
            self.keys("Enter")
        eventually(
            lambda: (self._says_idle() or time.monotonic() - began > MINIMUM_AGE) and self._looks_idle(),
            90,
            self.screen,
        )
        return self

    def screen(self, *flags):
        return self.tmux.run("capture-pane", "-p", *flags, "-t", self.pane_id)

    def wait_for(self, words):
        eventually(lambda: words in self.screen(), 60, self.screen)

    def keys(self, *keys):
        self.tmux.run("send-keys", "-t", self.pane_id, *keys)

    def submit(self, text):
        """As its user would."""
        self.tmux.run("set-buffer", "-b", "user", text, ";", "paste-buffer", "-pd", "-b", "user", "-t", self.pane_id)
        self.wait_for(text)
        self.keys("Enter")

    def clear(self):
        self.submit(PROGRAMS[self.harness].harness.reset)

    def signal(self, number):
        """To the job in the foreground. Return once the shell has the keyboard again."""
        [job] = psutil.Process(int(self._shown("#{pane_pid}"))).children()
        os.killpg(job.pid, number)
        eventually(lambda: self._shown("#{pane_current_command}") == "bash", explain=self.screen)

    def _shown(self, tmux_format):
        return self.tmux.run("display-message", "-p", "-t", self.pane_id, tmux_format)

    def _says_idle(self):
        """Claude Code says so in its state file, which saves the wait."""
        jobs = psutil.Process(int(self._shown("#{pane_pid}"))).children()
        files = [self.home / f".claude/sessions/{job.pid}.json" for job in jobs]
        return any(file.exists() and '"idle"' in file.read_text() for file in files)

    def _looks_idle(self):
        return (
            PROGRAMS[self.harness].harness.classify(Screen(self.screen("-e"), self._shown("#{pane_title}"))).state.ready
        )

    def _has_new_hooks(self):
        folder = self.home / ".codex"
        return (folder / "hooks.json").exists() and "trusted_hash" not in (folder / "config.toml").read_text()

    def _furnish(self):
        model = {"stand-in": {"limit": {"context": 200_000, "output": 8000}}}
        provider = {"npm": "@ai-sdk/anthropic", "options": {"baseURL": f"{self.model.url}/v1", "apiKey": _KEY}}
        files = {
            "project/notes.txt": FILE_CONTENT,
            "tmp/.keep": "",
            ".claude.json": {
                "hasCompletedOnboarding": True,
                "hasSeenAutoDefaultNudge": True,
                "customApiKeyResponses": {"approved": [_KEY[-20:]]},
                "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
            },
            ".claude/settings.json": {"permissions": {"defaultMode": "default"}},
            ".codex/config.toml": _CODEX.format(url=self.model.url, project=self.project),
            ".config/opencode/opencode.json": {
                "model": "loopback/stand-in",
                "enabled_providers": ["loopback"],
                "provider": {"loopback": provider | {"models": model}},
                "permission": {"bash": "ask"},
            },
        }
        for name, content in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content))
        git = ["git", "-C", self.project, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *step], env=self.env, check=True)


def _is_way_out(interface):
    return interface != "lo" and psutil.net_if_stats()[interface].isup
