"""A confined agent's copy of its program's login, and what of it reaches the owner's."""

import json
import os
import shlex
import subprocess
import sys

import psutil
import pytest

from bot.terminals.programs import login_sync
from bot.terminals.programs.login_sync import Login, sync_login
from tests.support.waiting import eventually

OLD = {"type": "oauth", "access": "a1", "refresh": "r1", "expires": 1}
NEW = {"type": "oauth", "access": "a2", "refresh": "r2", "expires": 2}
PLANTED = {"type": "wellknown", "key": "K", "token": "t"}  # opencode loads settings from such an entry's address


class Desk:
    def __init__(self, folder, owners, entries=()):
        self.home, self.owners, self.copy = folder / "home", folder / "auth.json", folder / "home/data/auth.json"
        self.login = Login(str(self.owners), "data/auth.json", "expires", ("access", "refresh"), entries)
        self.home.mkdir()
        self.owners.write_text(json.dumps(owners))

    def sync(self):
        """Return the owner's login and the agent's copy."""
        sync_login(self.login, str(self.home))
        return json.loads(self.owners.read_text()), json.loads(self.copy.read_text())


@pytest.mark.parametrize(
    ("written", "result"),
    [
        ({"model": NEW}, NEW),
        ({"model": NEW | {"type": "wellknown", "url": "x"}, "https://example.test": PLANTED}, NEW),
        ({"model": NEW | {"expires": 1}}, OLD),
        ({"model": NEW | {"access": "", "refresh": ""}}, OLD),
        ({"model": NEW | {"access": {"run": "x"}}}, OLD),
        ({"model": NEW | {"expires": "2"}}, OLD),
        ({"model": None}, OLD),
        ({}, OLD),
        ([], OLD),
        ("{ damaged", OLD),
        ("[" * 100_000, OLD),
    ],
    ids=range(11),
)
def test_only_renewed_tokens_reach_the_owner_and_the_copy_is_put_right(tmp_path, written, result):
    desk = Desk(tmp_path, {"model": OLD})
    desk.sync()
    desk.copy.write_text(written if isinstance(written, str) else json.dumps(written))
    assert desk.sync() == ({"model": result}, {"model": result})


def test_the_owners_renewal_reaches_the_agent(tmp_path):
    desk = Desk(tmp_path, OLD)
    desk.sync()
    desk.owners.write_text(json.dumps(NEW))
    assert desk.sync() == (NEW, NEW)


def test_other_logins_in_the_file_stay_with_the_owner(tmp_path):
    desk = Desk(tmp_path, {"model": OLD, "tracker": OLD}, entries=["model"])
    assert desk.sync()[1] == {"model": OLD}
    desk.copy.write_text(json.dumps({"model": NEW, "tracker": NEW}))
    assert desk.sync()[0] == {"model": NEW, "tracker": OLD}
    assert desk.owners.stat().st_mode & 0o077 == 0


def test_a_copy_that_the_program_is_rewriting_is_left_to_it(tmp_path):
    desk = Desk(tmp_path, OLD)
    desk.sync()
    with desk.copy.open("w") as file:
        sync_login(desk.login, str(desk.home))
        json.dump(NEW, file)
    assert desk.sync() == (NEW, NEW)


def test_a_link_or_a_pipe_in_the_copys_place_is_not_followed(tmp_path):
    desk, private = Desk(tmp_path, OLD), tmp_path / "private/auth.json"
    private.parent.mkdir()
    private.write_text(json.dumps(NEW))
    desk.copy.parent.symlink_to(private.parent)
    with pytest.raises(OSError):
        desk.sync()
    desk.copy.parent.unlink()
    desk.copy.parent.mkdir()
    for plant in (lambda: desk.copy.symlink_to(private), lambda: os.mkfifo(desk.copy)):
        plant()
        assert desk.sync() == (OLD, OLD)
        desk.copy.unlink()
    assert json.loads(private.read_text()) == NEW


def test_the_script_takes_a_renewal_that_came_just_before_the_window_closed_and_then_ends(tmp_path):
    desk = Desk(tmp_path, OLD)
    keeper = shlex.join([sys.executable, "-I", "-S", login_sync.__file__, json.dumps(desk.login), str(desk.home)])
    renew = f"grep -q r1 {desk.copy} && echo {shlex.quote(json.dumps(NEW))} >{desk.copy}"
    subprocess.run(["sh", "-c", f"{keeper} && {renew}"], check=True)
    eventually(lambda: json.loads(desk.owners.read_text()) == NEW)
    eventually(
        lambda: (
            not [each for each in psutil.process_iter(["cmdline"]) if str(desk.home) in (each.info["cmdline"] or ())]
        )
    )
