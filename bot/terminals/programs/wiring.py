"""The two ways in which a program gets Coordinator's hooks and tools: in its settings, or for one launch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from bot.terminals.confinement.model import Needs
from bot.terminals.connect.plans import Link, Plan
from bot.terminals.programs.login_sync import Login
from bot.terminals.programs.owner import Owner


class PoolLaunch(NamedTuple):
    """One start of a pool's agent."""

    start: Sequence[str]  # as the pool has it
    repository: str  # where it works
    folder: str  # where the launch's files go
    command: str  # it runs Coordinator as this agent
    resume: str | None  # a conversation to go on in
    is_confined: bool

    def has_option(self, *names: str) -> bool:
        """Say whether `start` gives one of these options, with or without `=VALUE`."""
        return any(word.partition("=")[0] in names for word in self.start)


class Wiring(NamedTuple):
    """What to add to one launch. The user's own settings stay as they are."""

    arguments: Sequence[str] = ()
    variables: Mapping[str, str] = {}
    files: Mapping[str, str] = {}  # the text of each, by its path


class Furnishing(NamedTuple):
    """What a confined program gets of its owner's.

    It keeps its conversations, caches and settings in the handoff's own home folder. So nothing that it writes is
    read by the owner's sessions, except for a login that it has renewed.
    """

    needs: Needs
    login: Login | None = None


class Wirer(Protocol):
    """Gives one program Coordinator's hooks and tools."""

    def plan_connection(self, env: Mapping[str, str], link: Link) -> Plan:
        """Return what `coordinator connect` adds to the settings of the program that runs with these variables."""

    def wire_launch(self, launch: PoolLaunch) -> Wiring:
        """Return the flags, variables and files of a pool's agent."""

    def furnish_home(self, owner: Owner, repository: str) -> Furnishing:
        """Return what the program needs in order to work in a repository while it is confined."""
