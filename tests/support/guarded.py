"""A real guard for a pool's handoff, and the real git and gh as its agent runs them.

The commands are not confined, but have an empty home folder and only the variables that the guard gives them.
"""

import os
import shlex
import subprocess
from pathlib import Path

import httpx
import psutil
import yaml

from bot.flows import tokens
from bot.sandbox.pool import HostedPool
from bot.sandbox.stage import REPO
from bot.terminals.guard_launch import prepare_guard
from bot.terminals.hosts.local import LocalHost
from tests.support import extras
from tests.support.sandbox_api import REAL_GH
from tests.support.waiting import eventually
from tests.support.world import World

WORKFLOW = ".github/workflows/ci.yml"
_IDENTITY = {f"GIT_{who}_{what}": "agent@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Guarded:
    """Starts the guard of a handoff that has a window. `checkout` is the owner's clone; the process has their HOME."""

    def __init__(self, world, handoff_id, checkout):
        self.world, self.id = world, handoff_id
        handoff = world.read(lambda tx: tx.handoffs.get(handoff_id))
        self.ref, self.branch = handoff.task, handoff.brief.work_branch
        self.number = self.ref.partition("#")[2]
        self.folder = world.folder / f"guard-{handoff_id}-{os.urandom(2).hex()}"
        self.outside = Path(f"{self.folder}.outside")
        with world.service.store.write() as tx:
            self.token = tokens.issue_for_guard(tx, handoff.agent)
        url = subprocess.check_output(["git", "-C", checkout, "config", "remote.origin.url"], text=True).strip()
        self.repository = Path(f"{self.folder}.repository")
        subprocess.run(["git", "clone", "-q", checkout, self.repository], check=True)
        self.launch = prepare_guard(
            LocalHost("local"),
            folder=str(self.folder),
            outside=str(self.outside),
            repository=str(self.repository),
            repo=REPO,
            checkout=str(checkout),
            remote="origin",
            url=url,
            github_url=world.settings.github_url,
            service_url=world.settings.url,
            token=self.token,
        )
        script = f"{shlex.join(self.launch.command)} && echo listening && exec cat"
        self.window = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.window.stdout.readline() == b"listening\n"
        self.process = psutil.Process(int((self.outside / "guard.pid").read_text()))
        (home := self.folder / "home").mkdir()
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home), **_IDENTITY, **self.launch.variables}
        config = Path(self.launch.variables["GH_CONFIG_DIR"])
        self.socket = yaml.safe_load((config / "config.yml").read_text())["http_unix_socket"]
        self.key = yaml.safe_load((config / "hosts.yml").read_text())["127.0.0.1"]["oauth_token"]
        self.ok(f"git remote set-url origin {url}")
        self.ok(f"git checkout -qB {self.branch or 'review'}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.window.communicate()
        eventually(self.has_ended)
        assert not Path(self.socket).parent.exists()
        assert "Traceback" not in self.log(), self.log()

    def has_ended(self):
        try:
            return self.process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def log(self):
        return (self.outside / "guard.log").read_text()

    def start(self, program, *arguments):
        """Start git or gh in the handoff's repository, with all of its output on one pipe."""
        program = (REAL_GH or extras.missing("gh is not installed")) if program == "gh" else program
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([program, *arguments], cwd=self.repository, env=self.environment, text=True, **pipes)

    def run(self, line):
        process = self.start(*shlex.split(line))
        output = process.communicate(timeout=120)[0]
        return process.returncode, output

    def ok(self, line):
        code, output = self.run(line)
        assert code == 0, output + self.log()
        return output.strip()

    def refused(self, line):
        code, output = self.run(line)
        assert code != 0 and "Coordinator refused this because" in output, output + self.log()
        return output

    def commit(self, path, text):
        (self.repository / path).parent.mkdir(parents=True, exist_ok=True)
        (self.repository / path).write_text(text)
        self.ok("git add -A")
        self.ok(f"git commit -qm 'Write {path}'")
        return self.ok("git rev-parse HEAD")

    def request(self, method, target, *, key=None, host="127.0.0.1", **options):
        """Send one request to gh's socket, with its target exactly as given."""
        headers = {"Authorization": f"token {key or self.key}", "Host": host} | options.pop("headers", {})
        with httpx.Client(transport=httpx.HTTPTransport(uds=self.socket, verify=False), timeout=60) as client:
            extensions = {"target": target.encode()}
            return client.request(method, "http://guard/", headers=headers, extensions=extensions, **options)


class GuardedWorld(World):
    """A world whose rule has an unconfined pool, so that the test starts each guard itself."""

    def open_pool(self, patch):
        files = {"README.md": "An app\n", WORKFLOW: "on: push\n"}
        self.pool = HostedPool(self, "builders", turn_seconds=3600, files=files, size=20, confine=False)
        for name, value in self.pool.environment.items():
            patch.setenv(name, value)
        self.rule.update(agents=["builders"], passkey=False, allowed_actions=["comment", "label", "close"])
