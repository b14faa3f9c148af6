"""A handoff's repository holds what the owner's own clone does: filters, LFS files, submodules and included files."""

import shutil

import pytest

from bot.terminals.pools import included_files
from bot.terminals.pools.git_settings import parse_settings, render_settings
from bot.terminals.pools.submodules import resolve_url
from tests.support import extras
from tests.support.clones import clone, commit, git, scramble_secrets
from tests.support.handoff_repositories import BRANCH

COMMIT_ALL = "git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm Work"


def test_a_filter_with_a_key_gives_the_agent_plain_files_and_scrambles_what_it_commits(desk):
    scramble_secrets(desk.checkout)
    desk.publish({"old.secret": "hello\n"})
    path = desk.make()
    assert ((path / "old.secret").read_text(), desk.worktrees.progress(str(path))) == ("hello\n", (0, False))
    assert desk.as_agent(path, f"echo world >new.secret; {COMMIT_ALL}").code == 0
    assert git(path, "show", "HEAD:old.secret", "HEAD:new.secret").split() == ["uryyb", "jbeyq"]
    (path / "old.secret").touch()
    assert not desk.workspace.is_dirty(str(path))


def test_a_filter_that_cannot_run_inside_stops_the_start_until_its_key_is_readable(desk):
    (key := desk.home / "key").touch()
    desk.publish({".gitattributes": "*.md filter=vault\n"})
    git(desk.checkout, "config", "filter.vault.smudge", f"cat {key} -")
    assert "could not be checked out" in desk.refusal_of()[1]
    assert (desk.make(readable=["~/key"]) / "README.md").read_text() == "text\n"


