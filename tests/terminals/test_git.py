"""Nothing in a checkout makes git run a program, and git still reads the checkout rightly."""

import os
import subprocess

import pytest

from bot.flows.documents.handover_notes import check_note, new_note
from bot.terminals.hosts.local import LocalHost
from bot.terminals.workspace import Workspace

WORKSPACE = Workspace("local", LocalHost("desk"))


def git(folder, *words):
    argv = ["git", "-c", "user.name=octo", "-c", "user.email=octo@example.com", "-C", folder, *words]
    env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "GIT_ALLOW_PROTOCOL": "file:ext"}
    return subprocess.run(argv, env=env, check=False, capture_output=True, text=True).stdout.strip()


def make(folder, *options):
    folder.mkdir()
    (folder / "a.txt").write_text("one\n")
    for words in (["init", "-b", "main", *options], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *words)
    return folder


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return make(tmp_path / "the app")


def configure(repo, *words):
    """Every file is given the filter, and must be read again."""
    git(repo, "config", *words)
    (repo / git(repo, "rev-parse", "--git-path", "info/attributes")).write_text("* filter=x=y\n")
    os.utime(repo / "a.txt", (1, 1))


def included(repo, program):
    git(repo, "config", "--file", ".git/more", "filter.x=y.clean", program)
    configure(repo, "include.path", "more")


def per_worktree(repo, program):
    git(repo, "config", "extensions.worktreeConfig", "true")
    configure(repo, "--worktree", "filter.x=y.clean", program)


def hook(repo, program):
    (repo / ".git/hooks/post-index-change").symlink_to(program)
    os.utime(repo / "a.txt", (1, 1))


def submodule(repo, program):
    make(repo / "sub")
    (repo / ".gitmodules").write_text('[submodule "sub"]\npath = sub\nurl = ./sub\nignore = none\n')
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Add it")
    configure(repo / "sub", "filter.x=y.clean", program)


def missing_object(repo, program):
    for setting in ("remote.origin.promisor", "true"), ("remote.origin.url", f"ext::{program}"):
        git(repo, "config", *setting)
    git(repo, "config", "protocol.ext.allow", "always")
    tree = git(repo, "rev-parse", "HEAD^{tree}")
    (repo / ".git/objects" / tree[:2] / tree[2:]).unlink()


TRAPS = {
    "fsmonitor": lambda repo, program: configure(repo, "core.fsmonitor", program),
    "clean filter": lambda repo, program: configure(repo, "filter.x=y.clean", program),
    "process filter": lambda repo, program: configure(repo, "filter.x=y.process", program),
    "the user's filter": lambda repo, program: configure(repo, "--global", "filter.x=y.clean", program),
    "included file": included,
    "worktree settings": per_worktree,
    "hook": hook,
    "submodule": submodule,
    "lazy fetch": missing_object,
}


@pytest.fixture
def program(tmp_path):
    (path := tmp_path / "program").write_text(f"#!/bin/sh\n: >{tmp_path}/program.ran\nexit 1\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS)
def test_no_program_that_a_checkout_names_is_run(repo, program, trap):
    trap(repo, str(program))
    ran = program.with_suffix(".ran")
    note = "## Current state\nBranch: `main`\nCommit: `1234567`\nWorking tree: clean\nPath: `b.txt`"
    results = [finding.result for finding in check_note(note, "n.md", repo).findings]
    tree = "unchecked" if trap is missing_object else "confirmed"
    assert (results, ran.exists()) == (["confirmed", "contradicted", tree, "contradicted"], False)
    if trap is not missing_object:
        assert (WORKSPACE.is_dirty(str(repo)), ran.exists()) == (False, False)
    git(repo, "status")
    assert ran.exists(), "plain git does not run it either"


def test_a_value_with_a_line_break_brings_in_no_setting(repo, program):
    git(repo, "config", "core.excludesFile", f"x\ncore.fsmonitor {program}")
    assert (WORKSPACE.is_dirty(str(repo)), program.with_suffix(".ran").exists()) == (False, False)


def test_the_environment_names_no_program_and_no_other_repository(repo, program, monkeypatch):
    (repo / "git").symlink_to(program)
    monkeypatch.setenv("PATH", ".", prepend=os.pathsep)
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'core.fsmonitor={program}'")
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(repo / "none"))
    assert "Uncommitted: `git`" in new_note(repo, now=0)
    assert not program.with_suffix(".ran").exists()


def linked_worktree(repo):
    git(repo, "worktree", "add", "../linked")
    git(repo, "pack-refs", "--all")
    return repo.with_name("linked")


def ignoring(repo):
    (repo.parent / "my ignores").write_text("*.log\n")
    git(repo, "config", "--global", "core.excludesFile", "~/my ignores")
    git(repo, "config", "core.fileMode", "false")
    (repo / ".git/info/exclude").write_text("*.tmp\n")
    (repo / "a.txt").chmod(0o755)
    for name in ("x.log", "x.tmp"):
        (repo / name).touch()
    return repo


def split_index(repo):
    git(repo, "update-index", "--split-index")
    return repo


def shallow(repo):
    git(repo, "commit", "--allow-empty", "-m", "Second")
    git(repo.parent, "clone", "--depth=1", repo.as_uri(), "shallow")
    return repo.with_name("shallow")


def sha256(repo):
    return make(repo.with_name("new"), "--object-format=sha256")


@pytest.mark.parametrize("layout", [linked_worktree, ignoring, split_index, shallow, sha256])
def test_a_checkout_of_any_layout_is_read_as_git_reads_it(repo, layout):
    folder = layout(repo)
    head = git(folder, "rev-parse", "HEAD")
    assert (WORKSPACE.is_dirty(str(folder)), WORKSPACE.has_commit(str(folder), head)) == (False, True)
    (folder / "a.txt").write_text("two\n")
    (inside := folder / "inside").mkdir()
    note = new_note(inside, now=0)
    assert all(words in note for words in (git(folder, "branch", "--show-current"), head[:12], "Uncommitted: `a.txt`"))


def test_a_commit_was_made_here_unless_it_was_only_fetched(repo):
    git(repo.parent, "clone", repo, "clone")
    clone, made = repo.with_name("clone"), {}
    for name, how in {"fast-forward": "--ff-only", "rebase": "--rebase", "merge": "--no-rebase"}.items():
        for folder in (repo, clone)[: 1 if how == "--ff-only" else 2]:
            (folder / f"{folder.name} {name}").touch()
            git(folder, "add", ".")
            git(folder, "commit", "-m", name)
            made[git(folder, "rev-parse", "HEAD")] = folder is clone
        git(clone, "pull", how)
        made[git(clone, "rev-parse", "HEAD")] = how != "--ff-only"
    assert {sha: WORKSPACE.made_commit(str(clone), sha) for sha in made} == made
    assert not WORKSPACE.made_commit(str(repo.parent), next(iter(made)))


def test_a_bare_repository_has_commits_and_no_changes(repo):
    git(repo.parent, "clone", "--bare", repo, "bare")
    bare = str(repo.with_name("bare"))
    assert (WORKSPACE.has_commit(bare, git(repo, "rev-parse", "HEAD")), WORKSPACE.is_dirty(bare)) == (True, False)
