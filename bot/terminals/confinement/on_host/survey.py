"""What a machine has: its owner's home, its sockets, the installations on its PATH, and where its paths really lead."""

from __future__ import annotations

import itertools
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypedDict

_MOST_LINKS = 40
_SYSTEMS_OWN = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")  # their links stay within the system
# What an installation keeps beside its programs. The rest of such a folder is its settings, which may hold a login.
_LIBRARIES = ("lib", "lib64", "libexec", "include")
_PARTS = (*_LIBRARIES, "bin", "sbin", "share", "pyvenv.cfg")
_FURTHER_PARTS = {  # by what tells the kind of installation
    "shims": ("shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),  # pyenv, rbenv, asdf, mise
    "bin/volta": ("tools",),
    "conda-meta": ("conda-meta", "ssl"),
    "pkg/tool": ("api", "misc", "pkg", "src", "go.env", "VERSION"),  # Go itself, and not a workspace with code
    "bin/java": ("conf", "jmods", "release"),
    "bin/m2.conf": ("boot", "conf"),
    "specifications": ("gems", "specifications", "extensions"),
}
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Survey(TypedDict):
    system: str  # "Linux" or "Darwin"
    hostname: str
    home: str
    search_path: str
    state_folder: str  # Coordinator's, by default
    config_folder: str
    programs: dict[str, str | None]  # where those that were asked for are
    installations: list[str]
    own_programs: list[str]  # what the `coordinator` command and the probe need
    sockets: list[str]  # those through which a program can be started or a login be used, or their folders
    has_abstract_bus: bool


class Resolved(TypedDict):
    path: str
    is_folder: bool
    links: dict[str, str]  # those that were followed: the real place of each, and what it says


def survey_machine(programs: list[str], *, runs_service: bool) -> Survey:
    """Describe this machine, and find these programs on it. On the service's own, this Python is Coordinator's."""
    home, search_path = Path.home(), os.environ.get("PATH", os.defpath)
    folders = [Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    own_programs = filter(None, [sys.executable, None if runs_service else shutil.which("coordinator")])
    found = [*_find_installations(folders, []), *filter(None, map(os.environ.get, _CERTIFICATES))]
    if any((folder / "rustup").exists() for folder in folders):
        found.append(os.environ.get("RUSTUP_HOME") or home / ".rustup")
    return {
        "system": platform.system(),
        "hostname": platform.node(),
        "home": str(home),
        "search_path": search_path,
        "state_folder": str(Path(os.environ.get("XDG_STATE_HOME") or home / ".local/state", "coordinator")),
        "config_folder": str(config / "coordinator"),
        "programs": {name: shutil.which(name, path=os.pathsep.join(map(str, folders))) for name in programs},
        "installations": [*map(str, found), str(home / ".tool-versions")],
        "own_programs": [path for program in own_programs for path in _find_own_program(Path(program))],
        "sockets": _list_sockets(home, config),
        "has_abstract_bus": "unix:abstract=" in os.environ.get("DBUS_SESSION_BUS_ADDRESS", ""),
    }


def read_variables(patterns: list[str]) -> dict[str, str]:
    """Give the variables of Coordinator's commands on this machine whose names match one of these shell patterns."""
    return {name: value for name, value in os.environ.items() if any(fnmatchcase(name, each) for each in patterns)}


def find_named_files(words: list[str]) -> list[str]:
    """Give the files that a command names by their whole paths, and the installations of those that are programs."""
    files = [Path(word) for word in words if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113 - never raises
    programs = [file for file in files if os.access(file, os.X_OK)]
    return [str(path) for path in (*files, *_find_installations([], programs))]


def resolve_paths(paths: list[str]) -> dict[str, Resolved]:
    """Follow each path to where it leads. One that leads nowhere, or cannot be followed, is left out."""
    found = {}
    for path in paths:
        with suppress(OSError, ValueError):
            found[path] = _resolve(path)
    return found


def _resolve(path: str) -> Resolved:
    real, remaining, followed = Path("/"), list(Path(path).parts), 0
    links = {}
    while remaining:
        part = remaining.pop(0)
        step = real.parent if part == ".." else real / part
        if not step.is_symlink():
            real = step
            continue
        if (followed := followed + 1) > _MOST_LINKS:
            raise OSError(f"{path} has too many links")
        links[str(step)] = str(step.readlink())
        remaining[:0] = step.readlink().parts
    real.stat()
    return {"path": str(real), "is_folder": real.is_dir(), "links": links}


def _find_installations(folders: list[Path], programs: list[Path]) -> list[Path]:
    """Give what the programs in these folders need, and these single programs, also where they are links."""
    found: dict[Path, None] = {}
    seen = set(map(Path, _SYSTEMS_OWN))
    folders, programs = list(folders), list(programs)
    while folders or programs:
        with suppress(OSError, RuntimeError):
            if programs:
                program = programs.pop()
                real = program.resolve(strict=True)
                if real.is_file() and os.access(real, os.X_OK):
                    found |= dict.fromkeys([program, *_find_node_modules(real)])
                    folders += [place.parent for place in (program, real) if place.parent.name == "bin"]
            elif (folder := folders.pop()) not in seen:
                seen.add(folder)
                programs += [entry for entry in folder.iterdir() if entry.is_symlink()]
                found |= dict.fromkeys([folder, *_find_node_modules(folder), *_find_parts_beside(folder)])
    # Most links lead to a neighbour, which the folder's own entry covers.
    return [path for path in found if path.parent not in found or path.resolve().parent != path.parent.resolve()]


def _find_node_modules(path: Path) -> list[Path]:
    return [parent for parent in path.parents if parent.name == "node_modules"][-1:]


def _find_parts_beside(folder: Path) -> list[Path]:
    prefix = folder.parent
    if folder.name not in ("bin", "sbin", "shims"):
        return []
    if prefix in (Path.home(), Path.home().resolve()) or prefix.name == ".local":  # its `share` holds users' data
        names = [*_LIBRARIES]
    else:
        further = (parts for sign, parts in _FURTHER_PARTS.items() if (prefix / sign).exists())
        names = [*_PARTS, *itertools.chain.from_iterable(further)]
    return [prefix / name for name in names if (prefix / name).exists()]


def _find_own_program(program: Path) -> Iterator[str]:
    """An editable installation keeps its package elsewhere, and names that place in a `.pth` file."""
    for path in _find_installations([], [program]):
        yield str(path)
        for file in path.glob("python*/site-packages/*coordinator*.pth") if path.name == "lib" else ():
            yield from (f"{line}/bot" for line in file.read_text().splitlines() if line.startswith("/"))


def _list_sockets(home: Path, config: Path) -> list[str]:
    user, given = os.getuid(), os.environ.get
    places = [
        f"{given('TMUX_TMPDIR') or '/tmp'}/tmux-{user}",
        given("TMUX", "").partition(",")[0],
        str(config / "herdr"),
        given("HERDR_SOCKET_PATH", ""),
        given("SSH_AUTH_SOCK", ""),
        *(
            f"{given('XDG_RUNTIME_DIR') or f'/run/user/{user}'}/{name}"
            for name in ("bus", "systemd", "keyring", "gnupg", "gcr", "podman", "docker.sock")
        ),
        "/run/dbus",
        "/var/run/docker.sock",
        str(home / ".docker/run"),
        given("DOCKER_HOST", "").removeprefix("unix://"),
    ]
    return [place for place in places if place.startswith("/")]
