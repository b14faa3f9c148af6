"""What the owner has said in flags, and how to ask for the rest."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from bot.domain.policy.model import Machine
from bot.flows.passkeys.enrolment import Enrolment
from bot.github.manifest import NewApp

LABEL = "approved"


@dataclass(frozen=True)
class Choices:
    github_url: str | None
    org: str | None
    name: str | None
    webhook_url: str | None
    app_id: str | None
    private_key: str | None = field(repr=False)
    repos: tuple[str, ...]
    approvers: tuple[str, ...]
    label: str
    machine: Machine | None  # None: tmux or Herdr on this host, whichever has agents
    panes: dict[str, str]
    harnesses: str  # [harnesses.NAME] tables, as their writer has them
    issue_form: Path | None
    wait: float
    overwrite: bool
    service: bool  # install and start it without asking

    @property
    def replaces_policy(self) -> bool:
        """Tell whether a policy that exists is to go. `--service --overwrite` alone is about the service's file."""
        given = self.repos or self.approvers or self.machine or self.panes or self.harnesses or self.label != LABEL
        return self.overwrite and bool(given or not self.service)


@dataclass(frozen=True)
class Registration:
    manifest: dict[str, Any]
    url: str  # where the person's browser is to post the manifest
    org: str
    apps_page: str  # where the account's Apps are listed
    recovery: str  # what to do about an App that was made, and whose key did not arrive
    redeem: Callable[[str], NewApp]  # takes the code that GitHub sends the browser back with


class Person(Protocol):
    attended: bool  # otherwise every question gets its default

    def tell(self, text: str) -> None:
        """Show a text."""

    def ask(self, question: str, default: str = "") -> str:
        """Ask a question, and give the answer or the default."""

    def agrees(self, question: str, default: bool = False) -> bool:
        """Ask a question whose answer is yes or no."""

    def register(self, registration: Registration) -> AbstractContextManager[NewApp]:
        """Have them create the App in their browser. Until the block ends, a page awaits them after installing it."""

    def enrol(self, at: Callable[[str], tuple[Enrolment, str]]) -> None:
        """Have them create a passkey in their browser. Given an origin, `at` makes the link there."""
