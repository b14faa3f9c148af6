"""The two ways in which a program gets Coordinator's hooks and tools: in its settings, or for one launch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from bot.terminals.connect.plans import Link, Plan


class Wiring(NamedTuple):
    """What to add to one launch of a pool's agent. The user's own settings stay as they are."""

    arguments: Sequence[str] = ()
    variables: Mapping[str, str] = {}
    files: Mapping[str, str] = {}  # the text of each, by its path


class Wirer(Protocol):
    """Gives one program Coordinator's hooks and tools."""

    def plan_connection(self, env: Mapping[str, str], link: Link) -> Plan:
        """Return what `coordinator connect` adds to the settings of the program that runs with these variables."""

    def wire_launch(self, folder: str, command: str, resume: str | None) -> Wiring:
        """Return the wiring of a pool's agent.

        Its files go in `folder`. `command` runs Coordinator as this agent, and `resume` is a conversation to go on in.
        """
