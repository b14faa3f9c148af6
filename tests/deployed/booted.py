"""A Debian that boots a real systemd under podman, with one ordinary user.

`python -m tests.deployed.booted` fetches what it needs. The machine then shares the network of whoever boots it.
"""

import os
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

from tests.deployed import root_folder
from tests.deployed.root_folder import RUN_OPTIONS, run
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
USER, USER_ID, HOME = "owner", 1000, "/home/owner"
VENV = f"{HOME}/my tools/100% coordinator"
_NAME = "booted"
_SYSTEM = "systemd-sysv dbus-user-session libpam-systemd polkitd"
_FOR_A_POOL = "bubblewrap gh git tmux"
_FURNISH = f"""
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends {_SYSTEM} {_FOR_A_POOL}
apt-get clean
useradd --create-home --uid {USER_ID} --shell /bin/bash {USER}
python -m venv /opt/build
/opt/build/bin/pip install -q --no-cache-dir hatchling
python -m venv {shlex.quote(VENV)}
{shlex.quote(VENV)}/bin/pip install -q --no-cache-dir -c /opt/constraints.txt "$@"
"""


def prepare():
    """The cached root folder, which has Coordinator's dependencies and not Coordinator."""
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]

    def build(folder):
        run("cp", "-a", root_folder.base(), folder)
        shutil.copy(ROOT / "constraints.txt", folder / "opt")
        podman = root_folder.podman(root_folder.CACHE / "podman")
        script = ["sh", "-ec", _FURNISH, "sh", *dependencies]
        run(*podman, "run", "--rm", *RUN_OPTIONS, "--network", "host", "--rootfs", folder, *script)

    return root_folder.cached("systemd", _FURNISH + (ROOT / "constraints.txt").read_text(), build)


class Machine:
    """Entering gives a copy of the root folder, to be filled before `boot`. Leaving ends all that runs in it."""

    def __init__(self, folder):
        self.root, self._folder, self._podman = folder / "machine", folder, root_folder.podman(folder / "podman")
        self.home = self.root / HOME.lstrip("/")

    def __enter__(self):
        run("cp", "-a", "--reflink=auto", prepare(), self.root)
        return self

    def __exit__(self, *_):
        run(*self._podman, "rm", "--force", "--ignore", "--time", "0", _NAME)
        run("rm", "-rf", "--one-file-system", self.root)

    def boot(self, *shared_folders):
        """Start it for the first time. It sees each of the shared folders at the same path."""
        run("chown", "-R", f"{USER_ID}:{USER_ID}", self.home)
        # In a container on cgroup v1, systemd is not told that a user's processes have ended, and waits out its limit.
        (settings := self.root / "etc/systemd/system/user@.service.d").mkdir(parents=True, exist_ok=True)
        (settings / "stop.conf").write_text("[Service]\nTimeoutStopSec=15\n")
        volumes = [f"--volume={folder}:{folder}" for folder in shared_folders]
        # With podman's masks over parts of /proc, the kernel would let no user mount it anew, as bubblewrap does.
        like_a_host = ["--systemd=always", "--security-opt", "unmask=ALL", "--security-opt", "seccomp=unconfined"]
        options = [*RUN_OPTIONS, *like_a_host, *volumes, "--network", "host", "--name", _NAME]
        run(*self._podman, "create", *options, "--rootfs", self.root, "/sbin/init")
        self._start()

    def reboot(self):
        """Shut it down in order, and start it again. Nobody logs in."""
        run(*self._podman, "stop", "--time", "120", _NAME)
        assert run(*self._podman, "inspect", "--format", "{{.State.ExitCode}}", _NAME).strip() != "137", "it was killed"
        self._start()

    def as_root(self, *argv):
        return subprocess.run([*self._podman, "exec", _NAME, *argv], capture_output=True, text=True, timeout=600)

    def as_owner(self, command):
        """Log in, run a line in the shell, and log out."""
        return self.as_root("su", "--login", USER, "--command", command)

    def install_wheel(self):
        """Build a wheel of the checkout, and have the user install it."""
        (source := self.root / "opt/source").mkdir()
        for name in ("pyproject.toml", "README.md", "app.yml"):
            shutil.copy(ROOT / name, source)
        shutil.copytree(ROOT / "bot", source / "bot", ignore=shutil.ignore_patterns("__pycache__"))
        built = self.as_root("sh", "-c", "cd /opt/source && /opt/build/bin/hatchling build -t wheel && rm -r bot")
        assert built.returncode == 0, built.stderr
        installed = self.as_owner(f"{shlex.quote(VENV)}/bin/pip install --no-index /opt/source/dist/*.whl")
        assert installed.returncode == 0, installed.stdout + installed.stderr

    def write(self, name, text):
        """Write a file in the user's home folder."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        for each in (path, *path.parents):
            if each.is_relative_to(self.home):
                os.chown(each, USER_ID, USER_ID)

    def _start(self):
        run(*self._podman, "start", _NAME)

        def state():
            return self.as_root("systemctl", "is-system-running", "--wait").stdout.strip()

        eventually(lambda: state() in ("running", "degraded"), 180, state)


if __name__ == "__main__":
    prepare()
