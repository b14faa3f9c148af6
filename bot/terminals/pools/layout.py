"""Where a handoff's repository and Coordinator's files about it lie. All of it follows from the repository's path.

CHECKOUT.worktrees/NAME/                    the repository, which its agent can change
CHECKOUT.worktrees/.coordinator/NAME/       Coordinator's files about it, which no agent can reach
CHECKOUT.worktrees/.coordinator/NAME/lent/  what it borrows from the owner's clone, which its agent can only read
"""

import posixpath
import re

from bot.domain.values import sha256

_SUFFIX = ".worktrees"


def choose_path(checkout: str, branch: str) -> str:
    """Return the path of the repository in which this branch of the checkout is worked on."""
    name = re.sub(r"[^\w-]+", "-", branch.removeprefix("handoff/"), flags=re.ASCII)
    if not branch.startswith("handoff/"):
        name = f"{name}-{sha256(branch)[:6]}"
    return f"{checkout}{_SUFFIX}/{name}"


def checkout_of(worktree: str) -> str:
    """Return the owner's clone beside which a handoff's repository lies."""
    return posixpath.dirname(worktree).removesuffix(_SUFFIX)


def candidates_around(path: str) -> list[str]:
    """Return the folders at or above a path that lie where a handoff's repository would, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[: index + 2]) for index, part in enumerate(parts[:-1]) if part.endswith(_SUFFIX)]


def private_folder(worktree: str) -> str:
    """Return the folder of Coordinator's own files about a handoff's repository."""
    parent, name = posixpath.split(worktree)
    return f"{parent}/.coordinator/{name}"


def lent_folder(worktree: str) -> str:
    """Return the folder of hard links to the owner's objects. It must never be writable for an agent."""
    return f"{private_folder(worktree)}/lent"


def staging_folder(worktree: str) -> str:
    """Return the folder in which the repository is put together before it is moved into its place."""
    return f"{private_folder(worktree)}/new"


def login_file(worktree: str) -> str:
    """Return the file of git settings with which an agent that is not confined reaches the remote."""
    return f"{private_folder(worktree)}/login.gitconfig"


def submodule_cache(worktree: str, url: str) -> str:
    """Return the bare clone of a submodule that the owner's clone lacks. All of the checkout's handoffs share it."""
    return f"{posixpath.dirname(worktree)}/.coordinator/.submodules/{sha256(url)[:16]}"


def first_settings_file(worktree: str) -> str:
    """Return the copy of the git settings with which the repository was made."""
    return f"{lent_folder(worktree)}/config"
