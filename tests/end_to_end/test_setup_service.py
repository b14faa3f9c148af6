"""How `setup` goes about the service. systemd is a stand-in here, and `tests/deployed` has the real one."""

import os
import shlex
from contextlib import ExitStack

import pytest

from bot.domain.errors import Refusal
from bot.store import schema
from bot.terminals.user_service.systemd import Systemd
from tests.support.panes import put_on_path


class StandIn(Systemd):
    """It runs the service on threads of this process."""

    def __init__(self, world):
        super().__init__(world.folder / "units")
        self.world, self.running, self.process, self.log = world, ExitStack(), None, ""
        self.file.parent.mkdir()

    def find_file(self):
        return self.file if os.path.lexists(self.file) else None

    def restart(self):
        self.stop()
        try:
            self.running.enter_context(self.world.serving())
            self.process = os.getpid()
        except Refusal as refusal:
            self.log = f"Error: {refusal.reason.message}\nNext: {refusal.reason.next_step}"

    def stop(self):
        self.running.close()
        self.process = None

    def find_process(self):
        return self.process

    def read_log(self, since):
        return self.log


@pytest.fixture
def systemd(world, local, monkeypatch):
    """On a system that lets no user turn lingering on."""
    world.write_policy()
    put_on_path(monkeypatch, world.folder / "bin/loginctl", ["false"])
    stand_in = StandIn(world)
    for module in ("setup.user_service", "doctor.service"):
        monkeypatch.setattr(f"bot.flows.{module}.find_manager", lambda: stand_in)
    with stand_in.running:
        yield stand_in


def test_it_installs_only_when_asked_and_says_what_the_owner_has_to_know(world, local, systemd, monkeypatch):
    assert local("setup")["service"]["manager"] is None and not systemd.file.exists()
    monkeypatch.setenv("GH_TOKEN", "private")
    service = local("setup", "--service")["service"]
    assert service["url"] == world.settings.url and "enable-linger" in service["notes"][0]
    saved = world.folder / "service.env"
    assert 'GH_TOKEN="private"' in saved.read_text() and saved.stat().st_mode & 0o077 == 0
    assert "private" not in systemd.file.read_text() + str(service)
    monkeypatch.delenv("GH_TOKEN")
    assert "no longer has GH_TOKEN" in local("setup", "--service")["service"]["notes"][0]
    systemd.stop()
    assert "service" in local("doctor")["error"]["message"]


def test_someone_elses_unit_goes_only_with_overwrite_which_keeps_it_and_the_policy(world, local, systemd):
    (mine := world.folder / "dotfile").write_text("[Service]\n")
    systemd.file.symlink_to(mine)
    policy = world.settings.policy.read_text()
    assert "--service --overwrite" in local("setup", "--service")["error"]["next_step"]
    assert systemd.file.is_symlink() and not systemd.process
    assert local("setup", "--service", "--overwrite")["service"]["url"]
    assert mine.read_text() == systemd.file.with_suffix(".service.1.bak").read_text() == "[Service]\n"
    assert world.settings.policy.read_text() == policy


def test_a_service_that_was_started_by_hand_is_not_taken_for_the_new_one(world, local, systemd):
    world.start()
    answer = local("setup", "--service")
    assert answer["service"]["url"] is None and f"answers at {world.settings.url}" in answer["service"]["log"]
    assert f"kill {os.getpid()}" in answer["error"]["next_step"]


def test_the_database_is_not_migrated_under_an_earlier_release(world, local, systemd, monkeypatch):
    systemd.restart()
    was_running = []
    monkeypatch.setattr(schema, "REVISIONS", [*schema.REVISIONS, "9999"])
    monkeypatch.setattr(schema, "migrate", lambda *_: was_running.append(bool(systemd.process)))
    assert "An earlier release still runs" in local("setup")["error"]["message"] and not was_running
    local("setup", "--service")
    assert was_running[0] is False


def test_without_a_manager_all_else_is_set_up_and_serve_is_named(world, local, monkeypatch):
    world.write_policy()
    for name in ("systemctl", "launchctl"):
        put_on_path(monkeypatch, world.folder / "bin" / name, shlex.split("sh -c 'echo No bus >&2; exit 1'"))
    answer = local("setup", "--service")
    assert answer["repos"] and "`coordinator serve`" in answer["error"]["next_step"]