def test_lfs_files_are_there_even_if_the_owner_has_not_fetched_them(desk):
    extras.program("git-lfs")
    git(desk.checkout, "lfs", "install", "--local")
    git(desk.checkout, "config", "lfs.url", desk.remote.as_uri())
    desk.publish({".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "weights\n"})
    shutil.rmtree(desk.checkout / ".git/lfs/objects")
    path = desk.make()
    assert (path / "model.bin").read_text() == "weights\n"
    assert "lfs pre-push" in (path / ".git/hooks/pre-push").read_text()
    assert desk.as_agent(path, f"echo more >model.bin; {COMMIT_ALL}").code == 0
    assert git(path, "show", "HEAD:model.bin").startswith("version https://git-lfs")


def add_submodule(parent, library, name):
    git(parent, "submodule", "add", "-q", f"{library}.git", name)
    git(parent, "commit", "-qm", f"Add {name}")
    git(parent, "push", "-q", "origin", "main")


@pytest.mark.parametrize("owner_has_them", [True, False])
def test_submodules_are_checked_out_at_their_recorded_commits_to_any_depth(desk, owner_has_them):
    library = clone(desk.home / "library")
    add_submodule(library, clone(desk.home / "core"), "core")
    add_submodule(desk.checkout, library, "vendor/the lib")
    git(
        desk.checkout,
        "submodule",
        "-q",
        *(["update", "--init", "--recursive"] if owner_has_them else ["deinit", "--all"]),
    )
    commit(library, "later.txt")
    git(library, "push", "-q", "origin", "main")
    path = desk.make()
    assert (path / "vendor/the lib/core/README.md").exists()
    assert not (path / "vendor/the lib/later.txt").exists()
    assert (
        desk.as_agent(path, "git status --short; git submodule -q foreach --recursive git fsck --no-dangling").out
        == b""
    )
    assert desk.remove(path) is None


def test_a_submodule_that_only_an_agents_branch_names_is_not_fetched(desk):
    private = clone(desk.home / "private")
    git(desk.checkout, "switch", "-qc", "side")
    git(desk.checkout, "submodule", "add", "-q", f"{private}.git", "loot")
    git(desk.checkout, "commit", "-qm", "Add it")
    git(desk.checkout, "push", "-q", "origin", f"HEAD:{BRANCH}")
    assert list((desk.make(ours=True) / "loot").iterdir()) == []


@pytest.mark.parametrize(
    ("url", "parents", "whole"),
    [
        ("../lib.git", "https://github.com/octo/app.git", "https://github.com/octo/lib.git"),
        ("../../other/lib", "git@github.com:octo/app.git", "git@github.com:other/lib"),
        ("./lib", "/srv/app", "/srv/app/lib"),
        ("git@github.com:other/lib", "https://github.com/octo/app", "git@github.com:other/lib"),
    ],
)
def test_a_submodules_address_may_be_relative_to_its_parents(url, parents, whole):
    assert resolve_url(url, parents) == whole


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_ignored_files_that_worktreeinclude_names_are_copied_and_cannot_be_committed(desk, start, line_end):
    (desk.checkout / ".gitignore").write_text(".env*\n*.log\nlocal/\n")  # the owner has not pushed it
    patterns = [".env*", "!.env.production", "local/", "untracked.txt", "README.md"]
    (desk.checkout / ".worktreeinclude").write_bytes((start + line_end.join(patterns)).encode())
    wanted = [".env", "api/.env [1] ü", "local/-deep/a.json"]
    for name in [*wanted, ".env.production", "debug.log", "untracked.txt", "README.md"]:
        (desk.checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (desk.checkout / name).write_text("the owner's\n")
    path = desk.make()
    files = (each for each in path.rglob("*") if each.is_file() and ".git" not in each.parts)
    assert sorted(str(each.relative_to(path)) for each in files if "owner's" in each.read_text()) == wanted
    assert git(path, "status", "--porcelain") == ""


def test_too_many_included_files_are_refused_with_their_number(desk, monkeypatch):
    monkeypatch.setattr(included_files, "MOST_FILES", 1)
    for name in (".gitignore", ".worktreeinclude", "a"):
        (desk.checkout / name).write_text("*\n")
    assert "names 3 files, and at most 1" in desk.refusal_of()[1]


def test_the_owners_identity_and_ignore_rules_hold_inside(desk):
    (desk.home / ".gitconfig").write_text(
        '[includeIf "gitdir:~/the app/"]\npath = work\n[core]\nexcludesFile = ~/ignores'
    )
    (desk.home / "work").write_text("[user]\nemail = octo@work.example\n")
    (desk.home / "ignores").write_text("*.swp\n")
    (desk.checkout / ".git/info/exclude").write_text("*.tmp\n")
    ran = desk.as_agent(desk.make(), "touch a.swp a.tmp; git status --short; git config user.email")
    assert ran.out == b"octo@work.example\n"


def test_only_an_agent_that_is_not_confined_gets_the_clones_way_to_log_in(desk):
    url = "https://octo:s3cret@github.invalid/octo-owner/app.git"
    git(desk.checkout, "remote", "set-url", "origin", url)
    git(desk.checkout, "config", "--add", f"url.{desk.remote}.insteadOf", url)
    git(desk.checkout, "config", "http.extraHeader", "Authorization: s3cret")
    path = desk.make(confine=False)
    git(path, "push", "-q")
    assert git(desk.remote, "branch", "--list", BRANCH)
    assert git(path, "config", "http.extraHeader") == "Authorization: s3cret"
    desk.make()
    assert not [each for each in path.parent.rglob("*") if each.is_file() and b"s3cret" in each.read_bytes()]
    assert desk.worktrees.origin(str(path)) == (str(desk.checkout), "origin", url.replace("octo:s3cret@", ""))


def test_git_reads_back_any_setting_as_it_was(tmp_path):
    settings = [('filter.a "b\\.c.clean', ' say "x" \\ # y;\n[core]\n\tz '), ("user.name", ""), ("user.name", "Ü")]
    (tmp_path / "config").write_text(render_settings(settings))
    assert parse_settings(git(tmp_path, "config", "--file", "config", "--list", "-z")) == settings
