"""The variables of the service that are meant for a pool's agents on its own machine, such as the model's key."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bot.terminals.confinement.defaults import ALWAYS, OF_A_SESSION
from bot.terminals.hosts.home import expand_home
from bot.terminals.hosts.local import LocalHost
from bot.terminals.pools.wiring import Enclosure, furnish_home
from bot.terminals.programs.owner import select_names


def list_passed_names(start: Sequence[str]) -> list[str]:
    """List the names, or shell patterns, of the variables that an agent which is started so is to get."""
    host, home = LocalHost("local"), str(Path.home())
    furnishing = furnish_home(expand_home(host, start), Enclosure(host, home, home, home, home))
    return [*ALWAYS.passed, *furnishing.needs.passed]


def select_lasting_variables(environ: Mapping[str, str], patterns: Sequence[str]) -> dict[str, str]:
    """Give the variables that match, but for those of one session and those that a shell cannot name."""
    names = set(select_names(environ, *patterns)) - set(select_names(environ, *OF_A_SESSION))
    return {name: environ[name] for name in sorted(names) if name.isascii() and name.isidentifier()}
