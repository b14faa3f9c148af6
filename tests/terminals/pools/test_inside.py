"""Nothing that an agent writes in its repository runs outside the confinement, on this machine or over ssh."""

import pytest

from bot.domain.policy.model import FinishCheck
from tests.support.clones import git
from tests.support.handoff_repositories import BRANCH, REPO

pytestmark = pytest.mark.long

# The program leaves a mark in the repository, which shows that it ran, and tries to leave one in the owner's home.
PLANT = """
git config user.name Test; git config user.email test@example.com
printf '#!/bin/sh\\necho "$1" >>"%s/.git/ran"\\ntouch "{home}/escaped" 2>/dev/null\\nexit 0\\n' "$PWD" >program
chmod +x program; program=\\"$PWD/program\\"
git remote set-url origin https://github.invalid/other/repo
git init -q inner; echo one >inner/file; git -C inner add file
git -C inner -c user.name=Test -c user.email=test@example.com commit -qm Inner
ln -s "{home}/secret" link; git add -A 2>/dev/null; git commit -qm Work
for folder in . inner; do
    for hook in post-checkout post-index-change reference-transaction pre-auto-gc; do
        ln -s "$PWD/program" $folder/.git/hooks/$hook
    done
    echo '* filter=planted' >$folder/.git/info/attributes
    git -C $folder config filter.planted.clean "$program filter; cat"
    for key in core.fsmonitor core.alternateRefsCommand core.pager core.sshCommand uploadpack.packObjectsHook; do
        git -C $folder config $key "$program"
    done
done
touch -t 200101010000 README.md inner/file
"""


@pytest.fixture(params=["desk", "far_desk"])
def place(request):
    return request.getfixturevalue(request.param)


def test_what_an_agent_plants_runs_only_inside_and_is_set_aside_when_its_repository_is_kept(place):
    (place.home / "secret").write_text("key\n")
    path = place.make()
    ran = place.as_agent(path, PLANT.format(home=place.home))
    assert ran.code == 0, ran.err

    place.make(ours=True, existing=path, prepare=["./program", "prepare"])
    assert place.workspace.check(FinishCheck(run=["./program", "check"]), str(path))
    assert place.workspace.check(FinishCheck(run=[str(path / "program"), "elsewhere"], cwd="/"), str(path))
    assert place.workspace.remotes(str(path)) == [REPO]
    assert not place.workspace.is_dirty(str(path))
    assert place.workspace.fingerprint(str(path / "link")).kind == "missing"
    assert place.worktrees.progress(str(path)) == (1, False)
    assert "not pushed" in place.remove(path)
    assert git(place.checkout, "log", "-1", "--format=%s", BRANCH) == "Work"
    assert {"prepare", "check", "elsewhere", "filter"} <= set((path / ".git/ran").read_text().split())
    assert not (place.home / "escaped").exists()

    assert git(path, "status", "--porcelain") == ""
    git(path, "commit", "-q", "--allow-empty", "-m", "The owner's")
    assert not (place.home / "escaped").exists()


def test_an_agent_can_change_no_branch_and_no_object_of_the_owners_clone(desk):
    git(desk.checkout, "gc", "-q")
    path, other = desk.make(), desk.make("handoff/2")
    before = {each: each.read_bytes() for each in desk.checkout.rglob("*") if each.is_file()}
    script = f"""
        set +e
        lent=$(cat .git/objects/info/alternates)
        for pack in "$lent"/pack/*.pack; do ln "$pack" mine; chmod u+w "$pack" mine; echo x | tee "$pack" mine; done
        rm -rf "$lent" "{desk.checkout}" "{other}" ../.coordinator
        git branch -f main "$(git -c user.name=Test -c user.email=test@example.com commit-tree -m x 'HEAD^{{tree}}')"
    """
    assert desk.as_agent(path, script).code == 0
    desk.worktrees.progress(str(path))
    assert {each: each.read_bytes() for each in desk.checkout.rglob("*") if each.is_file()} == before
    assert desk.worktrees.progress(str(other)) == (0, False)


@pytest.mark.parametrize("plant", ['ln -s "{git}" .git', 'echo "gitdir: {git}" >.git'])
def test_a_git_folder_that_points_at_the_owners_is_not_followed(desk, plant):
    (desk.checkout / ".git/coordinator-base").write_text(git(desk.checkout, "rev-parse", "HEAD"))
    path = desk.make()
    assert desk.as_agent(path, f"rm -rf .git; {plant.format(git=desk.checkout / '.git')}").code == 0
    before = {each: each.read_bytes() for each in desk.checkout.rglob("*") if each.is_file()}
    assert desk.make(ours=True, existing=path) == path
    assert "could not check" in desk.remove(path)
    assert {each: each.read_bytes() for each in desk.checkout.rglob("*") if each.is_file()} == before


def test_removal_follows_no_link_and_a_forged_record_lifts_no_confinement(desk):
    path = desk.make()
    script = f"""
        echo '*' >.git/info/exclude
        ln -s "{desk.checkout}" clone
        mkdir -p x.worktrees/y x.worktrees/.coordinator/y locked/in; chmod 500 locked
        echo '{{"remote": "", "url": "", "branch": null, "base": "", "confine": false}}' \
            >x.worktrees/.coordinator/y/record.json
    """
    assert desk.as_agent(path, script).code == 0
    sees_clone = FinishCheck(run=["test", "-e", str(desk.checkout / "README.md")])
    assert not desk.workspace.check(sees_clone, str(path / "x.worktrees/y"))
    assert desk.remove(path) is None
    assert (path.exists(), (desk.checkout / "README.md").exists()) == (False, True)


def test_stacked_work_starts_from_its_base_and_a_picture_is_saved_inside_whatever_lies_in_its_place(place):
    base = place.push_from_elsewhere("handoff/7-base")
    path, picture = place.make(onto=base), bytes(range(256))
    assert git(path, "rev-parse", "HEAD") == base and place.worktrees.progress(str(path)) == (0, False)
    (place.home / "secret").write_text("key\n")
    assert not place.as_agent(path, f'mkdir .git/pictures; ln -s "{place.home}/secret" .git/pictures/1.png').code
    place.worktrees.save_file(str(path), ".git/pictures/1.png", picture)
    assert (path / ".git/pictures/1.png").read_bytes() == picture and (place.home / "secret").read_text() == "key\n"
    assert place.remove(path) is None
