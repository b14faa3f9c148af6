"""The settings and flags that join Claude Code to Coordinator."""

import json
from collections.abc import Mapping, Sequence

from bot.terminals.connect import plans
from bot.terminals.connect.plans import REPORTING, SERVER, Link, Plan
from bot.terminals.connect.settings import Addition
from bot.terminals.programs.program import Program, folder_in
from bot.terminals.programs.wiring import Wiring


class ClaudeWirer:
    """Gives Claude Code Coordinator's hooks and tools."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def plan_connection(self, env: Mapping[str, str], link: Link) -> Plan:
        """Add the hooks and rules to `settings.json`, and the MCP server to `.claude.json`."""
        folder = self._program.settings_folder(env)
        settings, recorder = folder / "settings.json", plans.plan_recorder(folder)
        state = folder_in(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json"
        server = {"type": "stdio", "command": link.mcp[0], "args": link.mcp[1:]}
        additions = [
            *plans.plan_hooks(settings, recorder, link, other_end="StopFailure", can_end_turn=True),
            *(Addition(plans.ALLOWED, settings, ("permissions", "allow"), rule) for rule in _rules_for(link.allowed)),
            Addition(plans.MCP, state, ("mcpServers", SERVER), server, listed=False),
        ]
        return Plan(additions, [recorder], "Restart Claude Code to load these.")

    def wire_launch(self, folder: str, command: str, resume: str | None) -> Wiring:
        """Give it the hook as a plugin, because `--settings` would take the place of one in the pool's `start`."""
        plugin, servers = f"{folder}/plugin", f"{folder}/mcp.json"
        hooks = {"PermissionRequest": [{"hooks": [plans.permission_hook(command)]}]}
        files = {
            f"{plugin}/.claude-plugin/plugin.json": {"name": SERVER},
            f"{plugin}/hooks/hooks.json": {"hooks": hooks},
            servers: {"mcpServers": {SERVER: {"type": "stdio", "command": command, "args": ["mcp"]}}},
        }
        arguments = ["--plugin-dir", plugin, "--mcp-config", servers, "--allowedTools", *_rules_for(REPORTING)]
        return Wiring(
            [*(["--resume", resume] if resume else []), *arguments],
            files={path: json.dumps(content) for path, content in files.items()},
        )


def _rules_for(calls: Sequence[str]) -> list[str]:
    """Return the permission rules that allow these operations, as MCP tools and as shell commands."""
    return [rule for call in calls for rule in (f"mcp__{SERVER}__{call}", f"Bash(coordinator {call}:*)")]
