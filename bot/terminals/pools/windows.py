"""A pool's windows and worktrees on one machine, as the flows use them."""

import os
import shlex
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bot.domain.agents import AgentState
from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Pool
from bot.domain.text.secrets import mask_screen
from bot.environment import PREFIX
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.confinement.lacks import find_hidden_paths
from bot.terminals.confinement.model import Confinement, Needs
from bot.terminals.confinement.on_host.leftovers import end_marked_processes
from bot.terminals.confinement.probe import Proof, run_probe
from bot.terminals.guard_launch import GuardLaunch, can_run_guard, prepare_guard
from bot.terminals.hosts.changes import write_file
from bot.terminals.hosts.home import expand_home, find_state_folder
from bot.terminals.hosts.local import LocalHost
from bot.terminals.hosts.python import NoPython, call_on
from bot.terminals.panes import Panes
from bot.terminals.pools.launch import (
    SHELL,
    LaunchFolder,
    compose_inner_script,
    compose_outer_script,
    compose_script,
    locate_launch,
)
from bot.terminals.pools.passed_variables import list_passed_names, select_lasting_variables
from bot.terminals.pools.wiring import Enclosure, furnish_home, wire_agent
from bot.terminals.pools.worktrees import Worktrees

_WHERE = 'command -v "$1" && printf %s "$PATH"'
_LOOK_SECONDS = 0.04
_SCREEN_LINES, _SCREEN_CHARACTERS = 30, 4000


class GuardAccess(NamedTuple):
    """What the guard beside a confined agent is told."""

    repo: str
    github_url: str
    token: str


class _Program(NamedTuple):
    path: str
    search_path: str  # the PATH that found it


