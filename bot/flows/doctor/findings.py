"""What a check says."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from bot.domain.errors import Reason, Refusal


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "failed", "skipped"]
    message: str
    fix: str | None = None
    screen: str | None = None  # what an agent showed instead of its prompt


def ok(name: str, message: str) -> Finding:
    """Make the finding of a check that passed."""
    return Finding(name, "ok", message)


def warning(name: str, message: str, fix: str) -> Finding:
    """Make a finding that deserves a look, and fails nothing."""
    return Finding(name, "warning", message, fix)


def failed(name: str, message: str, fix: str) -> Finding:
    """Make the finding of a check that failed."""
    return Finding(name, "failed", message, fix)


def refused(name: str, reason: Reason) -> Finding:
    """Make a failed finding from a refusal's reason."""
    return failed(name, reason.message, reason.next_step)


def skipped(name: str, needs: str) -> Finding:
    """Make the finding of a check that could not run, for want of something."""
    return Finding(name, "skipped", f"This needs {needs}.")


def checked(name: str, findings: Iterable[Finding], otherwise: str | None = None) -> Iterator[Finding]:
    """A check that cannot finish has failed, and stops no other. One that finds nothing says `otherwise`."""
    try:
        for finding in findings:
            otherwise = None
            yield finding
    except Refusal as refusal:
        yield refused(name, refusal.reason)
    else:
        if otherwise:
            yield ok(name, otherwise)


def some(names: Iterable[str], most: int = 5) -> str:
    """List the first few names, and count the rest."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
