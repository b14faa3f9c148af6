"""An owner's clone, for tests of the repositories that handoffs get beside it. git and the confinement are real."""

import sys
from pathlib import Path

import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import Pool
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.hosts.local import LocalHost
from bot.terminals.hosts.ssh import SshHost
from bot.terminals.pools.worktrees import Worktrees
from bot.terminals.workspace import Workspace
from tests.support import extras
from tests.support.clones import clone, commit, git

REPO, BRANCH = "octo-owner/app", "handoff/1-add-a-flag"


class Desk:
    """The owner's home folder, with the clone `checkout` and the bare repository `remote` that stands for GitHub's."""

    def __init__(self, home, host, state):
        if sys.platform == "linux":
            extras.program("bwrap")
        self.home, self.host = home, host
        self.checkout = clone(home / "the app")
        self.remote = Path(f"{self.checkout}.git")
        self.confiner = Confiner(host, state)
        self.workspace = Workspace("desk", host, self.confiner)

    @property
    def worktrees(self):
        """A new one each time, as after a restart of the service."""
        return Worktrees("desk", self.host, self.confiner)

    def make(self, branch=BRANCH, *, ours=False, at=None, existing=None, onto=None, **table):
        pool = Pool(**{"start": ["toy"], "checkouts": [str(self.checkout)], **table})
        existing = existing and str(existing)
        return Path(self.worktrees.make(pool, REPO, branch, ours=ours, commit=at, existing=existing, onto=onto))

    def refusal_of(self, *arguments, **options):
        with pytest.raises(Refusal) as raised:
            self.make(*arguments, **options)
        return raised.value.kind, str(raised.value)

    def remove(self, path, published=()):
        return self.worktrees.remove(str(path), published)

    def as_agent(self, path, script):
        """Run a shell script confined, as the agent would."""
        confinement = self.confiner.enclose(str(path), None, self.worktrees.needs(str(path)))
        return self.host.run(confinement.wrap(["sh", "-ec", script]), cwd=str(path), timeout=60)

    def push(self, path, branch=BRANCH):
        """Push from a handoff's repository, as the guard would let its agent."""
        git(
            path, "-c", f"url.{self.remote}.insteadOf=https://github.invalid/{REPO}.git", "push", "-q", "origin", branch
        )

    def push_from_elsewhere(self, branch, start="main"):
        """Push a new commit as a teammate, and return it."""
        other = self.home / f"teammate {len(list(self.home.glob('teammate *')))}"
        git(self.home, "clone", "-q", "-b", start, str(self.remote), str(other))
        head = commit(other, f"{other.name}.txt")
        git(other, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return head

    def publish(self, files):
        """Commit files in the owner's clone, and push them to the default branch."""
        for name, text in files.items():
            commit(self.checkout, name, text)
        git(self.checkout, "push", "-q", "origin", "main")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Desk(home, LocalHost("desk"), tmp_path / "state")


@pytest.fixture
def far_desk(tmp_path, sshd):
    """The same on another host."""
    host = SshHost("box", "box", tmp_path / "state")
    yield Desk(sshd.home, host, tmp_path / "state")
    host.close()
