"""A handoff's branch as the owner's clone knows it: where work on it starts, and the copy that is saved there."""

import posixpath

from bot.domain.errors import Kind, Refusal
from bot.terminals.pools.clone import Clone, RemoteView


def saved_ref(worktree: str) -> str:
    """Return the reference in the owner's clone that holds the last saved state of a repository's branch."""
    return f"refs/coordinator/work/{posixpath.basename(worktree)}"


def choose_start(clone: Clone, view: RemoteView, worktree: str, branch: str, base: str, *, ours: bool) -> str:
    """Return the commit at which a new repository takes up a branch: the furthest that any work on it has come.

    A new branch starts from `base`. `ours` says that an earlier attempt or the pull request made the branch. One with
    no commit of its own is nobody's work. A branch that cannot be used is an `invalid_state` Refusal.
    """
    pushed = view.branches.get(branch)
    kept_here = list(filter(None, map(clone.resolve, (saved_ref(worktree), f"refs/heads/{branch}"))))
    start = pushed or base
    for commit in kept_here:
        if not clone.contains(start, commit):
            start = commit
    if not ours and (pushed or start != base):
        message = f"The branch `{branch}` exists already, and no earlier handoff made it."
        raise Refusal(Kind.INVALID_STATE, message, _say_how_to_free(clone, worktree))
    if not pushed and not kept_here and not branch.startswith("handoff/"):
        message = f"The branch `{branch}` is not in the repository: it is a fork's, or was deleted."
        raise Refusal(Kind.INVALID_STATE, message, "Push it there, or give the work to an agent that you started.")
    return start


def save_branch(clone: Clone, worktree: str, branch: str, upload_pack: str) -> None:
    """Copy a repository's branch into the owner's clone.

    A `handoff/` branch also becomes an ordinary branch there, for as long as the owner has not moved it or checked it
    out. No other branch of the owner's is ever touched.
    """
    saved = saved_ref(worktree)
    saved_before = clone.resolve(saved)
    clone.fetch_untrusted(worktree, upload_pack, f"+refs/heads/{branch}:{saved}")
    if branch.startswith("handoff/") and clone.resolve(f"refs/heads/{branch}") in (None, saved_before):
        # git refuses if it is checked out, or if a branch `handoff` is in the way. The saved reference is enough then.
        clone.try_git("branch", "--force", "--no-track", "--", branch, saved)


def drop_second_name(clone: Clone, worktree: str, branch: str) -> None:
    """Delete the saved reference if the clone's own branch holds its commits, so that deleting the branch is enough."""
    if clone.contains(f"refs/heads/{branch}", saved_ref(worktree)):
        clone.try_git("update-ref", "-d", saved_ref(worktree))


def _say_how_to_free(clone: Clone, worktree: str) -> str:
    if clone.resolve(saved := saved_ref(worktree)):
        return f"Rename or delete it, and run `git update-ref -d {saved}` in {clone.path}."
    return "Rename or delete it."
