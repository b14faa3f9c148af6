"""An owner's home folder with a clone, Coordinator's files and a handoff's repository, all made by the test."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from bot.domain.policy.model import Pool
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.confinement.model import Needs
from bot.terminals.confinement.probe import run_probe
from bot.terminals.hosts.local import LocalHost
from bot.terminals.protocol import Ran
from tests.support import extras

NOTHING = Needs()
FILES = (
    *("notes.txt", ".bashrc", ".ssh/id_ed25519", ".config/coordinator/.env", ".local/state/coordinator/store.db"),
    *(".local/share/keyrings/login", ".cargo/credentials.toml", "datasets/rows", ".cache/bazel/old"),
    *("src/app/.env", "src/app/.git/config", "src/app.worktrees/1/README", "src/app.worktrees/2/README"),
)
PROGRAMS = (".cargo/bin/cargo-x", ".local/pipx/tool/bin/tool", ".nvm/v1/lib/node_modules/pkg/cli.js")
LINKS = {".local/bin/tool": "../pipx/tool/bin/tool", ".nvm/v1/bin/pkg": "../lib/node_modules/pkg/cli.js"}


class OrdinaryUser:
    """A host on which commands run as `nobody`. As with any other machine, its own python3 does the work there."""

    name = "desk"

    def run(self, argv, *, stdin=b"", cwd=None, timeout=10):
        user = pwd.getpwnam("nobody")
        identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        done = subprocess.run(argv, input=stdin, cwd=cwd or "/", capture_output=True, timeout=timeout, **identity)
        return Ran(done.returncode, done.stdout, done.stderr.decode().strip())


class Owner:
    def __init__(self, home, host):
        self.home, self.host = home, host
        self.repository, self.checkout = home / "src/app.worktrees/1", home / "src/app"
        own_paths = [str(home / ".config/coordinator"), str(home / ".config/coordinator/.env")]
        self.confiner = Confiner(host, home / ".local/state/coordinator", own_paths=own_paths)

    def pool(self, **table):
        return Pool(**{"start": ["agent"], "checkouts": ["~/src/app"], **table})

    def enclose(self, needs=NOTHING, **table):
        return self.confiner.enclose(str(self.repository), self.pool(**table), needs)

    def run(self, confinement, script):
        return self.host.run(confinement.wrap(["sh", "-c", script]), cwd=str(self.repository), timeout=60)

    def probe(self, **table):
        return run_probe(self.host, self.confiner, self.pool(**table), str(self.checkout), NOTHING, "github.invalid")

    def write(self, name, text, mode=0o600):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)


@pytest.fixture
def owner(request, monkeypatch):
    """With the parameter "ordinary user", root has that user do it all."""
    extras.confinement()
    is_demoted = getattr(request, "param", "") == "ordinary user" and os.geteuid() == 0
    if is_demoted and not shutil.which("python3", path=os.defpath):
        extras.missing("the system has no python3")
    with tempfile.TemporaryDirectory(prefix="owner-", dir="/tmp") as folder:
        made = Owner(Path(folder).resolve(), OrdinaryUser() if is_demoted else LocalHost("desk"))
        for name in FILES:
            made.write(name, "text\n")
        for name in PROGRAMS:
            made.write(name, "#!/bin/sh\necho ran\n", 0o700)
        for name, target in LINKS.items():
            (made.home / name).parent.mkdir(exist_ok=True)
            (made.home / name).symlink_to(target)
        if is_demoted:
            subprocess.run(["chown", "-R", "nobody:", folder], check=True)
        own_programs = [str(made.home / name) for name in ("bin", ".cargo/bin", ".local/bin", ".nvm/v1/bin")]
        found = [str(Path(path).parent) for path in map(shutil.which, ("bwrap", "git")) if path]
        monkeypatch.setenv("PATH", os.pathsep.join([*own_programs, *found, os.defpath]))
        monkeypatch.setenv("HOME", str(made.home))
        for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS"):
            monkeypatch.delenv(name, raising=False)
        yield made
