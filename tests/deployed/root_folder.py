"""A small Debian in a folder, and podman's options for running it. No base image is pulled. Needs root, on Debian."""

import fcntl
import os
import platform
import shutil
import subprocess
from pathlib import Path

from tests.support import extras

CACHE = Path(__file__).parents[2] / ".cache/deployed"
BASE_PACKAGES = ("ca-certificates", "python3-venv", "python-is-python3")
# With these, apt and pip inside the folder reach what they reach outside.
MACHINE_SETTINGS = (
    "etc/ssl/certs/ca-certificates.crt",
    "usr/local/share/ca-certificates",
    "etc/pip.conf",
    "etc/resolv.conf",
)
# Podman's own limits may lie above the machine's, which it cannot raise.
RUN_OPTIONS = ("--no-healthcheck", "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096")
BUILD_OPTIONS = ("--pull-never", "--format", "docker", "--isolation", "chroot", "--network", "host")


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def podman(folder):
    """The start of a podman command that keeps all its state in the folder, and works on a host without systemd."""
    return [
        extras.program("podman"),
        *("--root", f"{folder}/root", "--runroot", f"{folder}/run", "--tmpdir", f"{folder}/tmp"),
        *("--runtime", extras.program("runc", "/usr/sbin"), "--storage-driver", "vfs"),
        *("--cgroup-manager", "cgroupfs", "--events-backend", "none"),
    ]


def cached(name, recipe, build):
    """The folder of that name in the cache. `build` fills it when it is missing or was made by another recipe."""
    if os.geteuid() != 0:
        extras.missing("only root can make and boot a root folder")
    CACHE.mkdir(parents=True, exist_ok=True)
    folder, stamp = CACHE / name, CACHE / f"{name}.made"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != recipe:
            stamp.unlink(missing_ok=True)
            run("rm", "-rf", "--one-file-system", folder)
            build(folder)
            stamp.write_text(recipe)
    return folder


def base():
    """The machine's own release of Debian, with Python and nothing else. Copy it before you change it."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    return cached("base", " ".join([release, *BASE_PACKAGES]), lambda folder: _bootstrap(folder, release))


def _bootstrap(folder, release):
    debootstrap = extras.program("debootstrap", "/usr/sbin")
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Codename: {release}")
    mirror = (mirrors.split() or extras.missing("apt knows no Debian mirror: run apt-get update"))[0]
    # In a mount namespace of its own, a run that is cut short leaves nothing mounted in the folder.
    include = f"--include={','.join(BASE_PACKAGES)}"
    run("unshare", "--mount", debootstrap, "--variant=minbase", include, release, folder, mirror)
    for name in MACHINE_SETTINGS:
        if (source := Path("/", name)).is_dir():
            shutil.copytree(source, folder / name, dirs_exist_ok=True)
        elif source.exists():
            shutil.copy(source, folder / name)
    (folder / "etc/apt/apt.conf.d/99machine").write_text(run("apt-config", "dump", "Acquire"))
    for package in (folder / "var/cache/apt/archives").glob("*.deb"):
        package.unlink()
