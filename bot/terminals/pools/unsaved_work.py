"""Telling whether a handoff's folder holds work that exists nowhere else."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from bot.terminals.git import Subcommand

ALL_BUT_TAGS = ("--exclude=refs/tags/*", "--all")  # every branch, the stash and HEAD


class Reader(Protocol):
    """A safe way to look into a folder that an agent has written. A command that fails is a Refusal."""

    def git(self, folder: str, subcommand: Subcommand, arguments: Sequence[str]) -> str:
        """Run git in a folder, and return what it printed."""

    def run(self, argv: Sequence[str]) -> str:
        """Run any other command, and return what it printed."""


def count_commits(reader: Reader, worktree: str, base: str) -> int:
    """Count the commits that were made on top of the base."""
    return int(reader.git(worktree, "rev-list", ["--count", "HEAD", "--not", base, "--"]))


def has_uncommitted_changes(reader: Reader, worktree: str) -> bool:
    """Return whether a file is changed or untracked, in the repository or in any submodule."""
    options = ["--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"]
    return any(reader.git(folder, "status", options) for folder in walk_repositories(reader, worktree))


def has_unpushed_commits(reader: Reader, folder: str, tips: Sequence[str], published: Sequence[str]) -> bool:
    """Return whether the tips reach a commit that is on no remote branch and behind none of the published commits."""
    arguments = ["--max-count=1", "--ignore-missing", *tips, "--not", "--remotes", *published, "--"]
    return bool(reader.git(folder, "rev-list", arguments))


def has_unpushed_submodule(reader: Reader, worktree: str, git_folder: str) -> bool:
    """Return whether any submodule has a commit that is on no remote branch, whether it is checked out or not."""
    script = '[ ! -d "$1" ] || find "$1" -type d -name objects -prune -exec test -f {}/../HEAD ";" -print'
    found = reader.run(["sh", "-c", script, "sh", f"{git_folder}/modules"])
    folders = [line.removesuffix("/objects") for line in found.splitlines()]
    folders += list(walk_repositories(reader, worktree))[1:]  # one may have its git folder among its files
    return any(has_unpushed_commits(reader, folder, ALL_BUT_TAGS, ()) for folder in folders)


def walk_repositories(reader: Reader, folder: str, levels: int = 16) -> Iterator[str]:
    """Yield the folder and each submodule that is checked out in it. `git status` is kept from entering those."""
    yield folder
    for entry in reader.git(folder, "ls-files", ["--stage", "-z"]).split("\0") if levels else ():
        inner = f"{folder}/{entry.partition(chr(9))[2]}"
        if entry.startswith("160000 ") and reader.run(["sh", "-c", '[ ! -e "$1/.git" ] || echo yes', "sh", inner]):
            yield from walk_repositories(reader, inner, levels - 1)
