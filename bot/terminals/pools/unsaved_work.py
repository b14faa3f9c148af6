"""Telling whether a handoff's folder holds work that exists nowhere else."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from bot.terminals.git import Subcommand

ALL_BUT_TAGS = ("--exclude=refs/tags/*", "--all")  # every branch, the stash and HEAD
_MOST_LEVELS = 16  # of submodules
_FIND_GIT_FOLDERS = '[ ! -d "$1" ] || find "$1" -type d -name objects -prune -exec test -f {}/../HEAD ";" -print'


class Reader(Protocol):
    """A safe way to look into a folder that an agent has written. A command that fails is a Refusal."""

    def git(self, folder: str, subcommand: Subcommand, arguments: Sequence[str]) -> str:
        """Run git in a folder, and return what it printed."""

    def run(self, argv: Sequence[str]) -> str:
        """Run any other command, and return what it printed."""


class Inspection:
    """One look at a worktree in which no agent is at work."""

    def __init__(self, reader: Reader, worktree: str) -> None:
        self._reader = reader
        self._worktree = worktree

    @cached_property
    def submodules(self) -> list[str]:
        """List the folders of the submodules that are checked out, at any depth."""
        return self._list_submodules(self._worktree, _MOST_LEVELS)

    def count_commits(self, base: str) -> int:
        """Count the commits that were made on top of the base."""
        return int(self._reader.git(self._worktree, "rev-list", ["--count", "HEAD", "--not", base, "--"]))

    def has_uncommitted_changes(self) -> bool:
        """Return whether a file is changed or untracked. Each submodule is asked by itself, in the same safe way."""
        options = ["--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"]
        return any(self._reader.git(folder, "status", options) for folder in (self._worktree, *self.submodules))

    def has_unpushed_commits(self, tips: Sequence[str], published: Sequence[str]) -> bool:
        """Return whether the tips reach a commit that is on no remote branch, and behind no published commit."""
        return self._reaches_unpushed(self._worktree, tips, published)

    def has_unpushed_submodule(self, git_folder: str) -> bool:
        """Return whether any submodule has a commit that is on no remote branch, whether it is checked out or not."""
        found = self._reader.run(["sh", "-c", _FIND_GIT_FOLDERS, "sh", f"{git_folder}/modules"])
        folders = [*(line.removesuffix("/objects") for line in found.splitlines()), *self.submodules]
        return any(self._reaches_unpushed(folder, ALL_BUT_TAGS, ()) for folder in folders)

    def _reaches_unpushed(self, folder: str, tips: Sequence[str], published: Sequence[str]) -> bool:
        arguments = ["--max-count=1", "--ignore-missing", *tips, "--not", "--remotes", *published, "--"]
        return bool(self._reader.git(folder, "rev-list", arguments))

    def _list_submodules(self, folder: str, levels: int) -> list[str]:
        found = []
        for entry in self._reader.git(folder, "ls-files", ["--stage", "-z"]).split("\0") if levels else ():
            mode_and_object, _, name = entry.partition("\t")
            if mode_and_object.startswith("160000 ") and self._is_checked_out(inner := f"{folder}/{name}"):
                found += [inner, *self._list_submodules(inner, levels - 1)]
        return found

    def _is_checked_out(self, folder: str) -> bool:
        return bool(self._reader.run(["sh", "-c", '[ ! -e "$1/.git" ] || echo yes', "sh", folder]))
