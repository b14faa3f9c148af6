"""Which connected agent a hook or an MCP server was started for, if any.

An agent program has one set of settings for all of its user's sessions, so they cannot say who is calling.
Every start of such a session loads this, so it imports little.
"""

import json
import re
import sys
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

from bot.client import Client, answer_or_refuse
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.operations.looking import Whoami
from bot.environment import ClientSettings
from bot.files import read_text
from bot.terminals.programs import PROGRAMS

OPTION_HELP = "Act as the agent in this list, which `connect` writes, whose session started this; else as nobody"
LOOK_SECONDS = 3
LOG_DAYS = 30


@dataclass(frozen=True)
class Origin:
    """What a process can tell of the session that started it."""

    parents: Collection[int]
    folder: str
    conversation: str | None


def agent_of(origin: Origin, running: Mapping[str, Any], folders: Mapping[str, str | None]) -> str | None:
    """Return the name of the agent whose session started this process, or None.

    `running` is what the service sees of each agent. One with no pane is known by the folder it was connected in.
    """

    def in_pane(seen: Mapping[str, Any]) -> bool:
        if (program := PROGRAMS.get(seen["harness"])) and program.shares_daemon:
            return bool(origin.conversation) and seen["conversation"] == origin.conversation
        return seen["pid"] in origin.parents

    inboxes = [name for name, seen in running.items() if seen["harness"] == "inbox"]
    found = [name for name, seen in running.items() if in_pane(seen)]
    found = found or [name for name in inboxes if folders[name] in (None, origin.folder)]
    if len(found) > 1:
        next_step = "Give each its own pane in the policy. Connect one that has no pane in a folder of its own."
        raise Refusal(Kind.UNAUTHORIZED, f"This session could be any of {', '.join(found)}.", next_step)
    return found[0] if found else None


class Connected:
    """The agents that are connected in one program's settings."""

    def __init__(self, settings: ClientSettings, folders: Mapping[str, str | None], logs: Path | None = None) -> None:
        self._settings = settings
        self._folders = folders
        self._logs = logs
        self._known: dict[str | None, Client] = {}

    @classmethod
    def listed_in(cls, path: Path, settings: ClientSettings) -> Self:
        """Read the list of connected agents that `connect` wrote."""
        fix = "Run `coordinator connect` again."
        try:
            folders = dict(json.loads(read_text(path, fix=fix)))
        except (ValueError, TypeError):
            raise invalid(f"{path}, the list of connected agents, is damaged.", f"Delete it. {fix}") from None
        return cls(settings, folders, path.with_name("hooks"))

    def client(self, conversation: str | None) -> Client:
        """Return the client that acts as this session's agent. Refuse if the session is nobody's."""
        if conversation in self._known:
            return self._known[conversation]
        running, faults = {}, []
        for name in self._folders:
            try:
                answer = Client(self._settings, name).call(Whoami, {"running": True}, seconds=LOOK_SECONDS)
                running[name] = answer_or_refuse(answer)["running"]
            except Refusal as refusal:
                faults.append(refusal)
        origin = Origin([parent.pid for parent in psutil.Process().parents()], str(Path.cwd()), conversation)
        if agent := agent_of(origin, {name: seen for name, seen in running.items() if seen}, self._folders):
            return self._known.setdefault(conversation, Client(self._settings, agent))
        if faults:
            raise faults[0]
        next_step = "If it should be, its owner names its pane in the policy and runs `coordinator connect` for it."
        raise Refusal(Kind.UNAUTHORIZED, "This session is not one of Coordinator's agents.", next_step)

    def for_tool_call(self, meta: object) -> Client:
        """Return the client for an MCP call. Codex names the conversation in each, and its subagents share it."""
        return self.client(_text(meta, "x-codex-turn-metadata", "session_id") or _text(meta, "threadId"))

    def start(self, conversation: str | None) -> Client:
        """Return the client at a session's start, and make the log without which the hooks record nothing."""
        if not (self._logs and conversation and re.fullmatch(r"[\w-]{1,80}", conversation)):
            return self.client(conversation)
        log = self._logs / f"{conversation}.jsonl"
        for old in self._logs.glob("*.jsonl"):
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > LOG_DAYS * 86400:
                    old.unlink()
        try:
            client = self.client(conversation)
        except Refusal as refusal:
            if refusal.kind == Kind.UNAUTHORIZED:  # an agent's conversation can be resumed by someone else
                with suppress(OSError):
                    log.unlink()
            raise
        with suppress(OSError):
            self._logs.mkdir(mode=0o700, exist_ok=True)
            log.touch(0o600)
        return client


def hook_input() -> dict[str, Any]:
    """Return what the agent program tells its hook on standard input."""
    with suppress(OSError, ValueError, TypeError):
        return {} if sys.stdin.isatty() else dict(json.load(sys.stdin))
    return {}


def hook_client(settings: ClientSettings, connected: Path | None, agent: str | None, told: object) -> Client:
    """Return the client that a hook acts through.

    A hook that names its agent may be user-wide too, so it also speaks only in that agent's session.
    """
    conversation = _text(told, "session_id")
    if connected:
        return Connected.listed_in(connected, settings).start(conversation)
    return Connected(settings, {agent: None}).start(conversation) if agent else Client(settings)


def _text(value: object, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None
