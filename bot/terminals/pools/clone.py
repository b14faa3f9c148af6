"""The owner's clone, or one of its submodules. No confined agent can write there, so its settings are trusted.

Coordinator fetches into `refs/coordinator/`, so the owner's view of the remote, on which `--force-with-lease` relies,
stays as the owner left it.
"""

import os
import posixpath
from functools import cached_property
from typing import NamedTuple

from bot.terminals.pools import git_settings
from bot.terminals.pools.commands import SLOW_SECONDS, require_success
from bot.terminals.protocol import Host, Ran

_ENVIRONMENT = ("env", "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_LITERAL_PATHSPECS=0")
_QUIET_GIT = ("git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "fetch.pruneTags=false")
_FETCH = ("fetch", "--quiet", "--refmap=", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc")


class Storage(NamedTuple):
    git_folder: str  # the one that all of the clone's linked worktrees share
    object_format: str
    is_bare: bool


class RemoteView(NamedTuple):
    """A remote's branches and the clone's tags, each with the object that it names."""

    branches: dict[str, str]
    tags: dict[str, str]
    default_branch: str | None


class Clone:
    def __init__(self, host: Host, path: str, remote: str = "origin") -> None:
        self.host = host
        self.path = path
        self.remote = remote

    @cached_property
    def storage(self) -> Storage:
        """Say where and how the clone keeps its objects."""
        answer = self.git("rev-parse", "--show-object-format", "--is-bare-repository", "--git-common-dir")
        object_format, is_bare, folder = answer.split("\n", 2)
        return Storage(posixpath.normpath(posixpath.join(self.path, folder)), object_format, is_bare == "true")

    @cached_property
    def settings(self) -> list[git_settings.Setting]:
        """List the settings that are in effect in the clone, with the user's and the system's."""
        return git_settings.parse_settings(self.git("config", "--list", "-z"))

    @property
    def url(self) -> str:
        """Return the remote's address as it is written, without a login."""
        urls = (value for key, value in self.settings if key == f"remote.{self.remote}.url")
        return git_settings.remove_login(next(urls, ""))

    @property
    def is_partial(self) -> bool:
        """Return whether the clone fetches objects only when it needs them."""
        return self.setting(f"remote.{self.remote}.promisor") == "true"

    def list_login_settings(self) -> list[git_settings.Setting]:
        """Return the settings with which a repository whose `origin` is `url` reaches the remote as the clone does."""
        settings = git_settings.select_for_login(self.settings, self.remote)
        if self.setting(f"remote.{self.remote}.url") != self.url:
            with_login = self.git("ls-remote", "--get-url", "--", self.remote)
            settings.append((f"url.{with_login}.insteadOf", self.url))
        return settings

    def setting(self, key: str) -> str:
        """Return the value that a setting has in the clone, or an empty text."""
        return dict(self.settings).get(key, "")

    def fetch_branches(self, *commits: str) -> RemoteView:
        """Fetch all of the remote's branches, and these commits too, and return what the remote has now."""
        prefix = f"refs/coordinator/remotes/{self.remote}"
        self.git(*_FETCH, "--prune", "--", self.remote, f"+refs/heads/*:{prefix}/*", f"+HEAD:{prefix}/HEAD", *commits)
        return self.view_remote(prefix)

    def view_remote(self, prefix: str) -> RemoteView:
        """Return the remote as the references under a prefix show it."""
        owners_head = f"refs/remotes/{self.remote}/HEAD"
        listing = self.git(
            "for-each-ref", "--format=%(refname) %(objectname) %(symref)", f"{prefix}/", "refs/tags/", owners_head
        )
        branches, tags = {}, {}
        likely_defaults = ["main", "master"]
        for line in filter(None, listing.split("\n")):
            ref, target, linked_to = line.split(" ")
            if ref == owners_head:
                likely_defaults.insert(0, linked_to.removeprefix(f"refs/remotes/{self.remote}/"))
            if ref.startswith(f"{prefix}/"):
                branches[ref.removeprefix(f"{prefix}/")] = target
            elif ref.startswith("refs/tags/"):
                tags[ref.removeprefix("refs/tags/")] = target
        # A fetch tells where the remote's HEAD is, but not which branch it names.
        at_head = [name for name, commit in branches.items() if name != "HEAD" and commit == branches.get("HEAD")]
        default_branch = next((name for name in [*likely_defaults, *at_head] if name in at_head), None)
        return RemoteView(branches, tags, default_branch)

    def fetch_commit(self, commit: str) -> bool:
        """Fetch one commit unless the clone has it, and return whether the clone has it now."""
        if self.resolve(f"{commit}^{{commit}}"):
            return True
        return self.try_git(*_FETCH, "--no-tags", "--", self.remote, commit).code == 0

    def fetch_contents(self, commit: str) -> None:
        """Fetch what a checkout of the commit needs and a fetch leaves out: LFS files, and a partial clone's blobs."""
        if self.is_partial:
            empty_tree = self.git("hash-object", "-t", "tree", "/dev/null")
            self.git("diff", "--shortstat", "--no-ext-diff", "--no-textconv", empty_tree, commit)  # one batch of blobs
        smudge = self.setting("filter.lfs.smudge")
        if smudge and "--skip" not in smudge and self._uses_lfs(commit):
            self.git("lfs", "fetch", self.remote, commit)

    def fetch_untrusted(self, repository: str, upload_pack: str, refspec: str) -> None:
        """Fetch from a repository as from a stranger's: through `upload_pack` alone, and checking every object."""
        careful = ("-c", "fetch.fsckObjects=true", "-c", "protocol.file.allow=always")
        ran = self.try_git(*careful, *_FETCH, "--no-tags", f"--upload-pack={upload_pack}", "--", repository, refspec)
        require_success(self.host, ran, f"`git fetch` from {repository} failed")

    def resolve(self, name: str) -> str | None:
        """Return the object that a name stands for, or None if there is none."""
        ran = self.try_git("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        return None if ran.code else os.fsdecode(ran.out).strip()

    def contains(self, descendant: str, commit: str) -> bool:
        """Return whether a commit is in the history of another, or is that one."""
        return self.try_git("merge-base", "--is-ancestor", commit, descendant).code == 0

    def git(self, subcommand: str, *arguments: str) -> str:
        """Run git in the clone and return what it printed. A failure is a Refusal."""
        ran = self.try_git(subcommand, *arguments)
        return require_success(self.host, ran, f"`git {subcommand}` failed in {self.path}")

    def try_git(self, *arguments: str, stdin: str = "") -> Ran:
        """Run git in the clone, with no hooks and no prompts."""
        argv = [*_ENVIRONMENT, *_QUIET_GIT, "-C", self.path, *arguments]
        return self.host.run(argv, stdin=os.fsencode(stdin), cwd="/", timeout=SLOW_SECONDS)

    def _uses_lfs(self, commit: str) -> bool:
        return self.try_git("grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes").code == 0
