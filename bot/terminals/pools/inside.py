"""Running commands in a handoff's repository, confined as its agent is.

An agent can write everything there: hooks, settings, links and the programs that filters call. So once a repository is
in its place, Coordinator reads and writes it only through this class.
"""

import base64
import posixpath
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from bot.domain.errors import Kind, Refusal
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.confinement.model import Needs
from bot.terminals.git import Subcommand
from bot.terminals.hosts.home import expand_home
from bot.terminals.hosts.local import last_line
from bot.terminals.pools import layout
from bot.terminals.pools.commands import SLOW_SECONDS, require_success
from bot.terminals.pools.record import Record
from bot.terminals.protocol import Host, Ran

PREPARE_SECONDS = 3600
_LOOK_SECONDS = 20
_GIT = ("git", "--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")

# No agent has been there yet, so a lock is what a crash left. A submodule's git folder is there already.
_CHECK_OUT = "rm -f .git/index.lock; git -c checkout.workers=0 reset --hard --quiet"
_CHECK_OUT_SUBMODULES = "git submodule --quiet update --checkout --recursive --no-fetch --force"

# A linked worktree was checked out without filters. Each file that is still exactly as git stores it gets them now.
_APPLY_FILTERS = r"""
git ls-files -z -- . ':(exclude,attr:!filter)' | xargs -0 sh -ec '
    for file; do
        [ -f "$file" ] && [ ! -L "$file" ] || continue
        [ "$(git hash-object --no-filters -- "$file")" = "$(git rev-parse -q --verify ":0:$file")" ] || continue
        git cat-file --filters ":0:$file" >.git/filtered
        cat .git/filtered >"$file"
        rm .git/filtered
        git update-index -- "$file"
    done' sh
"""

# $1 is a repository or a submodule, and $2 the file of settings that it started with, if there is one.
_DISARM = r"""
set -e
folder=$(git -C "$1" rev-parse --absolute-git-dir)
cd "$folder"
chmod u+rwx .
aside=$(mktemp -d set-aside.XXXXXX)
for name in commondir config config.worktree hooks; do
    if [ -e "$name" ] || [ -L "$name" ]; then mv "$name" "$aside"; fi
done
cd /
if [ "$2" ]; then cp "$2" "$folder/config"; exit; fi
for key in core.repositoryformatversion extensions.objectformat remote.origin.url remote.origin.fetch; do
    if value=$(git config --file "$folder/$aside/config" "$key"); then
        git config --file "$folder/config" -- "$key" "$value"
    fi
done
"""

# $1 is the base, $2 the branch, and the rest runs git. What it has merged in from other branches is not its own change.
_LIST_CHANGES = r"""
base=$1 branch=$2; shift 2
start=$("$@" merge-base HEAD "$base" $("$@" rev-parse --exclude="*/$branch" --remotes)) || exit
"$@" diff-index --numstat -z --no-renames --no-ext-diff --no-textconv --ignore-submodules=dirty "$start" -- |
    head -c 500000
printf '\0\0'
"$@" ls-files --others --exclude-standard -z | head -c 500000
"""


class ChangedFile(NamedTuple):
    """A file that differs from where the work began. One that is binary or not yet in git has no counts of lines."""

    path: str
    added: int | None = None
    deleted: int | None = None
    is_untracked: bool = False


def list_needs(worktree: str) -> Needs:
    """Return what git needs inside, besides the repository itself."""
    return Needs(readable=(layout.lent_folder(worktree),))


