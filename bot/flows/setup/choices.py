"""What the owner has said in flags, and how to ask for the rest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bot.domain.policy.model import Machine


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
    port: int
    wait: float
    overwrite: bool


class Person(Protocol):
    attended: bool  # otherwise every question gets its default

    def tell(self, text: str) -> None: ...

    def ask(self, question: str, default: str = "") -> str: ...

    def agrees(self, question: str, default: bool = False) -> bool: ...

    def visit(self, purpose: str, url: str) -> None:
        """Send them to a page."""
