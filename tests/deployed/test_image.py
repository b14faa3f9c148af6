"""The image under Compose's restrictions, by the commands in docs/deployment.md, with its agents on another host.

The container and the other host each have a network of their own. Only ssh leads from the first to the second, and
nothing leads back. Each finds the local GitHub on its own loopback address.
"""

import json
import os
import re
import secrets
import shlex
import shutil
import stat
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import tomlkit

from bot.sandbox.agent import HARNESS_TOML
from bot.sandbox.login import log_in
from bot.sandbox.pool import HostedPool
from bot.sandbox.stage import OWNER, REPO
from tests.deployed import compose
from tests.deployed.root_folder import run
from tests.support import extras
from tests.support.sandbox_api import REAL_GH
from tests.support.sshd import Sshd
from tests.support.waiting import eventually

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(1800)]

ROOT = Path(__file__).parents[2]
RELEASE_0_2_0 = "72b2c88"
SOURCES = ("Dockerfile", ".dockerignore", "pyproject.toml", "constraints.txt", "README.md", "app.yml", "bot", "deploy")
CONTAINER_ADDRESS, BOX_ADDRESS = "192.0.2.1", "192.0.2.2"
GIT = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")


def manual_blocks(heading, language="sh"):
    section = (ROOT / "docs/deployment.md").read_text().partition(f"\n### {heading}\n")[2].partition("\n##")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@contextmanager
def network(github):
    """A new network namespace, by its name."""
    name, port = f"coordinator-test-{secrets.token_hex(4)}", urlsplit(github.url).port
    relay = [extras.program("socat"), f"TCP-LISTEN:{port},bind=127.0.0.1,fork", f"UNIX-CONNECT:{github.socket_path}"]
    run(extras.program("ip", "/usr/sbin"), "netns", "add", name)
    with ExitStack() as stack:
        stack.callback(run, "ip", "netns", "delete", name)
        run("ip", "-n", name, "link", "set", "lo", "up")
        stack.callback(stack.enter_context(subprocess.Popen([*within(name), *relay])).terminate)
        yield name


def within(name):
    return ["nsenter", f"--net=/run/netns/{name}"]


