"""Putting a new handoff's repository together beside its place, so that it appears there whole or not at all."""

from typing import NamedTuple

from bot.terminals.pools import branches, layout
from bot.terminals.pools.clone import Clone
from bot.terminals.pools.lending import Contents, build_git_folder
from bot.terminals.pools.record import Record
from bot.terminals.pools.submodules import Place, build_submodules


class Wanted(NamedTuple):
    """What a new repository is to have checked out. `Worktrees.make` explains the fields."""

    branch: str
    ours: bool
    commit: str | None
    onto: str | None


def stage_repository(clone: Clone, worktree: str, wanted: Wanted) -> Record:
    """Fetch, put together the git folder for a branch or a commit, and return its record. No file is checked out."""
    branch, commit = wanted.branch, wanted.commit
    wanted_commit = (commit if commit != "HEAD" else None) or wanted.onto
    view = clone.fetch_branches(*filter(None, [wanted_commit]))
    default_commit = view.branches["HEAD"]
    base = wanted_commit or default_commit
    start = base if commit else branches.choose_start(clone, view, worktree, branch, base, ours=wanted.ours)
    clone.fetch_contents(start)

    local_branches = {view.default_branch: default_commit} if view.default_branch else {}
    if not commit:
        local_branches[branch] = start
    place = Place(worktree, f"{layout.staging_folder(worktree)}/.git", layout.lent_folder(worktree))
    submodules = build_submodules(clone, place, wanted=start, trusted=default_commit)
    head = start if commit else f"ref: refs/heads/{branch}"
    settings = [*submodules, ("include.path", layout.login_file(worktree))]
    build_git_folder(clone, place.git_folder, place.lent, Contents(head, local_branches, view, settings))
    return Record(
        remote=clone.remote,
        url=clone.url,
        branch=None if commit else branch,
        base=base,
        has_submodules=bool(submodules),
    )
