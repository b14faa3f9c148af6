"""The parts from which each program's connection is planned."""

import shlex
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from bot.terminals.connect.settings import Addition
from bot.terminals.harnesses.turns import HOOK_LOGS

SERVER = "coordinator"  # the name of the MCP server
REPORTING = ("accept", "heartbeat", "complete", "fail", "ask", "capture", "inbox", "context", "status")
PERMISSION_SECONDS = 7 * 86400  # for which the hook may wait for the owner
_HOOK_SECONDS = 10

# The words in which `connect` tells the user what it added.
MCP = f"the MCP server `{SERVER}`"
RECEIPTS = "hooks that record a prompt's receipt and a turn's end for a connected agent"
CONTEXT = "a start-up hook that gives a connected agent its context"
REQUESTS = "hooks that pass a permission request to the owner, and stop work that was cancelled"
ALLOWED = f"permission to call {', '.join(REPORTING)}"


class Link(NamedTuple):
    """The commands by which a connected program reaches Coordinator."""

    command: tuple[str, ...]
    agents: Path  # the list of connected agents
    pre_allow: bool

    @property
    def mcp(self) -> list[str]:
        """The command of the MCP server."""
        return [*self.command, "mcp", "--connected", str(self.agents)]

    @property
    def context(self) -> list[str]:
        """The command of the start-up hook."""
        return [*self.command, "context", "--hook", "--connected", str(self.agents)]

    @property
    def permission(self) -> list[str]:
        """The command of the hook for permission requests."""
        return [*self.command, "permission", "--hook", "--connected", str(self.agents)]

    @property
    def allowed(self) -> Sequence[str]:
        """The operations that the agent may call without a permission dialog."""
        return REPORTING if self.pre_allow else ()


class OwnFile(NamedTuple):
    """A file that is wholly Coordinator's."""

    what: str
    path: Path
    text: str


class Plan(NamedTuple):
    """All that connects one program."""

    additions: list[Addition]
    files: list[OwnFile]
    next_step: str  # what the user must do for it to take effect


def command_hook(argv: Sequence[str], seconds: int = _HOOK_SECONDS) -> dict[str, object]:
    """Return a hook that runs a command, in the form that Claude Code and Codex share."""
    return {"type": "command", "command": shlex.join(argv), "timeout": seconds}


def permission_hook(command: str) -> dict[str, object]:
    """Return the hook by which a pool's agent puts its permission requests to the owner."""
    return command_hook([command, "permission", "--hook"], PERMISSION_SECONDS)


def plan_hooks(path: Path, recorder: OwnFile, link: Link, *, other_end: str, can_end_turn: bool) -> Iterable[Addition]:
    """Yield the hooks of a connected agent, as additions to the settings in `path`.

    `other_end` is the event that ends a turn in place of `Stop`. `can_end_turn` says that the program lets a hook
    before a tool call end the whole turn.
    """

    def add_hook(what: str, event: str, argv: Sequence[str], seconds: int = _HOOK_SECONDS) -> Addition:
        return Addition(what, path, ("hooks", event), {"hooks": [command_hook(argv, seconds)]})

    record = ["sh", str(recorder.path)]
    for event in ("UserPromptSubmit", "Stop", other_end):
        yield add_hook(RECEIPTS, event, record)
    yield add_hook(CONTEXT, "SessionStart", link.context)
    yield add_hook(REQUESTS, "PermissionRequest", link.permission, PERMISSION_SECONDS)
    yield add_hook(REQUESTS, "PreToolUse", [*record, "before-tool", *(["end-turn"] if can_end_turn else [])])


def plan_recorder(folder: Path) -> OwnFile:
    """Return the script that the recording hooks run, placed in a program's settings folder."""
    text = files(__package__).joinpath("record.sh").read_text(encoding="utf-8")
    return OwnFile("the script that the hooks run", (folder / HOOK_LOGS).with_name("record.sh"), text)
