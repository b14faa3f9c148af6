"""How a pool's agent gets its tools and its hook: by flags and variables, so the user's settings stay as they are."""

import json
import posixpath
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from bot.domain.values import sha256
from bot.terminals.connect.plans import PERMISSION_SECONDS, REPORTING, SERVER, claude_rules, opencode_plugin


class Wiring(NamedTuple):
    arguments: Sequence[str] = ()
    variables: Mapping[str, str] = {}
    files: Mapping[str, str] = {}  # by their paths


def wiring(start: Sequence[str], folder: str, command: str, resume: str | None) -> Wiring:
    """`command` runs Coordinator as this agent. A program that is not built in has only that, on its PATH."""
    program = next((name for name in map(posixpath.basename, start) if name in _PROGRAMS), None)
    return _PROGRAMS[program](folder, command, resume) if program else Wiring()


def _hook(command: str) -> dict[str, object]:
    return {"type": "command", "command": shlex.join([command, "permission", "--hook"]), "timeout": PERMISSION_SECONDS}


def _claude(folder: str, command: str, resume: str | None) -> Wiring:
    """A plugin, as `--settings` would take the place of one in the pool's `start`."""
    plugin, servers = f"{folder}/plugin", f"{folder}/mcp.json"
    files = {
        f"{plugin}/.claude-plugin/plugin.json": {"name": SERVER},
        f"{plugin}/hooks/hooks.json": {"hooks": {"PermissionRequest": [{"hooks": [_hook(command)]}]}},
        servers: {"mcpServers": {SERVER: {"type": "stdio", "command": command, "args": ["mcp"]}}},
    }
    arguments = ["--plugin-dir", plugin, "--mcp-config", servers, "--allowedTools", *claude_rules(REPORTING)]
    return Wiring(
        [*(["--resume", resume] if resume else []), *arguments],
        files={path: json.dumps(content) for path, content in files.items()},
    )


def _codex(folder: str, command: str, resume: str | None) -> Wiring:
    """It trusts a hook by its hash, so this one is trusted and no other. With no daemon, a stop ends its turn."""
    hook = _hook(command)
    identity = {"event_name": "permission_request", "hooks": [hook | {"async": False}]}
    spelled = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    trusted = {"trusted_hash": f"sha256:{sha256(spelled)}"}
    approved = {call: {"approval_mode": "approve"} for call in REPORTING}
    settings = {
        f"mcp_servers.{SERVER}": {"command": command, "args": ["mcp"], "tools": approved},
        "hooks.PermissionRequest": [{"hooks": [hook]}],
        "hooks.state": {"/<session-flags>/config.toml:permission_request:0:0": trusted},
        "tui.terminal_title": ["activity", "thread-id"],
    }
    flags = [word for key, value in settings.items() for word in ("-c", f"{key}={_inline(value)}")]
    return Wiring([*(["resume", resume] if resume else []), "--no-daemon", *flags])


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)} = {_inline(part)}" for key, part in value.items()) + "}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def _opencode(folder: str, command: str, resume: str | None) -> Wiring:
    plugin = f"{folder}/coordinator.js"
    text = opencode_plugin(mcp=[command, "mcp"], permission=[command, "permission", "--hook"], allowed=REPORTING)
    config = json.dumps({"plugin": [PurePosixPath(plugin).as_uri()]})
    return Wiring(["--session", resume] if resume else [], {"OPENCODE_CONFIG_CONTENT": config}, {plugin: text})


_PROGRAMS = {"claude": _claude, "codex": _codex, "opencode": _opencode}
