"""What Coordinator knows about a handoff's repository. It is kept beside the repository, out of the agent's reach."""

import posixpath

from pydantic import BaseModel, ValidationError

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Pool
from bot.terminals.hosts.changes import write_file
from bot.terminals.pools import layout
from bot.terminals.protocol import Host

_RULES = {"confine", "readable", "writable", "prepare"}


class Record(BaseModel):
    repo: str = ""  # `owner/name`
    remote: str  # its name in the owner's clone
    url: str  # the remote's address as it is written there, without a password
    branch: str | None  # a review has none
    base: str  # the commit from which its own commits are counted
    has_submodules: bool = False
    is_converted: bool = False  # from a linked worktree, so that it holds files already
    is_filled: bool = False  # its files are checked out
    is_prepared: bool = False
    # The pool's rules when its agent last started. They hold even after the pool has left the policy.
    confine: bool = True
    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    prepare: tuple[str, ...] = ()

    def under_rules_of(self, pool: Pool) -> "Record":
        """Return a copy that has the pool's rules of confinement."""
        return self.model_copy(update=pool.model_dump(include=_RULES))

    def as_pool(self, worktree: str) -> Pool:
        """Return a pool that confines its commands as this repository's pool did."""
        return Pool(start=("git",), checkouts=(layout.checkout_of(worktree),), **self.model_dump(include=_RULES))


def read_record(host: Host, worktree: str) -> Record | None:
    """Return the record of a handoff's repository, or None if Coordinator made no such repository."""
    text = host.read(_path(worktree))
    if text is None:
        return None
    try:
        return Record.model_validate_json(text)
    except ValidationError:
        message = f"Coordinator's record {_path(worktree)} on {host.name} is damaged."
        raise Refusal(Kind.INVALID_STATE, message, f"Save what you need from {worktree}, and delete both.") from None


def find_record_around(host: Host, path: str) -> tuple[str, Record] | None:
    """Return the handoff's repository in which a path lies, and its record, or None if it lies in none.

    The outermost one counts, as an agent can make something that looks like another within its own.
    """
    for worktree in layout.candidates_around(posixpath.normpath(path)):
        if record := read_record(host, worktree):
            return worktree, record
    return None


def write_record(host: Host, worktree: str, record: Record) -> None:
    """Store the record, whole or not at all."""
    write_file(host, _path(worktree), record.model_dump_json())


def _path(worktree: str) -> str:
    return f"{layout.private_folder(worktree)}/record.json"
