"""The life of a handoff's repository: where it starts, what is saved of it, and when it is removed."""

import shutil
from pathlib import Path

import pytest

from bot.terminals.pools import layout
from tests.support.clones import clone, commit, git
from tests.support.handoff_repositories import BRANCH

pytestmark = pytest.mark.long


def owners_refs(desk):
    return git(desk.checkout, "for-each-ref", "refs/heads", "refs/remotes")


def test_it_starts_from_the_freshly_fetched_default_branch_and_leaves_the_clone_alone(desk):
    head, before = desk.push_from_elsewhere("main"), owners_refs(desk)
    git(desk.remote, "tag", "v1", "main")
    path = desk.make(checkouts=["~/the app"], prepare=["sh", "-c", "echo once >>.git/prepared"])
    assert git(path, "rev-parse", "HEAD", "main", "origin/main", "origin/HEAD", "v1").split() == [head] * 5
    assert (git(path, "branch", "--show-current"), git(path, "status", "--porcelain")) == (BRANCH, "")
    assert owners_refs(desk) == before
    commit(path, "work.txt")
    (path / "draft.txt").touch()
    assert desk.make(prepare=["false"]) == path
    assert (desk.worktrees.progress(str(path)), (path / ".git/prepared").read_text()) == ((1, True), "once\n")


def test_a_branch_of_that_name_is_used_only_if_it_is_an_earlier_attempts(desk):
    head = desk.push_from_elsewhere(BRANCH)
    assert desk.refusal_of()[0] == "invalid_state"
    assert git(desk.make(ours=True), "rev-parse", "HEAD") == head


def test_a_review_is_detached_at_its_commit_and_is_removed(desk):
    head = desk.push_from_elsewhere("feature")
    git(desk.remote, "update-ref", "refs/pull/1/head", head)
    git(desk.remote, "branch", "-D", "feature")
    path = desk.make("review/1-3f9a", at=head)
    assert (git(path, "rev-parse", "HEAD"), git(path, "branch", "--show-current")) == (head, "")
    assert desk.remove(path) is None
    assert not path.exists()


def test_each_fault_is_named_and_only_those_of_the_branch_fail_the_one_handoff(desk):
    for checkout in (desk.home / "absent", desk.home):
        assert desk.refusal_of(checkouts=[str(checkout)])[0] == "command_failed"
    assert "no such target" in desk.refusal_of("handoff/2", prepare=["sh", "-c", "echo no such target >&2; exit 2"])[1]
    assert desk.refusal_of("a-forks-branch", ours=True)[0] == "invalid_state"
    (mine := Path(f"{desk.checkout}.worktrees/3")).mkdir()
    (mine / "notes.txt").touch()
    assert desk.refusal_of("handoff/3") == (
        "invalid_state",
        f"The folder {mine} exists, and Coordinator did not make it.",
    )
    assert desk.remove(mine) == desk.remove(desk.checkout) == "Coordinator did not make it"


def branch_replaced_by_a_folder(desk):
    desk.push_from_elsewhere("docs")
    git(desk.checkout, "fetch", "-q")
    desk.make("handoff/2")
    git(desk.remote, "branch", "-m", "docs", "docs/intro")


def cloned_with(*options):
    def clone_again(desk):
        desk.publish({"README.md": "two\n"})
        git(desk.remote, "config", "uploadpack.allowFilter", "true")
        url, rule = git(desk.checkout, "config", "remote.origin.url"), f"url.{desk.remote.as_uri()}.insteadOf"
        desk.checkout = desk.home / "again"
        words = [word.format(first=desk.home / "the app") for word in options]
        git(desk.home, "clone", "-q", "-c", f"{rule}={url}", *words, url, "again")

    return clone_again


def linked_worktree(desk):
    git(desk.checkout, "worktree", "add", "-q", "../linked")
    desk.checkout = desk.home / "linked"


