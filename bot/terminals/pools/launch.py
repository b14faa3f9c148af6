"""The scripts of one launch, which are the same under every multiplexer and on every machine.

The outer one is the pane's first process. It starts the guard, and then the inner one within the confinement.
"""

import fnmatch
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.domain.values import sha256
from bot.environment import PREFIX
from bot.terminals.confinement.model import Confinement

SHELL = "/bin/sh"
_MARK = f"{PREFIX}WINDOW"
_FOR_EVER = 2**31 - 1  # seconds


class LaunchFolder(NamedTuple):
    """Where the files of one window are. The agent can read only those in `inside`."""

    path: str

    @property
    def outer_script(self) -> str:
        """The script that the pane runs."""
        return f"{self.path}/start"

    @property
    def exit_file(self) -> str:
        """Where that script leaves the agent's exit code."""
        return f"{self.path}/exit-code"

    @property
    def inside(self) -> str:
        """The folder that the agent can read."""
        return f"{self.path}/inside"

    @property
    def inner_script(self) -> str:
        """The script that becomes the agent."""
        return f"{self.inside}/run"

    @property
    def programs(self) -> str:
        """The folder that comes first on the agent's PATH."""
        return f"{self.inside}/bin"

    @property
    def mark(self) -> str:
        """Give the NAME=value that the agent inherits, and every process that it starts."""
        return f"{_MARK}={sha256(self.path)[:16]}"


def locate_launch(state_folder: str, pool: str, window: str) -> LaunchFolder:
    """Give the folder of a window's launch."""
    return LaunchFolder(f"{state_folder}/windows/{pool}.{window}")


def is_launch_of(pool: str, window: str, argv: Sequence[str]) -> bool:
    """Tell whether a process runs the outer script of that window."""
    return " ".join(argv).endswith(locate_launch("", pool, window).outer_script)


def is_a_launch(argv: Sequence[str]) -> bool:
    """Tell whether a process runs the outer script of any window."""
    return fnmatch.fnmatchcase(" ".join(argv), f"{SHELL} {locate_launch('*', '*', '*').outer_script}")


def compose_script(variables: Mapping[str, str], argv: Sequence[str], more: str = "") -> str:
    """Give a script that becomes `argv` with these variables. In a file they show on no command line."""
    return f"#!{SHELL}\n{_compose_exports(variables)}exec {shlex.join(argv)} {more}\n"


def compose_inner_script(folder: LaunchFolder, variables: Mapping[str, str], argv: Sequence[str]) -> str:
    """Give the script that becomes the agent."""
    name, _, value = folder.mark.partition("=")
    return compose_script({**variables, name: value}, argv)


def compose_outer_script(
    folder: LaunchFolder,
    repository: str,
    confinement: Confinement,
    variables: Mapping[str, str],
    *before: Sequence[str],
) -> str:
    """Give the pane's script. When the agent exits, it keeps the screen and leaves no shell in the repository.

    Nothing but the confinement is started in the repository, where a relative search path would find the agent's files.
    """
    commands = [["cd", "/"], *before, ["cd", repository], confinement.wrap([SHELL, folder.inner_script])]
    return (
        f"#!{SHELL}\n"
        "trap : INT QUIT\n"  # a Ctrl-C is for the agent
        f"{_compose_exports(variables)}"
        f"{' && '.join(shlex.join(command) for command in commands if command)}\n"
        f"echo $? >{shlex.quote(folder.exit_file)}\n"
        f"cd / && sleep {_FOR_EVER}\n"  # with no exec, as the window is known by this script
    )


def _compose_exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
