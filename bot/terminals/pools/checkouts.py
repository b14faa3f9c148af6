"""Finding a pool's checkouts on its machine, and the repositories that they are clones of."""

import os
import time
from typing import NamedTuple

from bot.domain.errors import Kind, Refusal
from bot.terminals.protocol import Host
from bot.terminals.workspace import Workspace, repo_at

CHECKOUTS_FIX = "Clone it there, or correct the pool's `checkouts`."
_KNOWN_SECONDS = 30
_FIND_CLONE = """
case $1 in "~" | "~/"*) set -- "$HOME${1#?}" ;; esac
cd -- "$1" && { [ -e .git ] || { [ -f HEAD ] && [ -d objects ]; }; } && pwd -P
"""


class Checkout(NamedTuple):
    path: str
    remote: str
    url: str


class Checkouts:
    def __init__(self, host: Host, workspace: Workspace) -> None:
        self._host = host
        self._workspace = workspace
        self._known: dict[tuple[str, ...], tuple[float, dict[str, Checkout]]] = {}

    def find(self, paths: tuple[str, ...]) -> dict[str, Checkout]:
        """Return the checkouts by the repositories that their remotes name. The first wins, and `origin` within one."""
        known_until, found = self._known.get(paths, (0, {}))
        if time.monotonic() < known_until:
            return found
        found = {}
        for path in map(self._resolve, paths):
            remotes = sorted(self._workspace.remote_urls(path), key=lambda remote: remote[0] != "origin")
            first_urls = dict(reversed(remotes))
            for remote, url in remotes:
                if repo := repo_at(url):
                    found.setdefault(repo, Checkout(path, remote, first_urls[remote]))
        self._known[paths] = time.monotonic() + _KNOWN_SECONDS, found
        return found

    def find_one(self, paths: tuple[str, ...], repo: str) -> Checkout:
        """Return the checkout of a repository. If there is none, raise a Refusal."""
        if checkout := self.find(paths).get(repo):
            return checkout
        raise Refusal(Kind.COMMAND_FAILED, f"No checkout of the pool has {repo} as a remote.", CHECKOUTS_FIX)

    def _resolve(self, given: str) -> str:
        ran = self._host.run(["sh", "-c", _FIND_CLONE, "sh", given], cwd="/")
        if ran.code:
            message = f"The checkout {given} is missing on {self._host.name}, or is not a git clone."
            raise Refusal(Kind.COMMAND_FAILED, message, CHECKOUTS_FIX)
        return os.fsdecode(ran.out).removesuffix("\n")
