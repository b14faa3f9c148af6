"""What `setup` and `doctor` need of a service manager, and the mark by which `setup` knows its own file."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from bot.domain.errors import Kind, Refusal
from bot.domain.text.secrets import mask_secrets, masked_start
from bot.domain.values import sha256
from bot.terminals.hosts.local import last_line, spawn

STOP_SECONDS = 90  # for a send that is under way to end and be recorded
LOG_LINES = 15
VARIABLES_FILE = "service.env"
_MARK = "Written by `coordinator setup`, which replaces it only while it is unchanged: "


class Definition(NamedTuple):
    """What the manager is to run. The variables that may be secret are in `VARIABLES_FILE`, in `config_folder`."""

    python: str
    search_path: str
    config_folder: str

    @property
    def command(self) -> list[str]:
        """The command line. pip's `coordinator` script would not start from a path with a `$` or a quote."""
        return [self.python, "-P", "-m", "bot", "serve"]


class Manager(Protocol):
    """systemd or launchd, for one user and the one service."""

    name: str
    file: Path  # where `setup` writes the service's definition
    log_command: str  # this and the next are for a person to type
    stop_command: str

    def compose(self, definition: Definition, comment: str) -> str:
        """Give the text of the file, with one line of comment at its top."""

    def find_file(self) -> Path | None:
        """Give the file that defines a service of this name now, whoever wrote it."""

    def restart(self) -> None:
        """Run the service as its file has it, now and whenever the manager starts. Agents are left running."""

    def stop(self) -> None:
        """Stop the service if it runs, and wait for its end."""

    def find_process(self) -> int | None:
        """Give the id of the service's process, if it runs."""

    def read_log(self, since: float) -> str:
        """Give the log's last lines. Those from before that time are left out, where the log has times."""

    def outlast_logout(self) -> str | None:
        """Keep the service running with nobody logged in. If that cannot be done, say so, and what would do it."""

    def warn_of_folders(self, folders: Sequence[Path]) -> str | None:
        """Say which of these folders the system may keep from a service, if any, and what to do."""


def compose_marked(manager: Manager, definition: Definition) -> str:
    """Give the text of the file, with a checksum of it and of the configuration folder that it is for."""
    checksum = _compute_checksum(manager.compose(definition, _MARK), definition.config_folder)
    return manager.compose(definition, _MARK + checksum)


def is_written_by_setup(file: Path, config_folder: Path) -> bool:
    """Tell whether a file is just as `setup` wrote it for that configuration folder."""
    if file.is_symlink() or not file.is_file():
        return False
    text = os.fsdecode(file.read_bytes())
    found = re.search(rf"{re.escape(_MARK)}(\w+)", text)
    return bool(found and found[1] == _compute_checksum(text.replace(found[0], _MARK, 1), str(config_folder)))


def _compute_checksum(text: str, config_folder: str) -> str:
    return sha256(f"{config_folder}\0{text}")[:12]


def run_or_refuse(argv: Sequence[str], next_step: str) -> str:
    """Run a command of the manager, and give what it prints."""
    ran = spawn(argv, timeout=STOP_SECONDS + 30)
    if ran.code:
        said = masked_start(" ".join(ran.err.split()), 300) or last_line(ran)
        raise Refusal(Kind.COMMAND_FAILED, f"`{' '.join(argv[:3])}` failed: {said.rstrip('.')}.", next_step)
    return os.fsdecode(ran.out)


def take_last_lines(log: bytes) -> str:
    """Give the end of a log, with secrets masked."""
    lines = mask_secrets(log.decode(errors="replace")).text.strip().splitlines()
    return "\n".join(line[:1000] for line in lines[-LOG_LINES:])
