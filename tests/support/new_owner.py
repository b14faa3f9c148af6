"""A new user's machine: one GitHub account, one real agent program as it comes, and whatever `setup` writes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from dotenv import dotenv_values

from bot.domain.policy.model import HOLD_LABELS
from bot.sandbox.github import Sandbox
from bot.sandbox.login import log_in
from bot.sandbox.panes import PrivateTmux
from bot.sandbox.stage import LABEL, OWNER, REPO, free_port
from tests.support.real_agents import HARNESSES, INSTALLED
from tests.support.real_herdr import RealHerdr
from tests.support.waiting import eventually

_ROOT = Path(__file__).parents[2]
_KEY = "not-a-key-and-only-for-the-model-on-loopback"
_SYSTEM_PATH = "/usr/bin:/bin"

# There is no network, so the programs are told not to look for updates, plugins or lists of models.
_OFFLINE = dict.fromkeys(
    [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_MODELS_FETCH",
    ],
    "1",
) | {"npm_config_fetch_retries": "0"}

_CODEX = """
model = "stand-in"
model_provider = "loopback"
check_for_update_on_startup = false

[model_providers.loopback]
name = "loopback"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


def restart_offline():
    """Run this Python command again through scripts/with-agents, as an ordinary user, unless it already runs so."""
    if "WITH_AGENTS" not in os.environ:
        script, as_ordinary_user = _ROOT / "scripts/with-agents", ["unshare", "--map-user=1000", "--map-group=1000"]
        sys.stdout.flush()
        os.execv(script, [script, *as_ordinary_user, *sys.orig_argv])


class NewOwner:
    """Entering gives a home folder with a clone of `files`. `set_up` and `serve` then do what the README says.

    With `uses_herdr` the owner has a real Herdr running, with its integration for the program.
    """

    def __init__(self, program, model_url, files, *, uses_herdr=False):
        assert "WITH_AGENTS" in os.environ, "the real agents run only through scripts/with-agents"
        self.program, self._model_url, self._files = program, model_url, files
        self._uses_herdr, self.herdr = uses_herdr, None

    def __enter__(self):
        with ExitStack() as self._stack:
            # Not in /tmp, which a confined agent could not see whatever the rules for the home folder are.
            self.home = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="owner-", dir="/var/tmp")))
            self.github = self._stack.enter_context(Sandbox())
            self.tmux = self._stack.enter_context(PrivateTmux())
            self._http = self._stack.enter_context(httpx.Client(trust_env=False, verify=False, timeout=60))
            self.github.add_repo(REPO, [LABEL, *HOLD_LABELS])
            self.github.host_git(REPO, self._files)
            self.environment = log_in(self.github, self.home, OWNER) | _OFFLINE
            self.environment |= {"LANG": "C.UTF-8", "SHELL": "/bin/bash", "COORDINATOR_PORT": str(free_port())}
            self.url = f"http://127.0.0.1:{self.environment['COORDINATOR_PORT']}"
            self._install_programs()
            self._log_in_to_model()
            if self._uses_herdr:
                self.herdr = self._stack.enter_context(RealHerdr(self.environment))
                (self.home / ".claude").mkdir()  # as its first run does
                self.run("herdr", "integration", "install", self.program, cwd=self.home)
            self.clone, self.log_path = self.home / "src/app", self.home / "service.log"
            self.run("git", "clone", "--quiet", self.github.git_url(REPO), self.clone, cwd=self.home)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, *argv, cwd=None):
        """Run a command in the owner's clone, and return what it printed."""
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(argv, cwd=cwd or self.clone, env=self.environment, **options)
        assert done.returncode == 0, f"{argv}\n{done.stdout}{done.stderr}"
        return done.stdout

    def set_up(self):
        """Run `coordinator setup` in the clone, taking every default, and return its answer."""
        (key := self.home / "app.pem").write_text(self.github.private_key)
        app = ["--github-url", self.github.url, "--app-id", str(self.github.app_id), "--private-key", key]
        server = ["--via", "herdr", "--socket", self.herdr.socket] if self.herdr else ["--socket", self.tmux.socket]
        answer = json.loads(self.run("coordinator", "setup", *app, *server, "--json"))
        self.settings_folder = self.home / ".config/coordinator"
        self.token = dotenv_values(self.settings_folder / ".env")["COORDINATOR_TOKEN"]
        return answer

    def serve(self, *, webhooks=False):
        """Start `coordinator serve`, and wait until it answers. It polls unless it is given `webhooks`."""
        secret = {"COORDINATOR_WEBHOOK_SECRET": self.github.webhook_secret} if webhooks else {}
        with self.log_path.open("a") as log:
            options = {"cwd": self.home, "env": self.environment | secret, "stdout": log, "stderr": log}
            service = self._stack.enter_context(subprocess.Popen(["coordinator", "serve"], **options))
        self._stack.callback(service.terminate)
        eventually(self._is_serving, 60, self.log_path.read_text)
        self.github.webhook_url = f"{self.url}/webhook" if webhooks else None

    def call(self, command, **fields):
        """Return the service's answer to one of the owner's commands."""
        headers = {"Authorization": f"Bearer {self.token}"}
        return self._http.post(f"{self.url}/api/{command}", json=fields, headers=headers).json()

    def capture_screens(self):
        """Return what each pane shows, for a report of what went wrong."""
        if self.herdr:
            return [self.herdr.read(pane["pane_id"]) for pane in self.herdr.list_panes()]
        with suppress(subprocess.CalledProcessError):
            panes = self.tmux.run("list-panes", "-aF", "#D").split()
            return [self.tmux.run("capture-pane", "-pt", pane) for pane in panes]
        return []

    def _is_serving(self):
        with suppress(httpx.TransportError):
            return self._http.get(f"{self.url}/healthz").is_success

    def _install_programs(self):
        """The PATH has one agent program, so that it is the one that `setup` finds."""
        others = [name for name in HARNESSES if shutil.which(name, path=_SYSTEM_PATH)]
        assert not others, f"{_SYSTEM_PATH} has an agent program that is not the test's own: {others}"
        (folder := self.home / ".local/bin").mkdir(parents=True)
        (folder / self.program).symlink_to((INSTALLED / self.program).resolve())
        (folder / "coordinator").symlink_to(Path(sys.executable).with_name("coordinator"))
        for name in ("git", "gh", "node", "herdr" if self._uses_herdr else "tmux"):
            found = shutil.which(name)
            assert found, f"{name} is not installed"
            if str(Path(found).parent) not in _SYSTEM_PATH.split(":"):
                (folder / name).symlink_to(found)
        self.environment["PATH"] = f"{folder}:{_SYSTEM_PATH}"

    def _log_in_to_model(self):
        """The program is told where its model is, and nothing about permissions, sandboxes or trusted folders."""
        if self.program == "claude":
            self.environment |= {"ANTHROPIC_BASE_URL": self._model_url, "ANTHROPIC_API_KEY": _KEY}
            login = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [_KEY[-20:]]}}
            name, text = ".claude.json", json.dumps(login)
        elif self.program == "codex":
            self.environment["OPENAI_API_KEY"] = _KEY
            name, text = ".codex/config.toml", _CODEX.format(url=self._model_url)
        else:
            provider = {
                "npm": "@ai-sdk/anthropic",
                "options": {"baseURL": f"{self._model_url}/v1", "apiKey": _KEY},
                "models": {"stand-in": {"limit": {"context": 200_000, "output": 8000}}},
            }
            settings = {"model": "loopback/stand-in", "provider": {"loopback": provider}}
            name, text = ".config/opencode/opencode.json", json.dumps(settings)
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)