class Inside:
    def __init__(self, host: Host, confiner: Confiner, worktree: str, record: Record) -> None:
        self._host = host
        self._worktree = worktree
        self._record = record
        self._confinement = confiner.enclose(worktree, record.as_pool(worktree), list_needs(worktree))

    def try_run(self, argv: Sequence[str], *, cwd: str | None = None, timeout: float = SLOW_SECONDS) -> Ran:
        """Run a command inside. It changes to `cwd` only there, as that may be a link of the agent's."""
        if cwd:
            argv = ["sh", "-c", 'cd -- "$1" || exit 127; shift; exec "$@"', "sh", cwd, *argv]
        return self._host.run(self._confinement.wrap(argv), cwd=self._worktree, timeout=timeout)

    def run(self, argv: Sequence[str]) -> str:
        """Run a command inside and return what it printed. A failure is a Refusal."""
        return require_success(self._host, self.try_run(argv), f"A command failed in {self._worktree}")

    def write_file(self, name: str, content: bytes) -> None:
        """Write a file at a path relative to the repository. A link that an agent left there leads nowhere outside."""
        script = 'mkdir -p -- "$(dirname -- "$1")" && rm -f -- "$1" && base64 -d >"$1"'
        argv = self._confinement.wrap(["sh", "-c", script, "sh", name])
        text = base64.encodebytes(content)  # only text crosses ssh
        ran = self._host.run(argv, stdin=text, cwd=self._worktree, timeout=SLOW_SECONDS)
        require_success(self._host, ran, f"{name} could not be written in {self._worktree}")

    def git(self, folder: str, subcommand: Subcommand, arguments: Sequence[str]) -> str:
        """Run git inside, in the repository or a submodule, and return what it printed. A failure is a Refusal."""
        ran = self.try_git(folder, subcommand, arguments)
        return require_success(self._host, ran, f"`git {subcommand}` failed in {folder}")

    def try_git(
        self, folder: str, subcommand: Subcommand, arguments: Sequence[str], timeout: float = SLOW_SECONDS
    ) -> Ran:
        """Run git inside, with the repository's own filters, and with no hooks."""
        return self.try_run([*self._git_in(folder), subcommand, *arguments], timeout=timeout)

    def _git_in(self, folder: str) -> list[str]:
        # Without the ceiling, git would take a repository further up for this one if `.git` had been deleted.
        return ["env", "LC_ALL=C", f"GIT_CEILING_DIRECTORIES={posixpath.dirname(self._worktree)}", *_GIT, "-C", folder]

    def list_changed_files(self) -> list[ChangedFile]:
        """List the files that the work has changed, committed or not. It takes no lock, so the agent can work on."""
        script = ["sh", "-c", _LIST_CHANGES, "sh", self._record.base, self._record.branch or "HEAD"]
        ran = self.try_run([*script, *self._git_in(self._worktree)], timeout=_LOOK_SECONDS)
        require_success(self._host, ran, f"git could not compare the files in {self._worktree}")
        tracked, _, untracked = ran.out.decode(errors="replace").rpartition("\0\0")
        rows = re.findall(r"(\d+|-)\t(\d+|-)\t([^\0]+)\0", tracked)
        changed = [
            ChangedFile(path) if added == "-" else ChangedFile(path, int(added), int(deleted))
            for added, deleted, path in rows
        ]
        return changed + [ChangedFile(path, is_untracked=True) for path in untracked.split("\0")[:-1]]

    def render_upload_pack(self) -> str:
        """Return the shell command through which another repository fetches from this one."""
        # git adds the repository's path as an argument, which the outer shell drops.
        serve = shlex.join(self._confinement.wrap(["git", "upload-pack", f"{self._worktree}/.git"]))
        return shlex.join(["sh", "-c", f"cd {shlex.quote(self._worktree)} && exec {serve}", "sh"])

    def check_out_files(self) -> None:
        """Give the repository the files that the owner would see, through the owner's filters."""
        steps = [_APPLY_FILTERS if self._record.is_converted else _CHECK_OUT]
        if self._record.has_submodules:
            steps.append(_CHECK_OUT_SUBMODULES)
        ran = self.try_run(["sh", "-ec", "\n".join(steps)])
        try:
            require_success(self._host, ran, f"The files of {self._worktree} could not be checked out")
        except Refusal as refusal:
            next_step = "If a filter needs a key or a program in your home folder, name it in the pool's `readable`."
            raise Refusal(Kind.COMMAND_FAILED, refusal.reason.message, next_step) from None

    def prepare(self, command: Sequence[str]) -> None:
        """Run the pool's `prepare` command."""
        ran = self.try_run(expand_home(self._host, command), timeout=PREPARE_SECONDS)
        if not ran.code:
            return
        message = f"The pool's `prepare` failed in a new worktree: {last_line(ran)}"
        next_step = f"Mend `{shlex.join(command)}`, and try it with `coordinator doctor`."
        if self._record.confine:
            next_step += " It runs confined, so name what it needs of your home folder in `readable` or `writable`."
        raise Refusal(Kind.COMMAND_FAILED, message, next_step)

    def disarm(self, folder: str) -> None:
        """Set aside the hooks and git settings of the repository or a submodule, so that git is safe to run there."""
        first_settings = layout.first_settings_file(self._worktree) if folder == self._worktree else ""
        self.run(["sh", "-c", _DISARM, "sh", folder, first_settings])
