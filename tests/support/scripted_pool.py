"""A real pool, with real worktrees and tmux windows, whose program is the scripted agent."""

import sys

from bot.sandbox import agent
from bot.sandbox.panes import ScriptedAgent
from tests.support import clones

_START = """
folder=$(mktemp -d "$1/agent-XXXXXX")
printf '%s\\n' "$TMUX_PANE" "$PWD" "$COORDINATOR_TOKEN" > "$folder/draft" && mv "$folder/draft" "$folder/window"
exec "$2" -IS "$3" "$folder" "$4"
"""


class ScriptedPool:
    def __init__(self, world, name, turn_seconds, **table):
        self._tmux, self._folder, self._agents = world.tmux, world.folder / f"{name}-agents", {}
        self._folder.mkdir()
        self.checkout = clones.clone(world.folder / "app")
        start = ["sh", "-c", _START, "sh", str(self._folder), sys.executable, agent.__file__, str(turn_seconds)]
        table |= {"start": start, "checkouts": [str(self.checkout)], "github": "octo-builder"}
        world.policy.setdefault("pools", {})[name] = table

    def agents(self):
        """All that it has started so far, each with the `cwd` and the `token` of its window."""
        for told in self._folder.glob("*/window"):
            if told not in self._agents:
                self._agents[told] = found = ScriptedAgent(self._tmux, told.parent.name)
                found.pane_id, found.cwd, found.token = told.read_text().splitlines()
                found.folder = told.parent
        return list(self._agents.values())