CLONES = {
    "a branch replaced by a folder of branches": branch_replaced_by_a_folder,
    "a branch named handoff": lambda desk: git(desk.checkout, "branch", "handoff"),
    "the branch checked out": lambda desk: git(desk.checkout, "switch", "-qc", BRANCH),
    "bare": cloned_with("--bare"),
    "shallow": cloned_with("--depth=1"),
    "partial": cloned_with("--filter=blob:none"),
    "borrowing, with another name for its remote": cloned_with("--reference={first}", "--origin=upstream"),
    "a linked worktree": linked_worktree,
}


@pytest.mark.parametrize("shape", CLONES)
def test_an_agent_can_work_beside_a_clone_of_any_shape_and_the_owner_gets_its_commit(desk, shape):
    CLONES[shape](desk)
    desk.push_from_elsewhere("main")
    git(desk.checkout, "config", "user.name", "Octo Owner")
    git(desk.checkout, "config", "user.email", "octo@example.com")
    path = desk.make()
    ran = desk.as_agent(path, "git log >/dev/null; echo more >>README.md; git commit -qam Work; git status --short")
    assert (ran.code, ran.out, ran.err) == (0, b"", "")
    desk.worktrees.save_branch(str(path))
    assert git(desk.checkout, "log", "-1", "--format=%an: %s", "coordinator/work/1-add-a-flag") == "Octo Owner: Work"


def test_the_owners_garbage_collection_takes_nothing_from_it(desk):
    desk.push_from_elsewhere("feature")
    path = desk.make("feature", ours=True)
    head = git(path, "rev-parse", "HEAD")
    git(desk.remote, "branch", "-D", "feature")
    desk.make()  # its fetch prunes the branch
    git(desk.checkout, "gc", "-q", "--prune=now")
    assert head not in git(desk.checkout, "cat-file", "--batch-all-objects", "--batch-check")
    assert desk.as_agent(path, "git fsck --full --no-dangling").code == 0


def test_the_objects_are_borrowed_and_not_copied(desk):
    git(desk.checkout, "gc", "-q")
    path = desk.make()
    [pack], [lent] = desk.checkout.rglob("*.pack"), Path(layout.lent_folder(str(path))).rglob("*.pack")
    assert lent.samefile(pack)
    assert git(path, "count-objects").startswith("0 objects")


def test_the_owners_branch_follows_the_work_until_the_owner_moves_it(desk):
    path = desk.make()
    for words in (["commit", "--allow-empty", "-m", "One"], ["commit", "--allow-empty", "--amend", "-m", "Two"]):
        git(path, *words)
        desk.worktrees.save_branch(str(path))
        assert git(desk.checkout, "rev-parse", BRANCH) == git(path, "rev-parse", "HEAD")
    git(desk.checkout, "switch", "-q", BRANCH)
    owners = commit(desk.checkout, "mine.txt")
    git(desk.checkout, "switch", "-q", "main")
    agents = commit(path, "more.txt")
    desk.worktrees.save_branch(str(path))
    assert git(desk.checkout, "rev-parse", BRANCH, "coordinator/work/1-add-a-flag").split() == [owners, agents]


def test_work_on_a_pull_requests_branch_moves_no_branch_of_the_owners(desk):
    git(desk.checkout, "branch", "feature")
    git(desk.checkout, "push", "-q", "origin", "feature")
    before, path = owners_refs(desk), desk.make("feature", ours=True)
    commit(path, "work.txt")
    assert "not pushed" in desk.remove(path)
    assert owners_refs(desk) == before


def test_a_retry_continues_the_unpushed_branch_even_if_the_owner_has_deleted_the_folder(desk):
    path = desk.make()
    head = commit(path, "work.txt")
    desk.worktrees.save_branch(str(path))
    shutil.rmtree(path)
    assert desk.refusal_of()[0] == "invalid_state"
    assert git(desk.make(ours=True, existing=path), "rev-parse", "HEAD") == head


