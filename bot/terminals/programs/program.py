"""What Coordinator needs to know of an agent program."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bot.terminals.programs.wiring import Wirer
    from bot.terminals.protocol import Harness


class Program(ABC):
    """One agent program: a few facts, the harness that reads it, and the wirer that joins it to Coordinator."""

    name: str  # its command, and its name in a policy
    title: str  # what its makers call it
    mark: str  # a variable that it sets for each command that it runs
    folder_variable: str  # the variable that moves its settings
    shares_daemon = False  # one process runs the hooks and MCP servers of all its panes, so their parents tell nothing
    question_tool: str | None = None  # the tool with which it puts multiple-choice questions to its user
    tools_allowed_with_input: tuple[str, ...] = ()  # a hook's "allow" counts for these only if it repeats their input

    def reviews_request_itself(self, told: Mapping[str, object]) -> bool:
        """Say whether this is a request of this program that its own reviewer settles once the hook has passed."""
        return False

    @abstractmethod
    def settings_folder(self, env: Mapping[str, str]) -> Path:
        """Return the folder in which it keeps its settings, when it runs with these variables."""

    @property
    @abstractmethod
    def harness(self) -> "Harness":
        """The reader of its screen and its records."""

    @property
    @abstractmethod
    def wirer(self) -> "Wirer":
        """The maker of the settings and flags that give it Coordinator's hooks and tools."""


def home_in(env: Mapping[str, str]) -> Path:
    """Return the home folder of a process that has these variables."""
    return Path(env.get("HOME") or Path.home())


def folder_in(env: Mapping[str, str], variable: str, default: str) -> Path:
    """Return the folder that the variable names, or else the default one in the home folder."""
    return Path(env.get(variable) or home_in(env) / default).absolute()