class Windows:
    def __init__(self, panes: Panes, confiner: Confiner, state_dir: Path, ssh: str | None) -> None:
        self._panes, self._host, self._multiplexer = panes, panes.host, panes.multiplexer
        self._state_dir, self._ssh = state_dir, ssh
        self.confiner = confiner
        self._worktrees = worktrees = Worktrees(panes.name, panes.host, confiner)
        self.worktree, self.progress, self.save_branch = worktrees.make, worktrees.progress, worktrees.save_branch
        self.save_file = worktrees.save_file
        self._remote_state: str | None = None
        self._proofs: dict[Pool, Proof] = {}
        self._probed_at: dict[Pool, float] = {}
        self._probing = threading.Lock()

    def repos(self, pool: Pool) -> dict[str, str]:
        """Give the checkout of each repository that the pool serves."""
        return {repo: checkout.path for repo, checkout in self._worktrees.checkouts(pool).items()}

    def target(self, pool_name: str, window: str) -> str:
        """Give the name by which the window's agent is looked for."""
        return self._multiplexer.window_target(pool_name, window)

    def attach(self, pool_name: str, window: str | None = None) -> str:
        """Give what a person types to see a window, or all of the pool's."""
        command = shlex.join(self._multiplexer.attach_command(pool_name, window))
        return shlex.join(["ssh", "-t", self._ssh, command]) if self._ssh else command

    def require_multiplexer(self) -> None:
        """Refuse if the machine or its multiplexer is away."""
        self._multiplexer.require_usable()

    def prove(self, pool: Pool, github_host: str, *, afresh: bool = False) -> Proof:
        """Give the proof that a confined pool's confinement holds. The probe runs unless it has passed before."""
        if not afresh and (known := self._proofs.get(pool)):
            return known
        with self._probing:
            if afresh or pool not in self._proofs:
                self._probed_at[pool] = time.monotonic()
                try:
                    self._proofs[pool] = self._run_probe(pool, github_host)
                except Refusal:
                    self._proofs.pop(pool, None)
                    raise
            return self._proofs[pool]

    def was_probed_within(self, pool: Pool, seconds: float) -> bool:
        """Tell whether the probe has run for a pool lately, whatever it found."""
        return pool in self._probed_at and time.monotonic() - self._probed_at[pool] < seconds

    def find_hidden_paths(self, pool: Pool, text: str) -> list[str]:
        """Give the paths in the owner's home that a text names, and that the pool's agents cannot see."""
        return find_hidden_paths(self._host, self.confiner.plan_view(pool), self.confiner.owner_home(), text)

    def open(
        self,
        pool_name: str,
        pool: Pool,
        window: str,
        worktree: str,
        *,
        agent: str,
        url: str,
        token: str,
        resume: str | None,
        guard: GuardAccess | None = None,
    ) -> None:
        """Start the pool's agent in a new window. The token travels in files, and never on a command line."""
        folder, start = self._folder(pool_name, window), expand_home(self._host, pool.start)
        if not (program := self._find(start[0], worktree)):
            message = f"The pool's program `{pool.start[0]}` was not found on {self._host.name}."
            next_step = "Give its whole path in `start`, or put it on PATH and run `coordinator setup --service`."
            raise Refusal(Kind.AGENT_NOT_FOUND, message, next_step)
        command, identity = f"{folder.programs}/coordinator", {f"{PREFIX}URL": url, f"{PREFIX}TOKEN": token}
        enclosure = (
            self._describe_enclosure(worktree, self._worktrees.origin(worktree).checkout) if pool.confine else None
        )
        wired = wire_agent(start, worktree, folder.inside, command, resume, enclosure)
        variables = {**identity, "PATH": f"{folder.programs}:{program.search_path}", **wired.variables}
        write_file(self._host, command, compose_script(identity, self._coordinator(), '"$@"'), is_program=True)
        write_file(self._host, folder.inner_script, compose_inner_script(folder, variables, wired.argv))
        for name, text in wired.files.items():
            write_file(self._host, name, text)
        needs = Needs(readable=(folder.inside,)) + self._worktrees.needs(worktree) + wired.needs
        if guarding := self._prepare_guard(folder, worktree, guard, url) if guard and pool.confine else None:
            needs += Needs(readable=guarding.readable, variables=guarding.variables)
        confinement = self.confiner.enclose(worktree, pool, needs)
        passed = self._select_own_variables(pool, confinement)
        outer_script = compose_outer_script(
            folder, worktree, confinement, passed, wired.before, guarding.command if guarding else ()
        )
        write_file(self._host, folder.outer_script, outer_script)
        self._multiplexer.open_window(pool_name, window, [SHELL, folder.outer_script])

    def watch_start(self, pool_name: str, window: str, seconds: float) -> int | None:
        """Wait until a new agent has settled, shows a dialog or has exited. Give its exit code if it has one."""
        target, exit_file = self.target(pool_name, window), self._folder(pool_name, window).exit_file
        deadline = time.monotonic() + seconds
        while True:
            if found := self._panes.look([target]).get(target):
                if found.sighting.state is AgentState.BLOCKED or (found.sighting.is_settled and found.shown.at_prompt):
                    return None
            elif (code := (self._host.read(exit_file, limit=8) or b"").strip()).isdigit():
                return int(code)
            if time.monotonic() >= deadline:
                return None
            time.sleep(_LOOK_SECONDS)

    def read_screen(self, pool_name: str, window: str) -> str:
        """Give the last lines that a window shows, with secrets masked, or nothing if it cannot be read."""
        with suppress(Refusal):
            shown = self._multiplexer.read(self.target(pool_name, window), _SCREEN_LINES)
            lines = [line.rstrip() for line in mask_screen(shown).split("\n") if line.strip()]
            return "\n".join(lines[-_SCREEN_LINES:])[-_SCREEN_CHARACTERS:]
        return ""

    def is_open(self, pool_name: str, window: str) -> bool:
        """Tell whether a window's launch still runs. It outlives its agent, and ends with the multiplexer."""
        return window in self._multiplexer.windows(pool_name)

    def list_revived(self, pool_name: str) -> list[str]:
        """Give the pool's windows that the multiplexer has brought back by itself, without their launch."""
        return self._multiplexer.revived_windows(pool_name)

    def close_revived(self, pool_name: str, window: str) -> None:
        """Close such a window. A new launch of the same name is left alone."""
        self._multiplexer.close_window(pool_name, window, only_revived=True)

    def opened(self, pool_name: str, pool: Pool) -> dict[str, str]:
        """Give the folder of each of the pool's windows that runs in one of its worktrees, by the window's name."""
        targets = {self.target(pool_name, window): window for window in self._multiplexer.windows(pool_name)}
        own = tuple(f"{checkout}.worktrees/" for checkout in self.repos(pool).values())
        panes = self._multiplexer.find(list(targets))
        return {targets[target]: pane.cwd for target, pane in panes.items() if pane.cwd and pane.cwd.startswith(own)}

    def close(self, pool_name: str, window: str) -> None:
        """End the agent and all that it started, and close its window. One that Coordinator did not open stays."""
        folder = self._folder(pool_name, window)
        if self._host.size(folder.outer_script) is not None:
            with suppress(NoPython):  # the multiplexer still ends those that are the pane's descendants
                call_on(self._host, end_marked_processes, folder.mark)
        self._multiplexer.close_window(pool_name, window)
        self._host.run(["rm", "-rf", "--", folder.path])

    def remove(self, worktree: str, published: Sequence[str] = ()) -> str | None:
        """Remove a handoff's repository and all else that it has on the machine. Give why that was kept, if it was."""
        kept = self._worktrees.remove(worktree, published)
        self.confiner.release(worktree)
        return kept

    def _run_probe(self, pool: Pool, github_host: str) -> Proof:
        if not (checkout := next(iter(self.repos(pool).values()), None)):
            message = "No checkout of the pool has a GitHub repository as a remote."
            raise Refusal(Kind.COMMAND_FAILED, message, "Correct the pool's `checkouts`.")
        needs = furnish_home(expand_home(self._host, pool.start), self._describe_enclosure(checkout, checkout)).needs
        proof = run_probe(self._host, self.confiner, pool, checkout, needs, github_host)
        if can_run_guard(self._host):
            return proof
        no_guard = f"no guard can run, as Coordinator is not installed on {self._host.name}"
        return replace(proof, ways_to_login=(*proof.ways_to_login, no_guard))

    def _select_own_variables(self, pool: Pool, confinement: Confinement) -> dict[str, str]:
        """A window inherits the variables of its multiplexer's server, which the service may not have started."""
        if not isinstance(self._host, LocalHost):
            return {}
        return select_lasting_variables(os.environ, confinement.passed or list_passed_names(pool.start))

    def _describe_enclosure(self, repository: str, checkout: str) -> Enclosure:
        return Enclosure(
            self._host, self.confiner.owner_home(), self.confiner.home_of(repository), repository, checkout
        )

    def _prepare_guard(self, folder: LaunchFolder, worktree: str, guard: GuardAccess, url: str) -> GuardLaunch | None:
        origin = self._worktrees.origin(worktree)
        return prepare_guard(
            self._host,
            folder=folder.inside,
            outside=folder.path,
            repository=worktree,
            repo=guard.repo,
            checkout=origin.checkout,
            remote=origin.remote,
            url=origin.url,
            github_url=guard.github_url,
            service_url=url,
            token=guard.token,
        )

    def _folder(self, pool_name: str, window: str) -> LaunchFolder:
        if self._ssh and not self._remote_state:
            self._remote_state = find_state_folder(self._host)
        return locate_launch(self._remote_state or str(self._state_dir), pool_name, window)

    def _find(self, program: str, folder: str) -> _Program | None:
        found = os.fsdecode(self._host.run(["sh", "-c", _WHERE, "sh", program], cwd=folder).out)
        path, _, search_path = found.partition("\n")
        return _Program(path, search_path) if search_path else None

    def _coordinator(self) -> list[str]:
        """-P keeps a `bot` in the worktree from being imported."""
        if not self._ssh:
            return [sys.executable, "-P", "-m", "bot"]
        missing = ["sh", "-c", "echo 'Coordinator is not installed here. Report with a pull request.' >&2; exit 1"]
        return [found.path] if (found := self._find("coordinator", "/")) else missing
