"""The linked worktrees that release 0.2.0 made carry on with their work."""

from pathlib import Path

import pytest

from bot.terminals.pools import linked
from tests.support.clones import clone, commit, git, scramble_secrets
from tests.support.handoff_repositories import BRANCH


def make_as_released(desk):
    """These are the commands and files of 0.2.0, which checked the files out with no filters."""
    path = Path(f"{desk.checkout}.worktrees/1-add-a-flag")
    own = desk.checkout / ".git/worktrees/1-add-a-flag"
    refspecs = ["+refs/heads/*:refs/remotes/origin/*", "+HEAD:refs/coordinator/default"]
    git(desk.checkout, "fetch", "--no-recurse-submodules", "--no-tags", "--quiet", "--", str(desk.remote), *refspecs)
    base = git(desk.checkout, "rev-parse", "refs/coordinator/default")
    git(desk.checkout, "branch", "--force", "--no-track", "--", BRANCH, base)
    git(desk.checkout, "worktree", "add", "--no-checkout", "--", str(path), BRANCH)
    (path / ".git").write_text(f"gitdir: {own}\n")
    (own / "coordinator-base").write_text(base)
    git(path, "-c", "filter.vault.smudge=", "reset", "--hard", "--quiet")
    (own / "coordinator-prepared").write_text("")
    return path


def describe(path):
    commands = [["status", "--porcelain"], ["diff"], ["diff", "--cached"], ["log", "--format=%H %s"], ["reflog"]]
    return [git(path, *words) for words in commands]


def leave_work(path):
    commit(path, "unpushed.txt")
    (path / "staged.txt").write_text("staged\n")
    git(path, "add", "staged.txt")
    (path / "staged.txt").write_text("and changed since\n")
    (path / "untracked.txt").touch()


def test_it_becomes_a_repository_of_its_own_with_all_of_its_work(desk):
    path = make_as_released(desk)
    git(path, "submodule", "add", "-q", f"{clone(desk.home / 'lib')}.git", "lib")
    in_submodule = commit(path / "lib", "unpushed.txt")
    leave_work(path)
    (desk.checkout / ".worktreeinclude").write_text(".env\n")
    (desk.checkout / ".git/info/exclude").write_text(".env\n")
    (desk.checkout / ".env").write_text("KEY=1\n")
    before = describe(path)
    assert (desk.worktrees.progress(str(path)), desk.remove(path)) == ((1, True), "it has uncommitted changes")

    assert desk.make(ours=True, existing=path, checkouts=["~/absent"], prepare=["false"]) == path
    assert (describe(path), desk.worktrees.progress(str(path))) == (before, (1, True))
    assert str(path) not in git(desk.checkout, "worktree", "list")
    git(desk.checkout, "gc", "-q", "--prune=now")
    script = "git -c user.name=Test -c user.email=test@example.com commit -qm More; cat .env; git -C lib rev-parse HEAD"
    assert desk.as_agent(path, script).out.decode().split() == ["KEY=1", in_submodule]
    desk.worktrees.save_branch(str(path))
    assert git(desk.checkout, "show", f"{BRANCH}:staged.txt") == "staged"


def test_a_rebase_that_stopped_at_a_conflict_can_be_continued(desk):
    path = make_as_released(desk)
    commit(path, "README.md", "the agent's\n")
    desk.publish({"README.md": "the owner's\n"})
    with pytest.raises(AssertionError, match="could not apply"):
        git(path, "rebase", "origin/main")
    desk.make(ours=True)
    identity = "-c user.name=Test -c user.email=test@example.com -c core.editor=true"
    assert desk.as_agent(path, f"echo both >README.md; git add -u; git {identity} rebase --continue").code == 0
    assert (git(path, "branch", "--show-current"), git(path, "rev-list", "--count", "HEAD")) == (BRANCH, "3")


def test_files_that_were_left_scrambled_get_their_filter_and_edited_ones_stay(desk):
    scramble_secrets(desk.checkout)
    desk.publish({"a.secret": "hello\n", "b.secret": "hello\n"})
    path = make_as_released(desk)
    assert (path / "a.secret").read_text() == "uryyb\n"
    (path / "b.secret").write_text("edited\n")
    desk.make(ours=True)
    assert [(path / name).read_text() for name in ("a.secret", "b.secret")] == ["hello\n", "edited\n"]
    assert git(path, "status", "--porcelain") == "M b.secret"


@pytest.mark.parametrize("step", ['rm -f "$worktree/.git"', 'mv "$git_folder" "$worktree/.git"'])
def test_a_conversion_that_a_crash_interrupted_is_finished(desk, monkeypatch, step):
    leave_work(path := make_as_released(desk))
    before = describe(path)
    with monkeypatch.context() as patches:
        patches.setattr(linked, "_REPLACE_LINK", linked._REPLACE_LINK.replace(step, f"{step}; exit 1"))
        assert desk.refusal_of(ours=True)[0] == "command_failed"
    assert describe(desk.make(ours=True)) == before


def test_one_that_a_crash_left_with_no_files_is_replaced(desk):
    git(
        desk.checkout, "worktree", "add", "-q", "--no-checkout", "-b", BRANCH, f"{desk.checkout}.worktrees/1-add-a-flag"
    )
    assert (desk.make() / "README.md").exists()
    assert "worktrees" not in git(desk.checkout, "worktree", "list").removeprefix(str(desk.checkout))


def test_one_whose_work_was_squashed_and_pruned_is_removed_as_it_is(desk):
    head = commit(path := make_as_released(desk), "work.txt")
    assert desk.remove(path) == "it has commits that are not pushed"
    assert desk.remove(path, published=[head]) is None
    assert (path.exists(), git(desk.checkout, "rev-parse", BRANCH)) == (False, head)