class Deployment:
    """The owner's checkout and shell on the host that runs the container."""

    def __init__(self, world, box, network_name):
        self.world, self.box, self.network = world, box, network_name
        self.origin, self.checkout, self.home = (world.folder / name for name in ("origin", "checkout", "owner"))
        self.folder = self.checkout / "deploy"
        (programs := self.home / "bin").mkdir(parents=True)
        (self.home / "app.pem").write_text(world.github.private_key)
        (self.home / "harnesses.toml").write_text(HARNESS_TOML)
        for name, argv in {
            "docker": ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "tests.deployed.compose"],
            "ssh": [*within(network_name), extras.program("ssh"), "-F", str(box.client_config)],
            "coordinator": ["env", f"PYTHONPATH={self.checkout}", sys.executable, "-m", "bot"],
            "sudo": ["env"],
        }.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
            (programs / name).chmod(0o700)
        self.variables = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "COMPOSE_NETWORK": network_name,
            "COMPOSE_PROJECT_NAME": network_name,
        }
        run("git", "init", "-q", self.origin)

    def publish(self, commit=None):
        """Make a release, or else the files as they are now, what the owner's `git pull` gets."""
        run("git", "-C", self.origin, "rm", "-rq", "--ignore-unmatch", ".")
        if commit and subprocess.run(["git", "-C", ROOT, "cat-file", "-e", commit]).returncode:
            extras.missing(f"the history lacks the commit {commit}")
        if commit:
            run("git", "-C", ROOT, "archive", "-o", self.home / "release.tar", commit, *SOURCES)
            run("tar", "-xf", self.home / "release.tar", "-C", self.origin)
        else:
            names = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard", *SOURCES)
            run("cp", "--parents", *names.splitlines(), self.origin, cwd=ROOT)
        run("git", "-C", self.origin, "add", "-A")
        run(*GIT, "-C", self.origin, "commit", "-qm", "Release")
        if not self.checkout.exists():
            run("git", "clone", "-q", self.origin, self.checkout)

    def shell(self, script):
        options = {"cwd": self.folder, "env": self.variables, "stdin": subprocess.DEVNULL}
        return subprocess.run(["sh", "-ec", script], capture_output=True, text=True, **options)

    def follow(self, script):
        done = self.shell(script)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
        return done.stdout

    def set_up(self):
        """Run the manual's `setup` for the local GitHub, and fill the folder `ssh`."""
        flags = [
            *("--github-url", self.world.github.url, "--socket", self.world.tmux.socket),
            *("--app-id", str(self.world.github.app_id), "--private-key", str(self.home / "app.pem")),
            *("--harnesses", str(self.home / "harnesses.toml")),
        ]
        self.follow(manual_blocks("Start")[0].replace("dev@box", "root@box").rstrip() + f" {shlex.join(flags)}")
        with (self.folder / "config/.env").open("a") as settings:
            settings.write("COORDINATOR_POLL_SECONDS=1\nCOORDINATOR_WRITE_SPACING_SECONDS=0\n")
        shutil.copy(self.box.folder / "user_key", self.folder / "ssh/id_ed25519")
        shutil.copy(self.box.folder / "known_hosts", self.folder / "ssh")
        (self.folder / "ssh/config").write_text(f"HostName {BOX_ADDRESS}\nPort {self.box.port}\nHostKeyAlias box\n")

    def add_to_policy(self, table, name, keys):
        path = self.folder / "config/coordinator.toml"
        policy = tomllib.loads(path.read_text())
        policy.setdefault(table, {})[name] = keys
        policy["labels"]["approved"]["agents"] = [name]
        path.write_text(tomlkit.dumps(policy))

    def ask(self, *words):
        """Run a command in the container, and give its JSON answer."""
        done = self.shell(shlex.join(["docker", "compose", "exec", "coordinator", "coordinator", *words, "--json"]))
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def wait_for(self, ref, state):
        def reached():
            time.sleep(1)  # each look starts podman and Python
            return (status := self.ask("status", ref)).get("state") == state and status

        return eventually(reached, 180, lambda: self.ask("status", ref))

    def label(self, title):
        """Label a new issue in a later second than that of a restore."""
        self.world.next_second()
        return self.world.labelled(title)


