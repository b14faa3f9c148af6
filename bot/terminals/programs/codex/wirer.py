"""The settings and flags that join Codex to Coordinator."""

import json
from collections.abc import Mapping, Sequence

from bot.domain.values import sha256
from bot.terminals.connect import plans
from bot.terminals.connect.plans import REPORTING, SERVER, Link, OwnFile, Plan
from bot.terminals.connect.settings import Addition
from bot.terminals.programs.codex import home
from bot.terminals.programs.owner import Owner
from bot.terminals.programs.program import Program
from bot.terminals.programs.wiring import Furnishing, PoolLaunch, Wiring

TRUST_HOOKS = "--dangerously-bypass-hook-trust"
_TITLE = ["activity", "thread-id"]
# It has no sandbox of its own to ask its way out of. A rule of the user's that says `prompt` still asks.
_NO_PROMPTS = {"sandbox_mode": "danger-full-access", "approval_policy": "on-request"}


class CodexWirer:
    """Gives Codex Coordinator's hooks and tools."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def plan_connection(self, env: Mapping[str, str], link: Link) -> Plan:
        """Add the hooks to `hooks.json`, and the MCP server and the window title to `config.toml`."""
        folder = self._program.settings_folder(env)
        config, recorder = folder / "config.toml", plans.plan_recorder(folder)
        server: dict[str, object] = {"command": link.mcp[0], "args": link.mcp[1:]}
        own = [recorder]
        if link.allowed:
            server["tools"] = _approve_tools(link.allowed)
            rule = f'prefix_rule(pattern = {json.dumps(["coordinator", link.allowed])}, decision = "allow")\n'
            own.append(OwnFile(plans.ALLOWED, folder / "rules/coordinator.rules", rule))
        title = "the thread's id to the window title"
        additions = [
            *plans.plan_hooks(folder / "hooks.json", recorder, link, other_end="Interrupt", can_end_turn=False),
            Addition(plans.MCP, config, ("mcp_servers", SERVER), server, listed=False),
            *(Addition(title, config, ("tui", "terminal_title"), item) for item in _TITLE),
        ]
        return Plan(additions, own, "Restart Codex, and trust the new hooks when it asks.")

    def wire_launch(self, launch: PoolLaunch) -> Wiring:
        """Give it everything as `-c` flags. It runs with no daemon, so that closing its window ends its turn."""
        command, hook = launch.command, plans.permission_hook(launch.command)
        settings: dict[str, object] = {
            f"mcp_servers.{SERVER}": {"command": command, "args": ["mcp"], "tools": _approve_tools(REPORTING)},
            "hooks.PermissionRequest": [{"hooks": [hook]}],
            "hooks.state": {"/<session-flags>/config.toml:permission_request:0:0": _trust_hook(hook)},
            "tui.terminal_title": _TITLE,
            "projects": {launch.repository: {"trust_level": "trusted"}},
            "allow_login_shell": False,  # one would set a PATH without `coordinator`
        }
        options = ["--no-daemon"]
        if launch.is_confined:
            settings |= {"check_for_update_on_startup": False} | ({} if _chooses_mode(launch) else _NO_PROMPTS)
            # Codex trusts a hook by its path, which is new in each handoff. Whatever it runs is confined.
            options += [] if launch.has_option(TRUST_HOOKS) else [TRUST_HOOKS]
        flags = [word for key, value in settings.items() for word in ("-c", f"{key}={_as_toml(value)}")]
        return Wiring([*(["resume", launch.resume] if launch.resume else []), *options, *flags])

    def furnish_home(self, owner: Owner, repository: str) -> Furnishing:
        """Return what Codex needs while it is confined."""
        return home.furnish_home(owner, str(self._program.settings_folder(owner.env)))


def _chooses_mode(launch: PoolLaunch) -> bool:
    """Say whether the pool's `start` itself says when Codex asks, or what it may do."""
    settings = ("approval_policy", "sandbox_mode", "approvals_reviewer", "default_permissions")
    flags = ("-a", "--ask-for-approval", "-s", "--sandbox", "--approve-for-me", "--yolo")
    return launch.has_option(*settings, *flags, "--dangerously-bypass-approvals-and-sandbox")


def _approve_tools(calls: Sequence[str]) -> dict[str, object]:
    return {call: {"approval_mode": "approve"} for call in calls}


def _trust_hook(hook: dict[str, object]) -> dict[str, str]:
    """Return the record by which Codex trusts this hook. It goes by a hash, so no other hook gains trust."""
    identity = {"event_name": "permission_request", "hooks": [hook | {"async": False}]}
    spelled = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return {"trusted_hash": f"sha256:{sha256(spelled)}"}


def _as_toml(value: object) -> str:
    """Spell a value as TOML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_toml(key)} = {_as_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
