"""A confined pool behind a real sshd, whose agent and guard reach the service through its own ssh connection."""

import os
import stat
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from bot.client import Client
from bot.domain.errors import Refusal
from bot.domain.operations.looking import Context
from bot.domain.policy.model import parse_policy
from bot.environment import ClientSettings
from bot.flows.agents.tunnels import address_for
from bot.sandbox.login import log_in
from bot.sandbox.pool import HostedPool
from bot.sandbox.stage import OWNER, REPO
from bot.settings import Settings
from bot.terminals.machines import Machines
from tests.support import extras
from tests.support.sandbox_api import REAL_GH
from tests.support.sshd import sshd

pytestmark = pytest.mark.long

__all__ = ["sshd"]


@pytest.fixture
def box(request, monkeypatch):
    """A machine on which Coordinator and the real `gh` are installed."""
    gh = REAL_GH or extras.missing("gh is not installed")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{Path(gh).parent}", prepend=os.pathsep)
    server = request.getfixturevalue("sshd")
    monkeypatch.setenv("PATH", str(server.folder / "bin"), prepend=os.pathsep)
    return server


@pytest.fixture
def pool(world, box):
    extras.confinement()
    log_in(world.github, box.home, OWNER)
    world.tmux.start("mine", ["sleep", "3600"])
    world.policy["machines"] = {"box": {"ssh": "box", "socket": world.tmux.socket}}
    world.rule["agents"] = ["builders"]
    return HostedPool(world, "builders", turn_seconds=3600, machine="box")


def test_an_agent_reports_asks_and_pushes_across_a_dropped_connection_and_a_restart(world, box, pool):
    with box.client_config.open("a") as config:
        config.write(f"RemoteForward {box.folder}/the-owners-own 127.0.0.1:{world.settings.port}\n")
    world.start()
    ref = world.labelled()
    handoff_id = world.wait_for(ref, "sent", timeout=90)["handoff_id"]
    [agent] = pool.agents()

    def run(*argv):
        code, output, *_ = agent.run_command(*argv, seconds=60)
        assert code == 0, output
        return output

    run("coordinator", "accept", handoff_id)
    socket = Path(agent.process.environ()["COORDINATOR_URL"].removeprefix("unix:"))
    assert socket.is_socket() and socket.is_relative_to(box.home) and list(socket.parent.iterdir()) == [socket]
    assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
    assert box.listening_ports() == 1 and not (box.folder / "the-owners-own").exists()
    assert agent.run_command("rm", str(socket)).code and agent.run_command("cat", str(world.settings.policy)).code
    assert not (world.settings.state_dir / "windows").exists()

    box.drop_connections()
    run("sh", "-c", "echo 1 > flag && git add flag && git commit -qm Flag && git push -u origin HEAD")
    run("coordinator", "ask", handoff_id, "Keep the old flag?")
    world.wait_for(ref, reason="question")
    world.restart()
    url = run("gh", "pr", "create", "--title", "Flag", "--body", "Done").split()[-1]
    assert world.github.find(f"{REPO}#{url.rpartition('/')[2]}").title == "Flag"
    assert "is not your branch" in agent.run_command("git", "push", "origin", "HEAD:main").output

    world.ok("cancel", id=handoff_id)
    world.until(lambda: not any(each.laddr == str(socket) for each in psutil.net_connections("unix")))


@pytest.mark.opt_in  # it waits for a start's three further tries, and for a lease to lapse
@pytest.mark.timeout(600)
def test_a_pool_pauses_while_sshd_forbids_and_a_replica_takes_a_dead_ones_tunnel(world, box, pool, postgres):
    world.use_database(postgres.new_database())
    box.configure("AllowStreamLocalForwarding no")
    world.start(process=True)
    ref = world.labelled()
    world.until(lambda: any("its sshd refused to forward a socket" in body for body in world.comments(ref)), 300)
    assert not pool.agents()
    box.configure("AllowStreamLocalForwarding yes")
    assert world.cli("pause", "--off").returncode == 0
    handoff_id = world.wait_for(ref, "sent", timeout=180)["handoff_id"]
    [agent] = pool.agents()
    world.until(lambda: agent.run_command("coordinator", "accept", handoff_id).code == 0)

    world.replica()
    world.process.kill()
    world.until(lambda: agent.run_command("coordinator", "heartbeat", handoff_id).code == 0, 60)


@pytest.fixture
def find_address(box, tmp_path):
    policy = parse_policy('repos = ["a/b"]\napprovers = ["a"]\n[machines.box]\nssh = "box"', "policy")
    with closing(Machines(policy, tmp_path)) as machines:
        yield lambda **settings: address_for(Settings(**settings), machines, "box")


def test_an_sshd_that_forbids_forwarding_is_named_until_it_is_mended(box, find_address):
    for forbidding, mending in [
        ("AllowStreamLocalForwarding no", "AllowStreamLocalForwarding remote"),
        ("AllowTcpForwarding no", "AllowTcpForwarding remote"),
    ]:
        box.configure(forbidding)
        with pytest.raises(Refusal, match="its sshd refused to forward") as refused:
            find_address()
        assert forbidding.split()[0] in refused.value.reason.next_step
        box.configure(mending)
    assert find_address().startswith("unix:/")


def test_a_public_address_serves_where_the_key_may_not_forward(box, find_address):
    key = box.folder / "user_key.pub"
    key.write_text(f"restrict {key.read_text()}")
    assert find_address(public_url="https://coordinator.example.com") == "https://coordinator.example.com"


def test_another_release_on_the_machine_is_named(box, find_address):
    (box.home / "coordinator").write_text("#!/bin/sh\necho coordinator 0.1.0\n")
    (box.home / "coordinator").chmod(0o700)
    box.configure(f"SetEnv HOME={box.home} PATH={box.home}:/usr/bin:/bin")
    with pytest.raises(Refusal, match=r"box has Coordinator 0\.1\.0, and the service is"):
        find_address()


def test_an_agent_is_told_to_try_again_while_the_tunnel_is_down(tmp_path):
    with pytest.raises(Refusal, match="ssh connection to this machine is down") as refused:
        Client(ClientSettings(f"unix:{tmp_path}/gone", tmp_path, "token")).call(Context, {})
    assert refused.value.kind == "service_unavailable"
