"""A real pool, with real repositories, confinement and tmux windows, whose program is the scripted agent."""

import sys
from contextlib import suppress

import psutil

from bot.sandbox import agent
from bot.sandbox.panes import ScriptedAgent
from tests.support import clones, extras

_START = """
folder=$(mktemp -d "$1/agent-XXXXXX")
printf '%s\\n' "$PWD" "$COORDINATOR_TOKEN" > "$folder/draft" && mv "$folder/draft" "$folder/window"
exec "$2" -IS "$3" "$folder" "$4"
"""


class ConfinedAgent(ScriptedAgent):
    """It knows neither its pane nor the id that its process has out here, so both are looked up."""

    def __init__(self, tmux, folder):
        super().__init__(tmux, folder.name)
        self.folder, self._pid = folder, None

    @property
    def pid(self):
        if not self._pid:
            self.locate()
        if not self._pid:
            raise psutil.NoSuchProcess(0)
        return self._pid

    def locate(self):
        with suppress(Exception):  # the server may have gone
            for pane_id, first in map(str.split, self.tmux.run("list-panes", "-aF", "#D #{pane_pid}").splitlines()):
                with suppress(psutil.Error):
                    for process in psutil.Process(int(first)).children(recursive=True):
                        if process.cmdline()[2:4] == [agent.__file__, str(self.folder)]:
                            self.pane_id, self._pid = pane_id, process.pid


class ScriptedPool:
    def __init__(self, world, name, turn_seconds, **table):
        if table.get("confine", True):
            extras.confinement()
        self._tmux, self._folder, self._agents = world.tmux, world.tmux.folder / f"{name}-agents", {}
        self._folder.mkdir()
        self.checkout = clones.clone(world.folder / "app")
        start = ["sh", "-c", _START, "sh", str(self._folder), sys.executable, agent.__file__, str(turn_seconds)]
        own = {"start": start, "checkouts": [str(self.checkout)], "writable": [str(self._folder)]}
        world.policy.setdefault("pools", {})[name] = own | {"github": "octo-builder"} | table

    def agents(self):
        """All that it has started so far, each with the `cwd` and the `token` of its window."""
        for told in self._folder.glob("*/window"):
            if told not in self._agents and (told.parent / "log.jsonl").exists():
                self._agents[told] = found = ConfinedAgent(self._tmux, told.parent)
                found.cwd, found.token = told.read_text().splitlines()
                found.locate()
        return list(self._agents.values())
