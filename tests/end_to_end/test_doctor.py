"""`doctor` reports what the service meets, and changes nothing."""

import errno
import os
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.support.scripted_pool import ScriptedPool

pytestmark = pytest.mark.long


@pytest.fixture
def doctor(local):
    def faults():
        checks = [check for check in local("doctor")["checks"] if check["status"] in ("failed", "warning")]
        assert all(check["fix"] for check in checks)
        return {check["name"]: f"{check['status']}: {check['message']} {check['fix']}" for check in checks}

    return faults


def test_each_fault_is_named_with_its_fix(world, doctor, builder):
    world.policy["agents"]["builder"]["github"] = OWNER
    world.policy["agents"]["absent"] = {"pane": "absent:0.0"}
    world.policy["repos"].append("octo-owner/not-installed")
    world.policy["approvers"].append("nobody-by-that-name")
    world.github.delete_label(REPO, LABEL)
    world.github.set_permission("checks", None)
    world.write_policy()
    assert {"agent absent", "installation", "approvers", "labels", "permissions", "logins"} <= doctor().keys()
    assert world.github.writes == []
    world.variables["PRIVATE_KEY"] = world.github.private_key[:500]
    assert doctor()["key"].startswith("failed")


@pytest.mark.parametrize("lost", [".", "signing.key", "coordinator.db"])
def test_a_missing_store_fails_and_is_not_made(world, doctor, lost):
    if world.variables["DATABASE_URL"] and lost == "coordinator.db":
        pytest.skip("only SQLite has that file")
    world.write_policy()
    path = world.settings.state_dir / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    before = set(world.folder.rglob("*"))
    assert doctor()["database"].startswith("failed")
    assert set(world.folder.rglob("*")) == before


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write to any folder")
def test_a_read_only_state_folder_fails(world, doctor):
    world.write_policy()
    world.settings.state_dir.chmod(0o500)
    try:
        assert doctor()["database"].startswith("failed")
    finally:
        world.settings.state_dir.chmod(0o700)


def test_a_read_only_database_fails(world, doctor):
    if url := world.variables["DATABASE_URL"]:
        world.sql("CREATE ROLE reader LOGIN IN ROLE pg_read_all_data")
        world.variables["DATABASE_URL"] = url.replace("test@", "reader@")
    else:
        with (world.settings.state_dir / "coordinator.db").open("r+b") as file:
            file.seek(18)  # SQLite only reads a file whose write version is newer than its own
            file.write(b"\x03")
    world.write_policy()
    assert doctor()["database"].startswith("failed")


def test_agents_are_looked_for_on_the_services_path(world, local, builder, monkeypatch):
    with monkeypatch.context() as narrowed:
        narrowed.setenv("PATH", str(world.folder))
        world.start(process=True)
    checks = {check["name"]: check for check in local("doctor")["checks"]}
    assert checks["service PATH"]["message"] == str(world.folder)
    assert checks["machine local"]["status"] == "failed" and "tmux" in checks["machine local"]["message"]
    assert os.environ["PATH"].split(":")[0] in checks["service environment"]["message"]


def test_a_service_that_is_older_than_the_installation_is_named(world, doctor, monkeypatch):
    world.start()
    monkeypatch.setattr("bot.flows.doctor.running._LOADED_VERSION", "0.1.9")
    monkeypatch.setattr("bot.flows.doctor.running._LOADED_AT", 0)
    found = doctor()
    assert "runs 0.1.9" in found["service version"] and "setup --service" in found["service code"]


def test_a_checkout_that_the_system_keeps_from_the_service_is_named(world, monkeypatch):
    """As macOS does with ~/Documents, whatever the folder's mode is."""

    def scandir(path, scandir=os.scandir):
        if path == "/Documents/app":
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return scandir(path)

    world.policy["pools"] = {"builders": {"start": ["claude"], "checkouts": ["/Documents/app"], "confine": False}}
    world.start()
    monkeypatch.setattr("os.scandir", scandir)
    checks = {check["name"]: check for check in world.ok("whoami", checks=True)["checks"]}
    assert checks["service folders"]["status"] == "failed" and "/Documents/app" in checks["service folders"]["message"]


def test_a_replaced_key_fails_until_the_service_is_restarted(world, doctor, monkeypatch):
    world.start()
    assert [name for name in doctor() if name.startswith("service")] == []
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    monkeypatch.setattr("bot.sandbox.github.auth._key", lambda: key)
    world.variables["PRIVATE_KEY"] = world.github.private_key
    found = doctor()
    assert "key" not in found
    assert found["service key"].startswith("failed") and "Restart" in found["service key"]
    assert "COORDINATOR_PRIVATE_KEY" in found["service settings"] and "BEGIN" not in str(found)
    world.restart()
    assert [name for name in doctor() if name.startswith("service")] == []


def test_only_an_owner_has_the_service_check_itself(world):
    world.start()
    assert world.refused("whoami", by="auditor", checks=True) == "forbidden"


def test_it_starts_one_agent_of_each_pool_and_says_what_stops_it(world, local):
    world.tmux.start("mine", ["sleep", "3600"])
    pool = ScriptedPool(world, "builders", 1)
    world.policy["pools"]["absent"] = world.policy["pools"]["builders"] | {"start": ["no-such-program"]}
    world.write_policy()
    found = {check["name"]: check for check in local("doctor")["checks"]}
    assert found["pool builders"]["status"] == "ok" and "no-such-program" in found["pool absent"]["message"]
    assert [agent.messages() for agent in pool.agents()] == [[]]
    assert world.tmux.run("list-sessions", "-F", "#S") == "mine" and not list(world.folder.glob("app.worktrees/*"))


def test_it_says_what_a_pool_lacks_of_the_home_folder_and_which_path_is_refused(world, local, monkeypatch):
    (home := world.tmux.folder / "home").mkdir()
    for name in (".npmrc", "licence.key"):
        (home / name).write_text("text\n")
    monkeypatch.setenv("HOME", str(home))
    ScriptedPool(world, "builders", 1, prepare=["sh", "-c", 'cat "$HOME/licence.key"'])
    world.policy["pools"]["wide"] = world.policy["pools"]["builders"] | {"readable": [str(world.folder / "state/x")]}
    world.write_policy()
    checks = local("doctor")["checks"]
    found = {check["name"]: check for check in checks}
    assert 'readable = ["~/licence.key"]' in found["pool builders"]["fix"]
    assert "do not see ~/.npmrc." in found["confinement builders"]["message"]
    assert f"names {world.folder}/state/x, which would expose" in found["confinement wide"]["message"]
    assert (found["confinement wide"]["status"], found["pool wide"]["status"]) == ("failed", "skipped")
