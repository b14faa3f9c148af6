"""The service as a launchd agent."""

import os
import plistlib
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from bot.domain.errors import Kind, Refusal
from bot.environment import PREFIX
from bot.terminals.hosts.local import LocalHost, spawn
from bot.terminals.user_service.manager import STOP_SECONDS, VARIABLES_FILE, Definition, run_or_refuse, take_last_lines
from bot.terminals.user_service.variables import quote

_LABEL = "local.coordinator"
_LOG = "Library/Logs/coordinator.log"
# launchd reads no file of variables, so a shell does.
_SCRIPT = f"""
exec >>"$HOME/{_LOG}" 2>&1
set -a
PATH={{search_path}}
{PREFIX}CONFIG_DIR={{config_folder}}
[ ! -e "${PREFIX}CONFIG_DIR/{VARIABLES_FILE}" ] || . "${PREFIX}CONFIG_DIR/{VARIABLES_FILE}"
exec {{command}}
"""
# macOS lets a program into these only with the user's consent, and what a terminal was given does not count.
_GUARDED = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage", "/Volumes")
FULL_DISK_ACCESS = "give Coordinator's Python Full Disk Access in System Settings, under Privacy & Security"


class Launchd:
    """launchd, in the domain of the user's login at the screen."""

    name = "launchd"
    log_command = f"tail -f ~/{_LOG}"

    def __init__(self, home: Path) -> None:
        self._home, self._domain = home, f"gui/{os.getuid()}"
        self._service = f"{self._domain}/{_LABEL}"
        self.file = home / f"Library/LaunchAgents/{_LABEL}.plist"
        self.stop_command = f"launchctl bootout {self._service}"

    @classmethod
    def find(cls) -> Self:
        """Give it if that domain exists, which it does not for someone who is logged in by ssh alone."""
        found = cls(Path.home())
        if spawn(["launchctl", "print", found._domain], timeout=30).code:
            message = "You are not logged in at this Mac's screen, so launchd cannot run a service for you."
            raise Refusal(Kind.NOT_FOUND, message, "Run `coordinator serve`, and keep it running.")
        return found

    def compose(self, definition: Definition, comment: str) -> str:
        """Give the text of the property list."""
        script = _SCRIPT.format(
            search_path=quote(definition.search_path),
            config_folder=quote(definition.config_folder),
            command=" ".join([quote(definition.python), *definition.command[1:]]),
        )
        job = {
            "Label": _LABEL,
            "ProgramArguments": ["/bin/sh", "-c", script],
            "KeepAlive": True,
            "ExitTimeOut": STOP_SECONDS,
            "AbandonProcessGroup": True,  # a pool's agents outlive the service
            "ProcessType": "Interactive",  # or their builds would inherit the throttling of a background job
        }
        return plistlib.dumps(job, sort_keys=False).decode().replace("<plist ", f"<!-- {comment} -->\n<plist ", 1)

    def find_file(self) -> Path | None:
        """Give the agent's file, among the user's or those for all users."""
        places = (self.file, Path("/Library/LaunchAgents", self.file.name))
        return next(filter(os.path.lexists, places), None)

    def restart(self) -> None:
        """Load the agent anew, as launchd reads its file only then."""
        self.stop()
        (self._home / _LOG).parent.mkdir(parents=True, exist_ok=True)
        next_step = "Check that System Settings allows it under Login Items, and run `coordinator setup --service`."
        run_or_refuse(["launchctl", "enable", self._service], next_step)
        run_or_refuse(["launchctl", "bootstrap", self._domain, str(self.file)], next_step)
        run_or_refuse(["launchctl", "kickstart", self._service], next_step)  # it returns once there is a process

    def stop(self) -> None:
        """Unload the agent. `bootout` returns before that is done, and until then `bootstrap` would fail."""
        spawn(["launchctl", "bootout", self._service], timeout=STOP_SECONDS + 30)
        deadline = time.monotonic() + STOP_SECONDS + 10
        while not spawn(["launchctl", "print", self._service], timeout=30).code:
            if time.monotonic() > deadline:
                raise Refusal(Kind.TIMEOUT, "launchd has not stopped the service.", f"Run `{self.stop_command}`.")
            time.sleep(0.2)

    def find_process(self) -> int | None:
        """Give the agent's process, from the one listing whose form is documented."""
        listed = os.fsdecode(spawn(["launchctl", "list"], timeout=30).out)
        found = re.search(rf"^(\d+)\s+\S+\s+{re.escape(_LABEL)}$", listed, re.MULTILINE)
        return int(found[1]) if found else None

    def read_log(self, since: float) -> str:
        """Read the end of the log's file."""
        return take_last_lines(LocalHost("local").read(str(self._home / _LOG), -(64 << 10)) or b"")

    def outlast_logout(self) -> str:
        """Say that an agent of launchd cannot."""
        return (
            "The service stops when you log out, and after a reboot it waits until you log in. To prevent that, lock "
            "the screen instead, and turn on automatic login in System Settings."
        )

    def warn_of_folders(self, folders: Sequence[Path]) -> str | None:
        """Name those that lie where macOS asks for consent."""
        guarded = [(self._home / name).resolve() for name in _GUARDED]
        within = [str(folder) for folder in folders if any(map(folder.resolve().is_relative_to, guarded))]
        if not within:
            return None
        return f"macOS may keep a service out of {', '.join(within)}. Move that to ~/src, say, or {FULL_DISK_ACCESS}."