def test_work_carries_on_where_it_is_after_the_pools_checkouts_have_changed(desk):
    path = desk.make()
    head = commit(path, "work.txt")
    for checkout in (clone(desk.home / "other"), desk.home / "absent"):
        assert desk.make(ours=True, existing=path, checkouts=[str(checkout)]) == path
    assert git(path, "rev-parse", "HEAD") == head


def test_what_a_crash_left_half_made_is_finished(desk, monkeypatch):
    run, commands = desk.host.run, []

    def run_until(last):
        def run_or_crash(*arguments, **options):
            commands.append(arguments)
            if len(commands) == last:
                raise SystemExit
            return run(*arguments, **options)

        return run_or_crash

    monkeypatch.setattr(desk.host, "run", run_until(None))
    desk.make("handoff/0")
    for last in range(len(commands) - 4, len(commands) + 1):  # the steps that write
        commands.clear()
        monkeypatch.setattr(desk.host, "run", run_until(last))
        with pytest.raises(SystemExit):
            desk.make(f"handoff/{last}")
        path = desk.make(f"handoff/{last}")
        assert (git(path, "status", "--porcelain"), (path / "README.md").exists()) == ("", True)


def with_submodule(desk, path):
    git(path, "submodule", "add", "-q", f"{clone(desk.home / 'lib')}.git", "lib")
    git(path, "commit", "-qm", "Add lib")
    desk.push(path)
    return path / "lib"


def commit_on_the_side(folder):
    git(folder, "switch", "-qc", "side")
    commit(folder, "work.txt")
    git(folder, "switch", "-q", "-")


def stash(path):
    (path / "README.md").write_text("changed\n")
    git(path, "stash", "-q")


LEFT_THERE = {
    "pushed work": (lambda desk, path: (commit(path, "a"), desk.push(path)), None),
    "a clean submodule": (with_submodule, None),
    "an untracked file": (lambda desk, path: (path / "a").touch(), "uncommitted"),
    "a commit": (lambda desk, path: commit(path, "a"), "not pushed"),
    "another branch": (lambda desk, path: commit_on_the_side(path), "not pushed"),
    "a stash": (lambda desk, path: stash(path), "not pushed"),
    "a change in a submodule": (lambda desk, path: (with_submodule(desk, path) / "a").touch(), "uncommitted"),
    "a submodule's commit": (lambda desk, path: commit_on_the_side(with_submodule(desk, path)), "not pushed"),
    "no git folder": (lambda desk, path: shutil.rmtree(path / ".git"), "could not check"),
}


@pytest.mark.parametrize("what", LEFT_THERE)
def test_it_is_removed_only_if_no_work_would_be_lost(desk, what):
    leave, why = LEFT_THERE[what]
    leave(desk, path := desk.make(confine=False))  # which costs half, and asks git the same
    kept = desk.remove(path)
    assert why in kept if why else kept is None
    assert path.exists() == Path(layout.private_folder(str(path))).exists() == bool(why)
    assert git(desk.checkout, "branch", "--list", BRANCH) or what == "no git folder"


@pytest.mark.parametrize("is_added_to", [False, True])
def test_it_is_removed_after_a_squash_merge_has_deleted_its_branch(desk, is_added_to):
    path = desk.make()
    head = commit(path, "work.txt")
    desk.push(path)
    head = desk.push_from_elsewhere(BRANCH, start=BRANCH) if is_added_to else head
    git(desk.remote, "branch", "-m", BRANCH, "merged")
    git(desk.checkout, "remote", "prune", "origin")
    git(path, "branch", "-qrd", f"origin/{BRANCH}")
    assert "not pushed" in desk.remove(path)
    assert desk.remove(path, published=[head]) is None
    assert git(desk.checkout, "show", f"{BRANCH}:work.txt") == "text"


def test_nothing_stays_behind_of_a_kept_repository_that_the_owner_has_deleted(desk):
    shutil.rmtree(desk.make("handoff/2"))
    staying = desk.make("handoff/3")
    desk.remove(desk.make())
    assert [each.name for each in (staying.parent / ".coordinator").iterdir()] == ["3"]
