"""Removing a handoff's repository once nothing would be lost with it, or else making it safe for the owner to enter."""

from collections.abc import Sequence

from bot.terminals.pools import branches, layout
from bot.terminals.pools.clone import Clone
from bot.terminals.pools.commands import run_script
from bot.terminals.pools.inside import Inside
from bot.terminals.pools.linked import LinkedWorktree, remove_linked_worktree
from bot.terminals.pools.record import Record, write_record
from bot.terminals.pools.unsaved_work import ALL_BUT_TAGS, Inspection
from bot.terminals.protocol import Host

_UNCOMMITTED = "it has uncommitted changes"
_UNPUSHED = "it has commits that are not pushed"

# The repository is first moved out of its place, so that a crash leaves no half of it there. Tools such as Go's make
# folders that cannot be written. Neither `find` nor `rm` follows a link.
_DELETE = """
if [ -e "$worktree" ]; then mv "$worktree" "$private/removed"; fi
for folder in "${private%/*}"/*; do
    [ -f "$folder/record.json" ] && [ ! -e "$folder/new" ] && [ ! -e "${worktree%/*}/${folder##*/}" ] || continue
    rm -rf "$folder" 2>/dev/null || { find "$folder" -type d -exec chmod u+rwx {} ";" && rm -rf "$folder"; }
done
rmdir "${private%/*}" 2>/dev/null || true
"""


def delete_repository(host: Host, path: str) -> None:
    """Delete a repository with Coordinator's files about it, and those about any that the owner has deleted."""
    run_script(host, _DELETE, f"{path} could not be deleted", worktree=path, private=layout.private_folder(path))


def remove_if_saved(inside: Inside, clone: Clone, path: str, record: Record, published: Sequence[str]) -> str | None:
    """Delete a repository unless it holds unsaved work, and return why it was kept if it was."""
    inspection = Inspection(inside, path)
    is_kept = True
    try:
        why_kept = _find_unsaved_work(inspection, clone, path, record.base, published)
        is_kept = why_kept is not None
    finally:
        if is_kept:  # the owner will come to look, with a git that would obey the agent's settings
            write_record(clone.host, path, record.model_copy(update={"is_prepared": False}))  # it may set up hooks
            inside.disarm(path)
            for submodule in Inspection(inside, path).submodules:  # the agent's settings may have hidden some
                inside.disarm(submodule)
    if not is_kept:
        delete_repository(clone.host, path)
        if record.branch:
            branches.drop_second_name(clone, path, record.branch)
    return why_kept


def remove_linked_if_saved(old: LinkedWorktree, clone: Clone, published: Sequence[str]) -> str | None:
    """Do the same for a linked worktree. Its other branches and its stash are the clone's, and so stay."""
    inspection = Inspection(old, old.path)
    if inspection.has_uncommitted_changes():
        return _UNCOMMITTED
    if inspection.has_unpushed_commits(["HEAD"], [old.base, *published]):
        return _UNPUSHED
    if inspection.has_unpushed_submodule(old.own_folder):
        return _UNPUSHED
    remove_linked_worktree(clone, old.path)
    return None


def _find_unsaved_work(
    inspection: Inspection, clone: Clone, path: str, base: str, published: Sequence[str]
) -> str | None:
    if inspection.has_uncommitted_changes():
        return _UNCOMMITTED
    if inspection.has_unpushed_submodule(f"{path}/.git"):
        return _UNPUSHED
    if not inspection.has_unpushed_commits(ALL_BUT_TAGS, [base, *published]):
        return None
    # Someone may have added to the pull request, so that its head is a commit that this repository never had.
    tip = clone.resolve(branches.saved_ref(path))
    if tip and any(clone.fetch_commit(head) and clone.contains(head, tip) for head in published):
        return _UNPUSHED if inspection.has_unpushed_commits(ALL_BUT_TAGS, [base, *published, tip]) else None
    return _UNPUSHED
