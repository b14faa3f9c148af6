"""A pool's worktrees, with real git."""

from pathlib import Path

import pytest

from bot.domain.errors import Refusal
from bot.domain.policy.model import Pool
from bot.terminals.hosts.local import LocalHost
from bot.terminals.pools.worktrees import Worktrees
from tests.support.clones import clone, commit, git

REPO, BRANCH = "octo-owner/app", "handoff/1-add-a-flag"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return clone(tmp_path / "the app")


def worktrees():
    return Worktrees("local", LocalHost("desk"))


def make(checkout, branch=BRANCH, *, ours=False, at=None, **table):
    pool = Pool(start=["toy"], checkouts=[str(checkout)], **table)
    return Path(worktrees().make(pool, REPO, branch, ours=ours, commit=at))


def refusal_of(*arguments, **options):
    with pytest.raises(Refusal) as raised:
        make(*arguments, **options)
    return raised.value.kind, str(raised.value)


def pushed_from_elsewhere(checkout, branch):
    other = checkout.with_name(f"other {branch.replace('/', ' ')}")
    git(checkout, "clone", "-q", f"{checkout}.git", str(other))
    head = commit(other, "new.txt")
    git(other, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
    return head


def test_it_starts_from_the_freshly_fetched_default_branch_and_leaves_the_clone_alone(checkout):
    head, before = pushed_from_elsewhere(checkout, "main"), git(checkout, "rev-parse", "HEAD")
    path = make("~/the app", prepare=["sh", "-c", "echo once >>../prepared"])
    assert (git(path, "rev-parse", "HEAD"), git(path, "branch", "--show-current")) == (head, BRANCH)
    assert (git(path, "status", "--porcelain"), git(checkout, "rev-parse", "HEAD")) == ("", before)
    commit(path, "work.txt")
    (path / "draft.txt").touch()
    assert make(checkout, prepare=["false"]) == path
    assert (worktrees().progress(str(path)), (path.parent / "prepared").read_text()) == ((1, True), "once\n")


def test_a_branch_of_that_name_is_used_only_if_it_is_an_earlier_attempts(checkout):
    head = pushed_from_elsewhere(checkout, BRANCH)
    assert refusal_of(checkout)[0] == "invalid_state"
    assert git(make(checkout, ours=True), "rev-parse", "HEAD") == head


def test_a_review_is_detached_at_its_commit_and_is_removed(checkout):
    head = pushed_from_elsewhere(checkout, "feature")
    path = make(checkout, "review/1-3f9a", at=head)
    assert (git(path, "rev-parse", "HEAD"), git(path, "branch", "--show-current")) == (head, "")
    assert worktrees().remove(str(path)) is None and not path.exists()


def test_each_fault_is_named_and_only_those_of_the_branch_fail_the_one_handoff(checkout, tmp_path):
    assert refusal_of(tmp_path / "absent")[0] == refusal_of(tmp_path)[0] == "command_failed"
    assert (
        "no such target"
        in refusal_of(checkout, "handoff/2", prepare=["sh", "-c", "echo no such target >&2; exit 2"])[1]
    )
    assert refusal_of(checkout, "a-forks-branch", ours=True)[0] == "invalid_state"
    git(checkout, "switch", "-qc", BRANCH)
    assert refusal_of(checkout, ours=True) == (
        "invalid_state",
        f"The branch `{BRANCH}` is checked out in another worktree.",
    )
    (mine := Path(f"{checkout}.worktrees/3")).mkdir()
    (mine / "notes.txt").touch()
    assert refusal_of(checkout, "handoff/3")[0] == "invalid_state"
    assert worktrees().remove(str(mine)) == worktrees().remove(str(checkout)) == "Coordinator did not make it"


def test_what_a_crash_left_half_made_is_finished(checkout):
    git(checkout, "worktree", "add", "-q", "--no-checkout", "-b", BRANCH, f"{checkout}.worktrees/1-add-a-flag")
    assert (make(checkout) / "README.md").exists()


def with_submodule(path):
    git(path, "submodule", "add", "-q", f"{clone(path.parent.parent / 'lib')}.git", "lib")
    git(path, "commit", "-qm", "Add lib")
    git(path, "push", "-q", "origin", BRANCH)
    return path / "lib"


def unpushed_in_submodule(path):
    lib = with_submodule(path)
    git(lib, "switch", "-qc", "side")
    commit(lib, "work.txt")
    git(lib, "switch", "-q", "main")


LEFT_THERE = {
    "nothing": (lambda path: None, None),
    "pushed work": (lambda path: (commit(path, "a"), git(path, "push", "-q", "origin", BRANCH)), None),
    "a clean submodule": (with_submodule, None),
    "an untracked file": (lambda path: (path / "a").touch(), "uncommitted"),
    "a commit": (lambda path: commit(path, "a"), "not pushed"),
    "a change in a submodule": (lambda path: (with_submodule(path) / "a").touch(), "uncommitted"),
    "a submodule's commit": (unpushed_in_submodule, "not pushed"),
}


@pytest.mark.parametrize("what", LEFT_THERE)
def test_it_is_removed_only_if_no_work_would_be_lost(checkout, what):
    leave, why = LEFT_THERE[what]
    leave(path := make(checkout))
    kept = worktrees().remove(str(path))
    assert (why in kept if why else kept is None) and path.exists() == bool(why)
    assert (str(path) in git(checkout, "worktree", "list")) == bool(why) and git(checkout, "branch", "--list", BRANCH)


def test_nothing_that_an_agent_puts_in_the_clone_is_run(checkout, tmp_path):
    (program := tmp_path / "program").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    program.chmod(0o755)
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        (checkout / ".git/hooks" / hook).symlink_to(program)
    (checkout / ".git/info/attributes").write_text("* filter=x\n")
    for key in (
        "core.fsmonitor",
        "filter.x.smudge",
        "filter.x.clean",
        "remote.origin.uploadpack",
        "core.alternateRefsCommand",
    ):
        git(checkout, "config", key, str(program))
    assert worktrees().remove(str(make(checkout))) is None
    assert not (tmp_path / "ran").exists()
