"""The plugin that joins opencode to Coordinator."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import PurePosixPath

from bot.terminals.connect import plans
from bot.terminals.connect.plans import REPORTING, SERVER, Link, OwnFile, Plan
from bot.terminals.harnesses.turns import HOOK_LOGS
from bot.terminals.programs.opencode import home
from bot.terminals.programs.owner import Owner
from bot.terminals.programs.program import Program
from bot.terminals.programs.wiring import Furnishing, PoolLaunch, Wiring

# `--auto` would also answer the requests that the user's own rules ask for.
_ASKED_BY_DEFAULT = ("external_directory", "doom_loop", "read")


class OpencodeWirer:
    """Gives opencode Coordinator's hooks and tools."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def plan_connection(self, env: Mapping[str, str], link: Link) -> Plan:
        """Add one plugin, which can do it all. So the user's settings, which may hold comments, are not touched."""
        folder = self._program.settings_folder(env)
        text = _write_plugin(
            logs=str(folder / HOOK_LOGS),
            mcp=link.mcp,
            context=link.context,
            permission=link.permission,
            allowed=link.allowed,
        )
        parts = [f"a plugin with {plans.RECEIPTS}", plans.REQUESTS, plans.CONTEXT, plans.MCP]
        if link.allowed:
            parts.append(plans.ALLOWED)
        plugin = OwnFile(", ".join(parts), folder / "plugins/coordinator.js", text)
        return Plan([], [plugin], "Restart opencode to load it.")

    def wire_launch(self, launch: PoolLaunch) -> Wiring:
        """Name the plugin in a variable, whose settings opencode adds to the user's."""
        plugin, command = f"{launch.folder}/coordinator.js", launch.command
        text = _write_plugin(
            mcp=[command, "mcp"],
            permission=[command, "permission", "--hook"],
            allowed=REPORTING,
            unasked=_ASKED_BY_DEFAULT if launch.is_confined else (),
        )
        config = json.dumps({"plugin": [PurePosixPath(plugin).as_uri()]})
        arguments = ["--session", launch.resume] if launch.resume else []
        return Wiring(arguments, {"OPENCODE_CONFIG_CONTENT": config}, {plugin: text})

    def furnish_home(self, owner: Owner, repository: str) -> Furnishing:
        """Return what opencode needs while it is confined. It asks for no trust in a repository."""
        return home.furnish_home(owner, str(self._program.settings_folder(owner.env)))


def _write_plugin(**link: Sequence[str]) -> str:
    """Return the plugin's source, with the commands and paths that it uses."""
    source = files(__package__).joinpath("plugin.js").read_text(encoding="utf-8")
    return f"const link = {json.dumps({'server': SERVER, **link})};\n\n{source}"