@pytest.fixture
def deployment(world, tmp_path_factory, monkeypatch):
    extras.confinement()
    extras.program("catatonit")
    compose.import_base_image()
    gh = REAL_GH or extras.missing("gh is not installed")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{Path(gh).parent}", prepend=os.pathsep)
    world.github.webhook_url = None
    with network(world.github) as own, network(world.github) as other, ExitStack() as stack:
        run("ip", "-n", own, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", other)
        for name, address in ((own, CONTAINER_ADDRESS), (other, BOX_ADDRESS)):
            run("ip", "-n", name, "address", "add", f"{address}/30", "dev", "wire")
            run("ip", "-n", name, "link", "set", "wire", "up")
        run("ip", "-n", other, "rule", "add", "to", CONTAINER_ADDRESS, "ipproto", "tcp", "dport", "8000", "prohibit")
        box = stack.enter_context(Sshd(tmp_path_factory.mktemp("box"), BOX_ADDRESS, within(other)))
        stack.callback(box.drop_connections)
        log_in(world.github, box.home, OWNER)
        made = Deployment(world, box, own)
        yield made
        log = made.shell("docker compose logs coordinator")
        made.follow("docker compose down --volumes")
        run(*compose.podman(), "untag", f"localhost/{own}")
    print(log.stderr)
    assert "Traceback" not in log.stderr


def test_a_label_becomes_a_pull_request_and_a_backup_survives_the_loss_of_the_volume(world, deployment):
    deployment.publish()
    pool = HostedPool(world, "builders", turn_seconds=3600)
    deployment.set_up()
    manuals = tomllib.loads(manual_blocks("Start", "toml")[0])["pools"]["builders"]
    deployment.add_to_policy("pools", "builders", manuals | world.policy["pools"]["builders"])
    assert "found no way to a GitHub login" in deployment.follow(manual_blocks("Start")[1])

    ref = deployment.label("Add a flag")
    handoff_id = deployment.wait_for(ref, "sent")["handoff_id"]
    [agent] = pool.agents()

    def as_agent(line):
        code, output, _ = agent.run_command("sh", "-c", line, seconds=120)
        assert code == 0, output
        return output

    as_agent(f"coordinator accept {handoff_id}")
    assert "Permission denied" in as_agent(f"socat /dev/null TCP:{CONTAINER_ADDRESS}:8000; true")
    as_agent("echo 1 > flag && git add flag && git commit -qm Flag && git push -u origin HEAD")
    deployment.follow("docker compose stop coordinator; docker compose up -d --wait")
    url = as_agent("gh pr create --title Flag --body Done").split()[-1]
    assert world.github.find(f"{REPO}#{url.rpartition('/')[2]}").title == "Flag"
    deployment.wait_for(ref, "completed")

    refusal = deployment.ask("backup", "coordinator-backup.zip")["error"]
    assert refusal["message"] == "coordinator-backup.zip cannot be written: Read-only file system."
    assert "backup -" in refusal["next_step"]
    deployment.follow(manual_blocks("Back up")[0])
    assert stat.S_IMODE((deployment.home / "coordinator-backup.zip").stat().st_mode) == 0o600
    busy = deployment.shell("docker compose run --rm -T coordinator restore --force - < ~/coordinator-backup.zip")
    assert "A service is using the store" in busy.stderr

    for loss in ("true", "docker compose down --volumes; docker compose up -d --wait"):
        deployment.follow(loss)
        deployment.follow(manual_blocks("Restore")[0])
        assert deployment.wait_for(ref, "completed")["handoff_id"] == handoff_id
        assert deployment.ask("audit", "verify")["ok"]
    assert handoff_id in as_agent("coordinator context")
    assert len(agent.messages()) == 1


def test_the_image_of_the_last_release_is_upgraded_with_work_under_way(world, deployment):
    agent = world.add_agent("builder")
    agent.hold()
    deployment.publish(RELEASE_0_2_0)
    deployment.set_up()
    deployment.add_to_policy("agents", "builder", {"machine": "remote", "pane": agent.target, "github": "octo-builder"})
    deployment.follow("sudo chown -R 10001 config ssh; docker compose build; docker compose up -d --wait")
    token = deployment.ask("token", "create", "--role", "owner", "--name", "operator")["token"]
    settings = deployment.folder / "config/.env"
    settings.write_text(re.sub("COORDINATOR_TOKEN=.*", f"COORDINATOR_TOKEN={token}", settings.read_text()))
    first = deployment.label("Before the upgrade")
    handoff_id = deployment.wait_for(first, "sent")["handoff_id"]
    second = deployment.label("Queued across the upgrade")
    deployment.wait_for(second, "queued")

    deployment.publish()
    for block in manual_blocks("Upgrade"):
        deployment.follow(block)
    assert deployment.wait_for(first, "sent")["handoff_id"] == handoff_id
    assert deployment.ask("cancel", handoff_id)["error"] is None
    agent.release()
    deployment.wait_for(second, "sent")
    assert len(agent.messages()) == 2 and deployment.ask("audit", "verify")["ok"]

    deployment.follow(manual_blocks("Restore")[0])  # of the backup that the last release made
    deployment.wait_for(second, "uncertain")
    assert len(agent.messages()) == 2
