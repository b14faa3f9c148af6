"""What each agent program is given."""

import json
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from bot.terminals.connect.settings import Addition
from bot.terminals.harnesses.turns import HOOK_LOGS

SERVER = "coordinator"
REPORTING = ("accept", "heartbeat", "complete", "fail", "ask", "capture", "inbox", "context", "status")
PERMISSION_SECONDS = 7 * 86400  # that the hook may wait for the owner
_HOOK_SECONDS = 10
_MCP = f"the MCP server `{SERVER}`"
_RECEIPTS = "hooks that record a prompt's receipt and a turn's end for a connected agent"
_CONTEXT = "a start-up hook that gives a connected agent its context"
_REQUESTS = "hooks that pass a permission request to the owner, and stop work that was cancelled"
_ALLOWED = f"permission to call {', '.join(REPORTING)}"

Env = Mapping[str, str]


class Link(NamedTuple):
    command: tuple[str, ...]
    agents: Path  # the list of connected agents
    pre_allow: bool

    @property
    def mcp(self) -> list[str]:
        return [*self.command, "mcp", "--connected", str(self.agents)]

    @property
    def context(self) -> list[str]:
        return [*self.command, "context", "--hook", "--connected", str(self.agents)]

    @property
    def permission(self) -> list[str]:
        return [*self.command, "permission", "--hook", "--connected", str(self.agents)]

    @property
    def allowed(self) -> Sequence[str]:
        return REPORTING if self.pre_allow else ()


class OwnFile(NamedTuple):
    what: str
    path: Path
    text: str


class Plan(NamedTuple):
    additions: list[Addition]
    files: list[OwnFile]


class Program(NamedTuple):
    variable: str  # it moves the settings folder
    default: str
    plan: Callable[[Path, Env, Link], Plan]
    afterwards: str
    inside: str = ""

    def folder(self, env: Env) -> Path:
        return Path(env.get(self.variable) or _home(env) / self.default, self.inside).absolute()


def claude_rules(calls: Sequence[str]) -> list[str]:
    return [rule for call in calls for rule in (f"mcp__{SERVER}__{call}", f"Bash(coordinator {call}:*)")]


def opencode_plugin(**link: Sequence[str]) -> str:
    return f"const link = {json.dumps({'server': SERVER, **link})};\n\n{_packaged('opencode.js')}"


def _claude(folder: Path, env: Env, link: Link) -> Plan:
    settings, recorder = folder / "settings.json", _recorder(folder)
    state = (folder if env.get("CLAUDE_CONFIG_DIR") else _home(env)) / ".claude.json"
    server = {"type": "stdio", "command": link.mcp[0], "args": link.mcp[1:]}
    rules = claude_rules(link.allowed)
    additions = [
        *_hooks(settings, recorder, link, "StopFailure"),
        *(Addition(_ALLOWED, settings, ("permissions", "allow"), rule) for rule in rules),
        Addition(_MCP, state, ("mcpServers", SERVER), server, listed=False),
    ]
    return Plan(additions, [recorder])


def _codex(folder: Path, env: Env, link: Link) -> Plan:
    config, recorder = folder / "config.toml", _recorder(folder)
    server: dict[str, object] = {"command": link.mcp[0], "args": link.mcp[1:]}
    own = [recorder]
    if link.allowed:
        server["tools"] = {call: {"approval_mode": "approve"} for call in link.allowed}
        rule = f'prefix_rule(pattern = {json.dumps(["coordinator", link.allowed])}, decision = "allow")\n'
        own.append(OwnFile(_ALLOWED, folder / "rules/coordinator.rules", rule))
    additions = [
        *_hooks(folder / "hooks.json", recorder, link, "Interrupt"),
        Addition(_MCP, config, ("mcp_servers", SERVER), server, listed=False),
        *(
            Addition("the thread's id to the window title", config, ("tui", "terminal_title"), item)
            for item in ("activity", "thread-id")
        ),
    ]
    return Plan(additions, own)


def _opencode(folder: Path, env: Env, link: Link) -> Plan:
    """A plugin can do it all, so the user's settings, which may hold comments, are not touched."""
    logs = str(folder / HOOK_LOGS)
    text = opencode_plugin(
        logs=logs, mcp=link.mcp, context=link.context, permission=link.permission, allowed=link.allowed
    )
    what = ", ".join([f"a plugin with {_RECEIPTS}", _REQUESTS, _CONTEXT, _MCP, *([_ALLOWED] if link.allowed else [])])
    return Plan([], [OwnFile(what, folder / "plugins/coordinator.js", text)])


def _hooks(path: Path, recorder: OwnFile, link: Link, other_end: str) -> Iterable[Addition]:
    def hook(what: str, event: str, argv: Sequence[str], seconds: int = _HOOK_SECONDS) -> Addition:
        handler = {"type": "command", "command": shlex.join(argv), "timeout": seconds}
        return Addition(what, path, ("hooks", event), {"hooks": [handler]})

    for event in ("UserPromptSubmit", "Stop", other_end):
        yield hook(_RECEIPTS, event, ["sh", str(recorder.path)])
    yield hook(_CONTEXT, "SessionStart", link.context)
    yield hook(_REQUESTS, "PermissionRequest", link.permission, PERMISSION_SECONDS)
    yield hook(
        _REQUESTS,
        "PreToolUse",
        ["sh", str(recorder.path), "before-tool", *(["end-turn"] if other_end == "StopFailure" else [])],
    )


def _recorder(folder: Path) -> OwnFile:
    return OwnFile("the script that the hooks run", (folder / HOOK_LOGS).with_name("record.sh"), _packaged("record.sh"))


def _packaged(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _home(env: Env) -> Path:
    return Path(env.get("HOME") or Path.home())


PROGRAMS = {
    "claude": Program("CLAUDE_CONFIG_DIR", ".claude", _claude, "Restart Claude Code to load these."),
    "codex": Program("CODEX_HOME", ".codex", _codex, "Restart Codex, and trust the new hooks when it asks."),
    "opencode": Program("XDG_CONFIG_HOME", ".config", _opencode, "Restart opencode to load it.", inside="opencode"),
}
