"""A pool's worktrees. It touches only those that it made, removes no unsaved work, and never pushes."""

import glob
import os
import posixpath
import re
import shlex
import threading
import time
from collections import defaultdict
from typing import NamedTuple

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Pool
from bot.domain.text.secrets import mask_secrets
from bot.domain.values import sha256
from bot.terminals import git
from bot.terminals.hosts.changes import write_file
from bot.terminals.hosts.local import last_line
from bot.terminals.protocol import Host
from bot.terminals.workspace import Workspace, repo_at

FETCH_SECONDS, PREPARE_SECONDS = 600, 3600
_DEFAULT_BRANCH = "refs/coordinator/default"
# Files in a worktree's own folder inside `.git`. The first marks it as Coordinator's, and holds where it began.
_BASE, _PREPARED = "coordinator-base", "coordinator-prepared"
_FOLDER = 'case $1 in "~" | "~/"*) set -- "$HOME${1#?}" ;; esac; cd -- "$1" && [ -e .git ] && pwd -P'
_KNOWN_SECONDS = 30
_CHECKOUTS_FIX = "Clone it there, or correct the pool's `checkouts`."

_in_use: defaultdict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)  # git's own locks do not wait


class Checkout(NamedTuple):
    path: str
    remote: str
    url: str


class Worktrees:
    def __init__(self, machine: str, host: Host) -> None:
        self._host, self._workspace = host, Workspace(machine, host)
        self._known: dict[tuple[str, ...], tuple[float, dict[str, Checkout]]] = {}

    def checkouts(self, pool: Pool) -> dict[str, Checkout]:
        """By the repositories that their remotes name."""
        until, found = self._known.get(pool.checkouts, (0, {}))
        if time.monotonic() >= until:
            found = {}
            for path in map(self._clone, pool.checkouts):
                remotes = sorted(self._workspace.remote_urls(path), key=lambda remote: remote[0] != "origin")
                for remote, url in remotes:
                    if repo := repo_at(url):
                        found.setdefault(repo, Checkout(path, remote, dict(reversed(remotes))[remote]))
            self._known[pool.checkouts] = time.monotonic() + _KNOWN_SECONDS, found
        return found

    def make(self, pool: Pool, repo: str, branch: str, *, ours: bool, commit: str | None) -> str:
        """With `commit` it is detached there, and `branch` only names it. Making it again changes nothing.

        `HEAD` is the remote's default branch. A fault of this one branch is an `invalid_state` Refusal.
        """
        if not (checkout := self.checkouts(pool).get(repo)):
            raise Refusal(Kind.COMMAND_FAILED, f"No checkout of the pool has {repo} as a remote.", _CHECKOUTS_FIX)
        name = re.sub(r"[^\w-]+", "-", branch.removeprefix("handoff/"), flags=re.ASCII)
        path = f"{checkout.path}.worktrees/{name if branch.startswith('handoff/') else f'{name}-{sha256(branch)[:6]}'}"
        with _in_use[self._host.name, checkout.path]:
            if not (own := self._own_folder(path)):
                own = self._add(checkout, path, branch, ours=ours, commit=commit)
        if self._host.size(f"{own}/index") is None:
            self._git(path, "reset", "--hard", "--quiet")
        if pool.prepare and self._host.size(f"{own}/{_PREPARED}") is None:
            self._prepare(pool, path)
            write_file(self._host, f"{own}/{_PREPARED}", "")
        return path

    def progress(self, path: str) -> tuple[int, bool]:
        """The number of its own commits, and whether it has uncommitted changes."""
        return int(self._git(path, "rev-list", "--count", "HEAD", "--not", self._base(path))), self._is_dirty(path)

    def remove(self, path: str) -> str | None:
        """Gives why it was kept, if it was. Its branch always stays."""
        if self._host.run(["test", "-e", path]).code == 1:
            return None
        if not (own := self._own_folder(path)):
            return "Coordinator did not make it"
        try:
            if self._is_dirty(path):
                return "it has uncommitted changes"
            if self._has_unpushed(path, own):
                return "it has commits that are not pushed"
            checkout = path.rpartition(".worktrees/")[0]
            with _in_use[self._host.name, checkout]:
                self._git(checkout, "worktree", "remove", "--force", path)  # git takes a submodule for a change
        except Refusal as refusal:
            return f"git could not check or remove it: {refusal}"
        return None

    def _clone(self, given: str) -> str:
        ran = self._host.run(["sh", "-c", _FOLDER, "sh", given], cwd="/")
        if ran.code:
            message = f"The checkout {given} is missing on {self._host.name}, or is not a git clone."
            raise Refusal(Kind.COMMAND_FAILED, message, _CHECKOUTS_FIX)
        return os.fsdecode(ran.out).removesuffix("\n")

    def _add(self, checkout: Checkout, path: str, branch: str, *, ours: bool, commit: str | None) -> str:
        branches = f"+refs/heads/*:refs/remotes/{checkout.remote}/*"
        wanted = [branches, f"+HEAD:{_DEFAULT_BRANCH}", *filter(None, [commit])]
        self._git(checkout.path, "fetch", "--quiet", "--", checkout.url, *wanted, timeout=FETCH_SECONDS)
        self._forget_if_empty(checkout, path)
        base = commit if commit and commit != "HEAD" else self._git(checkout.path, "rev-parse", _DEFAULT_BRANCH)
        start = base if commit else self._branch(checkout, branch, base, ours=ours)
        self._git(checkout.path, "worktree", "add", "--no-checkout", *["--detach"] * bool(commit), "--", path, start)
        # git has written the way through the passing folder that `git.command` gives it.
        name = posixpath.basename(os.fsdecode(self._host.read(f"{path}/.git") or b"").strip())
        common = posixpath.join(checkout.path, self._common_folder(checkout))
        write_file(self._host, f"{path}/.git", f"gitdir: {(own := f'{common}/worktrees/{name}')}\n")
        write_file(self._host, f"{own}/{_BASE}", base)
        return own

    def _common_folder(self, checkout: Checkout) -> str:
        if not (linked := self._host.read(f"{checkout.path}/.git")):
            return ".git"
        own = posixpath.join(checkout.path, os.fsdecode(linked).removeprefix("gitdir:").strip())
        return posixpath.normpath(posixpath.join(own, os.fsdecode(self._host.read(f"{own}/commondir") or b"").strip()))

    def _forget_if_empty(self, checkout: Checkout, path: str) -> None:
        """What a crash left half made holds no file yet, and nor does a worktree whose folder someone has deleted."""
        if self._host.run(["sh", "-c", 'ls -A "$1" | grep -vxq .git', "sh", path]).code == 0:
            message = f"The folder {path} exists, and Coordinator did not make it."
            raise Refusal(Kind.INVALID_STATE, message, "Move it away.")
        if f"worktree {path}\n" in self._git(checkout.path, "worktree", "list", "--porcelain"):
            self._host.run(["sh", "-c", 'rm -f "$1/.git"; rmdir "$1"', "sh", path])
            self._git(checkout.path, "worktree", "remove", "--force", "--force", path)

    def _branch(self, checkout: Checkout, branch: str, base: str, *, ours: bool) -> str:
        """Make it, or bring it up to what has been pushed. One that has no commit of its own is nobody's work."""
        if f"branch refs/heads/{branch}\n" in f"{self._git(checkout.path, 'worktree', 'list', '--porcelain')}\n":
            message = f"The branch `{branch}` is checked out in another worktree."
            raise Refusal(Kind.INVALID_STATE, message, "Switch that one to another branch.")
        local, pushed = (
            self._workspace.git(checkout.path, "rev-parse", "--verify", "--quiet", f"refs/{place}/{branch}")
            for place in ("heads", f"remotes/{checkout.remote}")
        )
        if not ours and (pushed or (local and self._count(checkout.path, local, "--not", base))):
            message = f"The branch `{branch}` exists already, and no earlier handoff made it."
            raise Refusal(Kind.INVALID_STATE, message, "Rename or delete it.")
        if not (ours and pushed) and not branch.startswith("handoff/") and not local:
            message = f"The branch `{branch}` is not in the repository: it is a fork's, or was deleted."
            raise Refusal(Kind.INVALID_STATE, message, "Push it there, or give the work to an agent that you started.")
        if not local or not self._count(checkout.path, local, "--not", pushed or base):
            self._git(checkout.path, "branch", "--force", "--no-track", "--", branch, pushed or base)
        return branch

    def _prepare(self, pool: Pool, path: str) -> None:
        ran = self._host.run(pool.prepare, cwd=path, timeout=PREPARE_SECONDS)
        if ran.code:
            message = f"The pool's `prepare` failed in a new worktree: {last_line(ran)}"
            raise Refusal(Kind.COMMAND_FAILED, message, f"Run `{shlex.join(pool.prepare)}` in {path}, and mend it.")

    def _own_folder(self, path: str) -> str | None:
        """Inside `.git`, if Coordinator made this worktree."""
        own = os.fsdecode(self._host.read(f"{path}/.git") or b"").removeprefix("gitdir:").strip()
        return own if own and self._host.size(f"{own}/{_BASE}") else None

    def _base(self, path: str) -> str:
        base = os.fsdecode(self._host.read(f"{self._own_folder(path)}/{_BASE}") or b"")
        return base if base.isalnum() else _DEFAULT_BRANCH

    def _is_dirty(self, path: str) -> bool:
        """Each submodule is asked by itself, as `git.command` does not look inside one."""
        entries = self._git(path, "ls-files", "--stage", "-z").split("\0")
        inner = (f"{path}/{entry.partition(chr(9))[2]}" for entry in entries if entry.startswith("160000 "))
        in_use = (each for each in inner if not self._host.run(["test", "-e", f"{each}/.git"]).code)
        return bool(self._git(path, "status", "--porcelain", "--untracked-files=normal")) or any(
            map(self._is_dirty, in_use)
        )

    def _has_unpushed(self, path: str, own: str) -> bool:
        """A submodule's repository lies in the worktree's own folder, and would go with it."""
        found = self._host.run(["find", own, "-path", f"{glob.escape(own)}/modules/*", "-name", "objects", "-prune"])
        modules = [posixpath.dirname(line) for line in os.fsdecode(found.out).splitlines()]
        return bool(self._count(path, "HEAD", "--not", "--remotes", self._base(path))) or any(
            self._count(module, "--exclude=refs/tags/*", "--all", "--not", "--remotes") for module in modules
        )

    def _count(self, folder: str, *commits: str) -> int:
        return int(self._git(folder, "rev-list", "--count", *commits))

    def _git(self, folder: str, subcommand: git.Subcommand, *arguments: str, timeout: float = 300) -> str:
        ran = self._host.run(git.command(folder, subcommand, *arguments), timeout=timeout)
        if ran.code:
            said = next((line for line in ran.err.splitlines() if line.startswith(("fatal:", "error:"))), "")
            message = f"`git {subcommand}` failed in {folder}: {mask_secrets(said[:300] or last_line(ran)).text}"
            raise Refusal(Kind.COMMAND_FAILED, message, f"Mend that on {self._host.name}.")
        return os.fsdecode(ran.out).strip()
