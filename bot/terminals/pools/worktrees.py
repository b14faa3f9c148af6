"""The repository that each of a pool's handoffs works in, which is called its worktree.

Coordinator touches only those that it made, removes no unsaved work, and never pushes.
"""

import posixpath
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import structlog

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Pool
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.confinement.model import Needs
from bot.terminals.hosts.changes import write_file
from bot.terminals.pools import branches, git_settings, layout, linked, removal
from bot.terminals.pools.checkouts import Checkout, Checkouts
from bot.terminals.pools.clone import Clone
from bot.terminals.pools.commands import exists, run_script
from bot.terminals.pools.included_files import copy_included_files
from bot.terminals.pools.inside import Inside, list_needs
from bot.terminals.pools.linked import LinkedWorktree
from bot.terminals.pools.record import Record, read_record, write_record
from bot.terminals.pools.staging import Wanted, stage_repository
from bot.terminals.pools.unsaved_work import Inspection, Reader
from bot.terminals.protocol import Host
from bot.terminals.workspace import Workspace

# A folder that holds nothing, or only the link of a linked worktree, is what a crash left half made.
_CLEAR_PLACE = """
if [ -e "$worktree" ]; then
    if [ -d "$worktree/.git" ] || ls -A "$worktree" | grep -vxq .git; then echo occupied; exit; fi
    rm -f "$worktree/.git"
    rmdir "$worktree"
fi
"""

_fetching: defaultdict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)  # git's own locks do not wait
log = structlog.get_logger()


class Origin(NamedTuple):
    """Where a handoff's repository came from."""

    checkout: str
    remote: str  # its name in the checkout
    url: str


