"""What is writable, readable and hidden inside a confinement, and which variables pass into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Access = Literal["readable", "writable", "hidden"]

# The values of the variables that pass never show on a command line: the others are taken away instead. That happens
# before the mechanism starts, as its first process can be read from inside. The search path is set first, since a
# relative entry would find the agent's own `awk` in the current folder.
_DROP_OTHER_VARIABLES = """
set -f; IFS='
'
PATH=$1; shift
names=$(awk 'BEGIN { for (name in ENVIRON) print name }') || exit 126
for name in $names; do case $name in %s) ;; *) set -- -u "$name" "$@" ;; esac; done
exec env "$@"
"""


@dataclass(frozen=True)
class Needs:
    """What one party needs inside. A path is absolute, or begins with the `~` of the owner on that machine.

    A path that does not exist is skipped. Where paths lie within each other, the deepest decides.
    """

    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()  # names of variables, or shell patterns such as `LC_*`
    variables: Mapping[str, str] = field(default_factory=dict)  # these show on a command line, so none is secret
    temporary_variables: tuple[str, ...] = ()  # names of variables that get the value of TMPDIR
    links: Mapping[str, str] = field(default_factory=dict)  # a place in the handoff's home: what it points at
    files: Mapping[str, str] = field(default_factory=dict)  # a place in the handoff's home: its text
    uses_keychain: bool = False  # on macOS. Every login that is kept there is then within reach

    def __add__(self, other: "Needs") -> "Needs":
        return Needs(
            readable=self.readable + other.readable,
            writable=self.writable + other.writable,
            hidden=self.hidden + other.hidden,
            passed=self.passed + other.passed,
            variables={**self.variables, **other.variables},
            temporary_variables=self.temporary_variables + other.temporary_variables,
            links={**self.links, **other.links},
            files={**self.files, **other.files},
            uses_keychain=self.uses_keychain or other.uses_keychain,
        )


class PathRule(NamedTuple):
    """The access to one real path, and to all below it that has no rule of its own."""

    path: str
    access: Access
    is_folder: bool = True


@dataclass(frozen=True)
class View:
    """The file system as it is seen from inside. Nothing is there but what a rule grants."""

    rules: tuple[PathRule, ...] = ()  # parents first
    links: Mapping[str, str] = field(default_factory=dict)  # the symbolic links on the ways to what is granted

    def access_to(self, path: str) -> Access:
        """Give the access that the deepest rule above a real path grants."""
        return next((rule.access for rule in reversed(self.rules) if lies_within(path, rule.path)), "hidden")


@dataclass(frozen=True)
class Confinement:
    """Where the commands of one handoff run. With `confine = false` it has no mechanism, and only sets variables."""

    home: str
    variables: Mapping[str, str]
    slot: int | None = None
    port: int | None = None
    view: View = field(default_factory=View)
    passed: tuple[str, ...] = ()
    mechanism: tuple[str, ...] = ()  # the command that enforces the view, up to where the confined command follows
    outer_path: str = ""  # the search path for what runs before the mechanism

    @property
    def is_enforced(self) -> bool:
        """Tell whether the operating system confines what is wrapped."""
        return bool(self.mechanism)

    def wrap(self, argv: Sequence[str]) -> list[str]:
        """Give the command line that runs `argv` inside, in the folder from which it is started."""
        settings = [f"{name}={value}" for name, value in self.variables.items()]
        # A shell starts it, so that a missing program has the exit code 127, and its path may hold an equals sign.
        command = ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]
        if not self.is_enforced:
            return ["/usr/bin/env", *settings, *command]
        script = _DROP_OTHER_VARIABLES % "|".join(self.passed)
        return ["/bin/sh", "-c", script, "sh", self.outer_path, *settings, *self.mechanism, *command]


def lies_within(path: str, folder: str) -> bool:
    """Tell whether a path is that folder, or is below it."""
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")
