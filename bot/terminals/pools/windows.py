"""A pool's windows and worktrees on one machine, as the flows use them."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Pool
from bot.environment import PREFIX
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.hosts.changes import write_file
from bot.terminals.hosts.home import expand_home
from bot.terminals.pools.wiring import wiring
from bot.terminals.pools.worktrees import Worktrees
from bot.terminals.protocol import Host, Launch, Multiplexer

_STATE_FOLDER = 'printf %s "${XDG_STATE_HOME:-$HOME/.local/state}/coordinator"'
_WHERE = 'command -v "$1" && printf %s "$PATH"'


class Windows:
    def __init__(
        self, machine: str, host: Host, multiplexer: Multiplexer, confiner: Confiner, state_dir: Path, ssh: str | None
    ) -> None:
        self.confiner = confiner
        self._host, self._multiplexer, self._state_dir, self._ssh = host, multiplexer, state_dir, ssh
        self._worktrees = worktrees = Worktrees(machine, host, confiner)
        self.worktree, self.progress, self.remove = worktrees.make, worktrees.progress, worktrees.remove
        self.save_branch = worktrees.save_branch

    def repos(self, pool: Pool) -> dict[str, str]:
        """The checkout of each repository that the pool serves."""
        return {repo: checkout.path for repo, checkout in self._worktrees.checkouts(pool).items()}

    def target(self, pool_name: str, window: str) -> str:
        return self._multiplexer.window_target(pool_name, window)

    def attach(self, pool_name: str, window: str | None = None) -> str:
        """What a person types to see it."""
        command = shlex.join(self._multiplexer.attach_command(pool_name, window))
        return shlex.join(["ssh", "-t", self._ssh, command]) if self._ssh else command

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
    ) -> None:
        """The token travels in files that only the agent's user can read, never on a command line."""
        start = expand_home(self._host, pool.start)
        folder, (_, path) = self._folder(pool_name, window), self._find(start[0], worktree)
        if not path:
            message = f"The pool's program `{pool.start[0]}` was not found on {self._host.name}."
            raise Refusal(
                Kind.AGENT_NOT_FOUND, message, "Put it on the service's PATH, or give its whole path in `start`."
            )
        command, identity = f"{folder}/bin/coordinator", {f"{PREFIX}URL": url, f"{PREFIX}TOKEN": token}
        wired = wiring(start, folder, command, resume)
        argv, variables = [*start, *wired.arguments], {"PATH": f"{folder}/bin:{path}", **wired.variables}
        write_file(self._host, command, _script(identity, self._coordinator(worktree), '"$@"'), is_program=True)
        write_file(self._host, script := f"{folder}/start", _script(identity | variables, argv), is_program=True)
        for name, text in wired.files.items():
            write_file(self._host, name, text)
        self._multiplexer.open_window(pool_name, window, Launch(worktree, script, argv, variables))

    def close(self, pool_name: str, window: str) -> None:
        """Stop its agent too. A window that is not there, or that Coordinator did not open, is left alone."""
        self._multiplexer.close_window(pool_name, window)
        self._host.run(["rm", "-rf", "--", self._folder(pool_name, window)])

    def _folder(self, pool_name: str, window: str) -> str:
        state = os.fsdecode(self._host.run(["sh", "-c", _STATE_FOLDER]).out) if self._ssh else self._state_dir
        return f"{state}/windows/{pool_name}.{window}"

    def _find(self, program: str, folder: str) -> tuple[str, str]:
        """Its path, and the PATH that found it. Both are empty if it is not there."""
        found, _, path = os.fsdecode(self._host.run(["sh", "-c", _WHERE, "sh", program], cwd=folder).out).partition(
            "\n"
        )
        return found, path

    def _coordinator(self, folder: str) -> list[str]:
        """-P keeps a `bot` in the worktree from being imported."""
        if not self._ssh:
            return [sys.executable, "-P", "-m", "bot"]
        missing = ["sh", "-c", "echo 'Coordinator is not installed here. Report with a pull request.' >&2; exit 1"]
        return [found] if (found := self._find("coordinator", folder)[0]) else missing


def _script(variables: Mapping[str, str], argv: Sequence[str], more: str = "") -> str:
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f"#!/bin/sh\n{exports}exec {shlex.join(argv)} {more}\n"
