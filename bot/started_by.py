"""Whether an agent program started this command. It prevents accidents: an agent that reads `.env` has the token."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bot.domain.errors import Refusal
from bot.files import read_text
from bot.terminals.programs import PROGRAMS


def sign_of_agent(policy: Path) -> str | None:
    """Return the words for what shows that an agent program started this command, or None if nothing does."""
    for program in PROGRAMS.values():
        if os.environ.get(program.mark):
            return f"{program.mark} is set"
    for name, command in _configured(policy):
        if any(map(command.search, _command_lines_above())):
            return f"it runs under {name}"
    return None


def _configured(policy: Path) -> Iterator[tuple[str, re.Pattern[str]]]:
    """The policy's own harnesses. Its model is too slow to load here, and its faults are the service's to report."""
    with suppress(Refusal, ValueError, re.error, AttributeError, KeyError, TypeError):
        for name, table in tomllib.loads(read_text(policy))["harnesses"].items():
            yield name, re.compile(table["command"])


def _command_lines_above() -> Iterator[str]:
    """Only those with a terminal: a tmux server has none, and keeps the words that started its first pane."""
    import psutil

    for parent in psutil.Process().parents():
        with suppress(psutil.Error):
            if parent.terminal():
                yield " ".join(parent.cmdline())
