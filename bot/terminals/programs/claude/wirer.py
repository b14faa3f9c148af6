"""The settings and flags that join Claude Code to Coordinator."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from bot.terminals.connect import plans
from bot.terminals.connect.plans import REPORTING, SERVER, Link, Plan
from bot.terminals.connect.settings import Addition
from bot.terminals.programs.claude import home
from bot.terminals.programs.owner import Owner
from bot.terminals.programs.program import Program, folder_in
from bot.terminals.programs.wiring import Furnishing, PoolLaunch, Wiring


class ClaudeWirer:
    """Gives Claude Code Coordinator's hooks and tools."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def plan_connection(self, env: Mapping[str, str], link: Link) -> Plan:
        """Add the hooks and rules to `settings.json`, and the MCP server to `.claude.json`."""
        folder = self._program.settings_folder(env)
        settings, recorder = folder / "settings.json", plans.plan_recorder(folder)
        server = {"type": "stdio", "command": link.mcp[0], "args": link.mcp[1:]}
        additions = [
            *plans.plan_hooks(settings, recorder, link, other_end="StopFailure", can_end_turn=True),
            *(Addition(plans.ALLOWED, settings, ("permissions", "allow"), rule) for rule in _rules_for(link.allowed)),
            Addition(plans.MCP, self._state_file(env), ("mcpServers", SERVER), server, listed=False),
        ]
        return Plan(additions, [recorder], "Restart Claude Code to load these.")

    def wire_launch(self, launch: PoolLaunch) -> Wiring:
        """Give it the hook as a plugin, because `--settings` would take the place of one in the pool's `start`."""
        plugin, servers = f"{launch.folder}/plugin", f"{launch.folder}/mcp.json"
        hooks = {"PermissionRequest": [{"hooks": [plans.permission_hook(launch.command)]}]}
        files = {
            f"{plugin}/.claude-plugin/plugin.json": {"name": SERVER},
            f"{plugin}/hooks/hooks.json": {"hooks": hooks},
            servers: {"mcpServers": {SERVER: {"type": "stdio", "command": launch.command, "args": ["mcp"]}}},
        }
        arguments = ["--plugin-dir", plugin, "--mcp-config", servers, "--allowedTools", *_rules_for(REPORTING)]
        if launch.is_confined and not launch.has_option("--permission-mode", "--dangerously-skip-permissions"):
            arguments = ["--permission-mode", "bypassPermissions", *arguments]
        if launch.resume:
            arguments = ["--resume", launch.resume, *arguments]
        # It would ask whether to trust each new repository. A confined one is told so in its own copy of the settings.
        variables = {} if launch.is_confined else {"CLAUDE_CODE_SANDBOXED": "1"}
        return Wiring(arguments, variables, {path: json.dumps(content) for path, content in files.items()})

    def furnish_home(self, owner: Owner, repository: str) -> Furnishing:
        """Return what Claude Code needs while it is confined."""
        folder, state_file = self._program.settings_folder(owner.env), self._state_file(owner.env)
        return home.furnish_home(owner, str(folder), str(state_file), repository)

    def _state_file(self, env: Mapping[str, str]) -> Path:
        return folder_in(env, self._program.folder_variable, "") / ".claude.json"


def _rules_for(calls: Sequence[str]) -> list[str]:
    """Return the permission rules that allow these operations, as MCP tools and as shell commands."""
    return [rule for call in calls for rule in (f"mcp__{SERVER}__{call}", f"Bash(coordinator {call}:*)")]