class Worktrees:
    def __init__(self, machine: str, host: Host, confiner: Confiner) -> None:
        self._host = host
        self._confiner = confiner
        self._checkouts = Checkouts(host, Workspace(machine, host))

    def checkouts(self, pool: Pool) -> dict[str, Checkout]:
        """Return the pool's checkouts by the repositories that their remotes name."""
        return self._checkouts.find(pool.checkouts)

    def make(
        self,
        pool: Pool,
        repo: str,
        branch: str,
        *,
        ours: bool,
        commit: str | None,
        existing: str | None = None,
        onto: str | None = None,
    ) -> str:
        """Make the repository for a branch, check out its files, run `prepare`, and return its path.

        With `commit` it is detached there, and `branch` only names it. `HEAD` is the remote's default branch.
        A new branch starts from the commit `onto`, or else from the default branch.
        Making it again finishes what a crash interrupted, and otherwise changes no file. `existing` is the path that
        an earlier call returned: work that is there carries on there, whatever the pool's `checkouts` are now.
        A fault of this one branch is an `invalid_state` Refusal.
        """
        if existing and exists(self._host, existing):
            path = existing
        else:
            path = layout.choose_path(self._checkouts.find_one(pool.checkouts, repo).path, branch)
        stored = record = self._put_in_place(path, repo, Wanted(branch, ours, commit, onto))
        record = record.under_rules_of(pool)
        if record != stored:
            write_record(self._host, path, record)
        self._share_login(path, record)
        if not record.is_filled:
            self._enter(path, record).check_out_files()
            record.is_filled = True
            write_record(self._host, path, record)
        if pool.prepare and not record.is_prepared:
            self._enter(path, record).prepare(pool.prepare)
            record.is_prepared = True
            write_record(self._host, path, record)
        return path

    def needs(self, path: str) -> Needs:
        """Return what a confined command needs, besides the repository itself, to use git there."""
        return list_needs(path)

    def origin(self, path: str) -> Origin:
        """Return the owner's clone and remote that a repository was made from. No agent can change the answer."""
        record = self._require_record(path)
        return Origin(layout.checkout_of(path), record.remote, record.url)

    def progress(self, path: str) -> tuple[int, bool]:
        """Return the number of its own commits, and whether it has uncommitted changes."""
        reader: Reader
        if not read_record(self._host, path) and (old := LinkedWorktree.find(self._host, path)):
            reader, base = old, old.base
        else:
            record = self._require_record(path)
            reader, base = self._enter(path, record), record.base
        inspection = Inspection(reader, path)
        return inspection.count_commits(base), inspection.has_uncommitted_changes()

    def save_file(self, path: str, name: str, content: bytes) -> None:
        """Write a file for the agent into its repository."""
        self._enter(path, self._require_record(path)).write_file(name, content)

    def save_branch(self, path: str) -> None:
        """Copy its branch into the owner's clone. A failure is only logged, as the commits stay where they are."""
        try:
            record = read_record(self._host, path)
            if record and record.branch and exists(self._host, path):
                upload_pack = self._enter(path, record).render_upload_pack()
                branches.save_branch(self._open_clone(path, record), path, record.branch, upload_pack)
        except Refusal as refusal:
            log.warning("branch_not_saved", worktree=path, problem=str(refusal))

    def remove(self, path: str, published: Sequence[str] = ()) -> str | None:
        """Remove it unless it holds unsaved work, and return why it was kept if it was. Its branch stays in the clone.

        `published` are commits that GitHub has as the heads of pull requests. They count as pushed even after a squash
        merge has deleted their branch.
        """
        published = [commit for commit in published if re.fullmatch(r"[0-9a-f]{40,64}", commit)]
        try:
            record = read_record(self._host, path)
            has_had_no_agent = record and not record.is_filled and not record.is_converted
            if has_had_no_agent or not exists(self._host, path):
                removal.delete_repository(self._host, path)
                return None
            if record:
                self.save_branch(path)
                inside, clone = self._enter(path, record), self._open_clone(path, record)
                return removal.remove_if_saved(inside, clone, path, record, published)
            if old := LinkedWorktree.find(self._host, path):
                return removal.remove_linked_if_saved(old, Clone(self._host, layout.checkout_of(path)), published)
        except Refusal as refusal:
            return f"git could not check or remove it: {refusal}"
        return "Coordinator did not make it"

    def _put_in_place(self, path: str, repo: str, wanted: Wanted) -> Record:
        """See to it that the path holds a repository of its own. The record is written before the last move."""
        staging = layout.staging_folder(path)
        record = read_record(self._host, path)
        if record and not exists(self._host, f"{staging}/.git"):
            if exists(self._host, path):
                return record
            record = None  # the owner has deleted the folder
        if not record:
            with _fetching[self._host.name, layout.checkout_of(path)]:
                record = self._stage(path, repo, wanted)
            write_record(self._host, path, record)
        if record.is_converted:
            linked.finish_conversion(self._open_clone(path, record), path)
        move = 'rmdir "$staging"' if record.is_converted else '[ ! -e "$worktree" ]; mv "$staging" "$worktree"'
        run_script(self._host, move, f"{path} could not be made", staging=staging, worktree=path)
        return record

    def _stage(self, path: str, repo: str, wanted: Wanted) -> Record:
        """Put the git folder together from the clone beside the path, for new work or for a linked worktree's."""
        checkout = self._checkouts.find_one((layout.checkout_of(path),), repo)
        clone = Clone(self._host, checkout.path, checkout.remote)
        staging = layout.staging_folder(path)
        old = LinkedWorktree.find(self._host, path)
        if old and not old.is_checked_out:
            old = None
        script = ("" if old else _CLEAR_PLACE) + 'rm -rf "$private"'
        places = {"worktree": path, "private": layout.private_folder(path)}
        if run_script(self._host, script, f"{path} could not be made", **places) == "occupied":
            message = f"The folder {path} exists, and Coordinator did not make it."
            raise Refusal(Kind.INVALID_STATE, message, "Move it away.")
        if old:
            record = old.stage_conversion(clone, None if wanted.commit else wanted.branch)
        else:
            if self._host.size(f"{clone.storage.git_folder}/worktrees/{posixpath.basename(path)}/gitdir"):
                with suppress(Refusal):  # the entry may be that of another worktree with the same name
                    linked.remove_linked_worktree(clone, path)
            record = stage_repository(clone, path, wanted)
        copy_included_files(clone, path if old else staging, f"{staging}/.git")
        record.repo = repo
        return record

    def _share_login(self, path: str, record: Record) -> None:
        """Let an agent that is not confined push as the owner's clone does. A confined one has the guard instead."""
        login_file = layout.login_file(path)
        if not record.confine:
            settings = self._open_clone(path, record).list_login_settings()
            write_file(self._host, login_file, git_settings.render_settings(settings))
        elif self._host.size(login_file) is not None:
            run_script(self._host, 'rm "$file"', f"{login_file} could not be removed", file=login_file)

    def _enter(self, path: str, record: Record) -> Inside:
        return Inside(self._host, self._confiner, path, record)

    def _open_clone(self, path: str, record: Record) -> Clone:
        return Clone(self._host, layout.checkout_of(path), record.remote)

    def _require_record(self, path: str) -> Record:
        if record := read_record(self._host, path):
            return record
        message = f"Coordinator did not make {path}, or it has been deleted."
        raise Refusal(Kind.INVALID_STATE, message, "Retry the work.")
