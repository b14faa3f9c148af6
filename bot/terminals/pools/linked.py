"""The linked worktrees of the owner's clone that release 0.2.0 gave to handoffs.

One is converted to a repository of its own before an agent starts there again, with its index, its history, its
submodules and any merge or rebase that is under way. Until then no confined agent has been there.
"""

import os
import posixpath
from collections.abc import Sequence

from bot.terminals import git
from bot.terminals.pools import layout
from bot.terminals.pools.branches import saved_ref
from bot.terminals.pools.clone import Clone
from bot.terminals.pools.commands import SLOW_SECONDS, require_success, run_script
from bot.terminals.pools.git_settings import remove_login
from bot.terminals.pools.lending import Contents, build_git_folder
from bot.terminals.pools.record import Record
from bot.terminals.protocol import Host

_BASE, _PREPARED = "coordinator-base", "coordinator-prepared"  # files in the worktree's own folder inside `.git`

# A submodule names its files by a relative path, which has to be made whole before its git folder moves.
_CARRY_STATE = r"""
cp -Rp "$own/." "$git_folder"
(cd "$git_folder" && rm -f commondir gitdir locked config.worktree coordinator-base coordinator-prepared)
if [ -d "$own/modules" ]; then
    (cd "$own" && find modules -type f -name config) | while IFS= read -r config; do
        files=$(git config --file "$own/$config" core.worktree) || continue
        files=$(cd "$own/${config%/config}" && cd "$files" && pwd -P) || continue
        git config --file "$git_folder/$config" core.worktree "$files"
    done
fi
"""
# Every step can be repeated after a crash, until the last one moves the git folder into its place.
_REPLACE_LINK = r"""
if [ -d "$git_folder/modules" ]; then
    (cd "$git_folder" && find modules -type f -name config) | while IFS= read -r config; do
        files=$(git config --file "$git_folder/$config" core.worktree) || continue
        case $files in "$worktree"/*) printf 'gitdir: %s\n' "$worktree/.git/${config%/config}" >"$files/.git" ;; esac
    done
fi
for own in "$source"/worktrees/*; do
    if [ "$(cat "$own/gitdir" 2>/dev/null)" = "$worktree/.git" ]; then rm -rf "$own"; fi
done
rm -f "$worktree/.git"
mv "$git_folder" "$worktree/.git"
"""


class LinkedWorktree:
    """It is read with `git.command`, which runs no program that the clone's settings name."""

    def __init__(self, host: Host, path: str, own_folder: str, base: str) -> None:
        self._host = host
        self.path = path
        self.own_folder = own_folder
        self.base = base

    @classmethod
    def find(cls, host: Host, path: str) -> "LinkedWorktree | None":
        """Return the linked worktree at a path, if Coordinator made it. Ask only where there is no record."""
        own_folder = os.fsdecode(host.read(f"{path}/.git") or b"").removeprefix("gitdir:").strip()
        base = os.fsdecode(host.read(f"{own_folder}/{_BASE}") or b"") if own_folder else ""
        return cls(host, path, own_folder, base) if base.isalnum() else None

    def git(self, folder: str, subcommand: git.Subcommand, arguments: Sequence[str]) -> str:
        """Run git in the worktree or a submodule, and return what it printed. A failure is a Refusal."""
        ran = self._host.run(git.command(folder, subcommand, *arguments), timeout=SLOW_SECONDS)
        return require_success(self._host, ran, f"`git {subcommand}` failed in {folder}")

    def run(self, argv: Sequence[str]) -> str:
        """Run a command and return what it printed. A failure is a Refusal."""
        return require_success(self._host, self._host.run(argv, cwd="/"), f"A command failed in {self.path}")

    def stage_conversion(self, clone: Clone, branch: str | None) -> Record:
        """Put together a git folder that holds the worktree's state, and return its record. No file moves yet."""
        git_folder = f"{layout.staging_folder(self.path)}/.git"
        head = os.fsdecode(self._host.read(f"{self.own_folder}/HEAD") or b"").strip()
        names = {branch, head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else None}
        branches = {name: commit for name in names if name and (commit := clone.resolve(f"refs/heads/{name}"))}
        settings = [(key, remove_login(value)) for key, value in clone.settings if key.startswith("submodule.")]
        settings.append(("include.path", layout.login_file(self.path)))
        view = clone.view_remote(f"refs/remotes/{clone.remote}")
        clone.fetch_contents(self.base)
        build_git_folder(clone, git_folder, layout.lent_folder(self.path), Contents(head, branches, view, settings))
        run_script(self._host, _CARRY_STATE, self._failure, own=self.own_folder, git_folder=git_folder)
        if branch in branches:
            clone.git("update-ref", saved_ref(self.path), branches[branch])
        return Record(
            remote=clone.remote,
            url=clone.url,
            branch=branch,
            base=self.base,
            is_converted=True,
            is_prepared=self._host.size(f"{self.own_folder}/{_PREPARED}") is not None,
        )

    @property
    def is_checked_out(self) -> bool:
        """Return whether it has files. One that a crash left half made has none."""
        return self._host.size(posixpath.join(self.own_folder, "index")) is not None

    @property
    def _failure(self) -> str:
        return f"The worktree {self.path} could not be made a repository of its own"


def finish_conversion(clone: Clone, worktree: str) -> None:
    """Replace the worktree's link to the owner's clone with the git folder that was staged."""
    run_script(
        clone.host,
        _REPLACE_LINK,
        f"The worktree {worktree} could not be made a repository of its own",
        worktree=worktree,
        git_folder=f"{layout.staging_folder(worktree)}/.git",
        source=clone.storage.git_folder,
    )


def remove_linked_worktree(clone: Clone, worktree: str) -> None:
    """Delete a linked worktree whatever it holds, and have the owner's clone forget it. Its branch stays."""
    clone.git("worktree", "remove", "--force", "--force", "--", worktree)
