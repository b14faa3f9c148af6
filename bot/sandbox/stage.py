"""The real service between a local GitHub and a private tmux server, for the demo and the tests."""

import socket
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import structlog
import tomlkit

from bot.client import Answer, Client
from bot.clock import Clock
from bot.domain.operations import OPERATIONS
from bot.domain.policy.model import HOLD_LABELS
from bot.domain.roles import Role
from bot.environment import PREFIX
from bot.flows import tokens
from bot.flows.service import Service
from bot.sandbox.agent import HARNESS_TOML
from bot.sandbox.github import Sandbox
from bot.sandbox.panes import PrivateTmux, ScriptedAgent
from bot.settings import Settings, Sources
from bot.store.database import Store
from bot.web import logs
from bot.web.server import running

OWNER = "octo-owner"
REPO = f"{OWNER}/app"
LABEL = "approved"
_ROLES: tuple[Role, ...] = ("owner", "coordinator", "auditor")


def free_port() -> int:
    """Return a port that nothing listens on.

    A closed connection lingers on it for a minute, in which the system gives the port to nobody who asks for any.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


class _GivenOnly(Settings):
    """Nothing of the user's own settings, such as their database, gets into a demo."""

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> Sources:
        return (sources["init_settings"],)


class ClockAhead(Clock):
    """The machine's time, and some seconds more."""

    ahead = 0.0

    def now(self) -> float:
        """Give the seconds since the epoch."""
        return super().now() + self.ahead


class Stage:
    """Change `policy` and `variables` as needed, then run the service with `serving`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.log_path = folder, folder / "service.log"
        self.clock = ClockAhead()
        self.agents: dict[str, ScriptedAgent] = {}
        self._tokens: dict[str, str] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.tmux = stack.enter_context(PrivateTmux())
            self.github = stack.enter_context(Sandbox(clock=self.now))
            stack.callback(structlog.reset_defaults)
            logs.configure(stack.enter_context(self.log_path.open("a", encoding="utf-8")))
            self._stack = stack.pop_all()
        self.policy: dict[str, Any] = {
            "repos": [],
            "approvers": [OWNER],
            "labels": {LABEL: {"agents": []}},
            "machines": {"local": {"via": "tmux", "socket": self.tmux.socket}},
            "agents": {},
            **tomllib.loads(HARNESS_TOML),
        }
        self.variables = {
            "APP_ID": str(self.github.app_id),
            "PRIVATE_KEY": self.github.private_key,
            "WEBHOOK_SECRET": self.github.webhook_secret,
            "GITHUB_URL": self.github.url,
            "POLICY": str(self.folder / "coordinator.toml"),
            "STATE_DIR": str(self.folder / "state"),
            "PORT": str(free_port()),
            "WRITE_SPACING_SECONDS": "0",
        }
        self.github.webhook_url = f"{self.settings.url}/webhook"
        self.add_repo(REPO)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def now(self) -> float:
        """Give the time that GitHub and the service both go by."""
        return self.clock.now()

    @property
    def environ(self) -> dict[str, str]:
        """Return the settings as the variables of a process."""
        return {PREFIX + name: value for name, value in (self.variables | {"CONFIG_DIR": str(self.folder)}).items()}

    @property
    def settings(self) -> Settings:
        """Return the service's settings, with nothing of the user's own."""
        return _GivenOnly.model_validate({name.lower(): value for name, value in self.variables.items()})

    def add_repo(self, name: str) -> None:
        """Create a repository with the policy's labels, and add it to the policy."""
        self.github.add_repo(name, [*self.policy["labels"], *HOLD_LABELS, "enhancement"])
        self.policy["repos"].append(name)

    def add_agent(self, name: str, *, cwd: Path | None = None, turn_seconds: float = 0.5) -> ScriptedAgent:
        """Start a scripted agent in a pane, and add it to the policy."""
        agent = self.agents[name] = self.tmux.start_agent(name, cwd, turn_seconds=turn_seconds)
        self.policy["agents"][name] = {"pane": agent.target}
        return agent

    def write_policy(self) -> None:
        """Write `policy` to its file in one step."""
        draft = self.folder / "policy.draft"
        draft.write_text(tomlkit.dumps(self.policy), encoding="utf-8")
        draft.replace(self.settings.policy)

    @contextmanager
    def serving(self, *, dry_run: bool = False) -> Iterator[Service]:
        """Run the service on threads until the block ends."""
        self.write_policy()
        with running(self.settings, dry_run=dry_run, clock=self.clock) as service:
            yield service

    def token(self, who: str) -> str:
        """Return the token of a role, or of the agent of that name."""
        if who not in self._tokens:
            role: Role = next((role for role in _ROLES if role == who), "agent")
            agent = who if role == "agent" else None
            with Store(self.settings, self.clock) as store:
                self._tokens[who] = tokens.create(store, self.settings, role, agent).secret
        return self._tokens[who]

    def call(self, command: str, /, by: str = "owner", **fields: object) -> Answer:
        """Call one of the service's commands as a role or an agent, and return the answer."""
        client = Client(self.settings.for_client(self.token(by)))
        return client.call(OPERATIONS[command.replace(" ", "_")], fields)
