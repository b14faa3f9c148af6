"""The files that an agent has changed, as real git tells them from inside the confinement."""

import pytest

from bot.domain.errors import Refusal
from bot.terminals.pools.inside import ChangedFile
from tests.support.clones import git

WORK = r"""
git config user.name Test; git config user.email test@example.com
printf 'one\ntwo\n' >'committed é.txt'; printf '\0\1' >picture.png; git add -A; git commit -qm Work
git merge -q --no-edit origin/main
echo changed >edited.txt; touch -t 200101010000 README.md; echo new >'not in git.txt'
printf '#!/bin/sh\ntouch "%s/.git/ran"\n' "$PWD" >.git/program; chmod +x .git/program
git config core.fsmonitor "$PWD/.git/program"; git config diff.external "$PWD/.git/program"
"""


def test_its_own_changes_are_listed_and_nothing_is_written_or_run(desk):
    desk.publish({"edited.txt": "one\ntwo\n"})
    path = desk.make()
    assert desk.workspace.list_changed_files(str(path)) == []
    desk.push_from_elsewhere("main")
    git(path, "fetch", "-q", str(desk.remote), "main:refs/remotes/origin/main")
    assert desk.as_agent(path, WORK).code == 0
    index = (path / ".git/index").read_bytes()
    assert desk.workspace.list_changed_files(str(path)) == [
        ChangedFile("committed é.txt", 2, 0),
        ChangedFile("edited.txt", 1, 2),
        ChangedFile("picture.png"),
        ChangedFile("not in git.txt", is_untracked=True),
    ]
    assert (path / ".git/index").read_bytes() == index and not (path / ".git/ran").exists()
    with pytest.raises(Refusal, match="did not make"):
        desk.workspace.list_changed_files(str(desk.checkout))
