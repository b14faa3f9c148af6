"""A real pool whose program is the scripted agent, in a clone of a repository on the local GitHub."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from bot.sandbox import agent
from bot.sandbox.login import log_in
from bot.sandbox.panes import PrivateTmux, ScriptedAgent
from bot.sandbox.stage import OWNER, REPO, Stage

_START = 'exec "$1" -IS "$2" "$(mktemp -d "$3/agent-XXXXXX")" "$4"'


class PooledAgent(ScriptedAgent):
    """The handle on an agent that a pool has started. `cwd` is its handoff's repository."""

    def __init__(self, tmux: PrivateTmux, folder: Path, pane_id: str, process: psutil.Process) -> None:
        super().__init__(tmux, folder.name)
        self.folder, self.pane_id, self.process = folder, pane_id, process
        self.cwd = Path(process.cwd())
        self.token = process.environ()["COORDINATOR_TOKEN"]

    @property
    def pid(self) -> int:
        """Return its process id out here. The one in its log holds only inside its confinement."""
        return self.process.pid


class HostedPool:
    """Adds the pool `name` to a stage's policy, and gives its owner a home folder that is logged in as `login`.

    The service must run with `environment`, as that is where the guard finds the login.
    """

    def __init__(
        self,
        stage: Stage,
        name: str,
        *,
        turn_seconds: float,
        login: str = OWNER,
        files: Mapping[str, str] | None = None,
        **table: object,
    ) -> None:
        self._tmux, self._folder = stage.tmux, stage.tmux.folder / f"{name}-agents"
        self._agents: dict[str, PooledAgent] = {}
        self._folder.mkdir()
        self.checkout = stage.folder / "app"
        self.environment = log_in(stage.github, stage.folder / "home", login)
        stage.github.host_git(REPO, files)
        clone = ["git", "clone", "--quiet", stage.github.git_url(REPO), str(self.checkout)]
        subprocess.run(clone, env=self.environment, stdin=subprocess.DEVNULL, check=True)
        start = ["sh", "-c", _START, "sh", sys.executable, agent.__file__, str(self._folder), str(turn_seconds)]
        own = {"start": start, "checkouts": [str(self.checkout)], "writable": [str(self._folder)], "github": login}
        stage.policy.setdefault("pools", {})[name] = own | table

    def agents(self) -> list[PooledAgent]:
        """Return the agents that it has started so far, oldest first."""
        if any(str(log.parent) not in self._agents for log in self._folder.glob("*/log.jsonl")):
            self._find_new_agents()
        return list(self._agents.values())

    def _find_new_agents(self) -> None:
        for line in self._tmux.run("list-panes", "-aF", "#{pane_id} #{pane_pid}").splitlines():
            pane_id, pid = line.split()
            with suppress(psutil.Error):
                for process in [first := psutil.Process(int(pid)), *first.children(recursive=True)]:
                    match process.cmdline():
                        case [_, "-IS", agent.__file__, folder, _] if Path(folder).parent == self._folder:
                            if folder not in self._agents:
                                self._agents[folder] = PooledAgent(self._tmux, Path(folder), pane_id, process)
