"""The service as a systemd user unit."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from bot.domain.errors import Kind, Refusal
from bot.environment import PREFIX
from bot.terminals.hosts.local import last_line, spawn
from bot.terminals.user_service.manager import (
    LOG_LINES,
    STOP_SECONDS,
    VARIABLES_FILE,
    Definition,
    run_or_refuse,
    take_last_lines,
)

_UNIT = "coordinator.service"
_SYSTEMCTL = ("systemctl", "--user")
_TEMPLATE = """\
# {comment}
# Add settings of your own with `systemctl --user edit coordinator`.
[Unit]
Description=Coordinator

[Service]
ExecStart={command}
Environment={search_path}
Environment={config_folder}
EnvironmentFile=-{variables_file}
SyslogIdentifier=coordinator
Restart=on-failure
RestartSec=5
TimeoutStopSec={stop_seconds}
# A pool's agents outlive the service, and a build that runs out of memory stops nothing else.
KillMode=process
OOMPolicy=continue
# A pool may start your tmux server, and your own windows would inherit any restriction that is added here.
# NoNewPrivileges would break sudo in them, and PrivateTmp would hide the server's socket.

[Install]
WantedBy=default.target
"""


class Systemd:
    """The user's own systemd."""

    name = "systemd"
    log_command = "journalctl -e -t coordinator"
    stop_command = "systemctl --user stop coordinator"

    def __init__(self, folder: Path) -> None:
        self.file = folder / _UNIT

    @classmethod
    def find(cls) -> Self:
        """Ask it for the folder of the user's units, as this shell's XDG_CONFIG_HOME may not be its own."""
        ran = spawn([*_SYSTEMCTL, "show", "--property=UnitPath", "--value"], timeout=30)
        for folder in shlex.split(os.fsdecode(ran.out)):
            if folder.endswith("/systemd/user.control"):
                return cls(Path(folder.removesuffix(".control")))
        cause = "there is no systemctl" if ran.code == 127 else last_line(ran).rstrip(".")
        message = f"No systemd runs for this user ({cause}), so no service can be installed."
        raise Refusal(Kind.NOT_FOUND, message, "Run `coordinator serve`, and keep it running.")

    def compose(self, definition: Definition, comment: str) -> str:
        """Give the text of the unit."""
        # systemd refuses a program whose path has a quote, and reads a `$` in it in two ways. An argument is safe.
        through_shell = ["/bin/sh", "-c", 'exec "$0" "$@"'] if re.search(r"""["'\\$]""", definition.python) else []
        pattern = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", f"{definition.config_folder}/{VARIABLES_FILE}")
        return _TEMPLATE.format(
            comment=comment,
            command=" ".join(_quote(word).replace("$", "$$") for word in (*through_shell, *definition.command)),
            search_path=_quote(f"PATH={definition.search_path}"),
            config_folder=_quote(f"{PREFIX}CONFIG_DIR={definition.config_folder}"),
            variables_file=pattern.replace("%", "%%"),
            stop_seconds=STOP_SECONDS,
        )

    def find_file(self) -> Path | None:
        """Give the unit's file. One in another of systemd's folders counts, as a new one would hide it."""
        if os.path.lexists(self.file):
            return self.file
        elsewhere = self._show("FragmentPath")
        return Path(elsewhere) if elsewhere and os.path.lexists(elsewhere) else None

    def restart(self) -> None:
        """Load the unit, enable it, and start it anew."""
        self._run("daemon-reload")
        self._run("enable", _UNIT)
        self._run("restart", _UNIT)

    def stop(self) -> None:
        """Stop the unit, if there is one."""
        if self.find_file():
            self._run("stop", _UNIT)

    def find_process(self) -> int | None:
        """Give the unit's main process."""
        return int(self._show("MainPID") or 0) or None

    def read_log(self, since: float) -> str:
        """Read the journal, which some systems do not let a user do.

        systemd has several lines there for each agent that it leaves running, so its own are the last resort.
        """
        command = ["journalctl", f"--user-unit={_UNIT}", f"--since=@{since:.6f}", f"--lines={LOG_LINES}", "-qo", "cat"]
        own_lines = spawn([*command, "--identifier=coordinator"], timeout=30).out
        return take_last_lines(own_lines or spawn(command, timeout=30).out)

    def outlast_logout(self) -> str | None:
        """Turn lingering on, which most systems let users do for themselves."""
        user = str(os.getuid())
        if spawn(["loginctl", "show-user", user, "--property=Linger"], timeout=30).out.strip() == b"Linger=yes":
            return None
        if not spawn(["loginctl", "--no-ask-password", "enable-linger", user], timeout=30).code:
            return None
        return (
            "The service stops when you log out, and after a reboot it waits until you log in. To prevent that, run "
            f"`sudo loginctl enable-linger {user}`."
        )

    def warn_of_folders(self, folders: Sequence[Path]) -> None:
        """Give no warning, as a user's unit reaches all that the user does."""

    def _show(self, name: str) -> str:
        return self._run("show", _UNIT, f"--property={name}", "--value").strip()

    def _run(self, *words: str) -> str:
        return run_or_refuse([*_SYSTEMCTL, *words], "See `systemctl --user status coordinator`.")


def _quote(word: str) -> str:
    """Write a word so that systemd reads no specifier, escape or second word in it."""
    if re.fullmatch(r"[\w/.:=-]+", word, re.ASCII):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
