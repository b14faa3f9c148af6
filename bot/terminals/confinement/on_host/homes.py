"""What a handoff has on a machine beside its repository: a home folder, a numbered slot and ten ports.

The agent can put a link anywhere in its home folder, so nothing here follows one there.
"""

from __future__ import annotations

import itertools
import os
import pwd
import shutil
import socket
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PORTS_EACH = 10
# Below the ports that systems hand out by themselves, and above those that developers' servers usually take.
_FIRST_PORTS = range(20000, 32000, PORTS_EACH)
_ABANDONED_SECONDS = 3600
_A_REAL_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def claim_place(place: str, repository: str) -> list[int]:
    """Make a handoff's folder with a home in it, and give its slot and first port. It keeps them until released."""
    own = Path(place)
    if not (own / "repository").is_symlink():
        _release_abandoned(own.parent)
        own.mkdir(mode=0o700, parents=True, exist_ok=True)
        (own / "home").mkdir(mode=0o700, exist_ok=True)
        with suppress(FileExistsError):
            (own / "repository").symlink_to(repository)
    start = zlib.crc32(os.fsencode(place)) % len(_FIRST_PORTS)  # another service's handoffs begin elsewhere
    ports = filter(_are_free, itertools.chain(_FIRST_PORTS[start:], _FIRST_PORTS[:start]))
    return [_claim(own, "slots", itertools.count(1)), _claim(own, "ports", ports)]


def furnish_home(place: str, links: dict[str, str], files: dict[str, str]) -> None:
    """Put these links and files into the home folder."""
    home = Path(place, "home")
    for name, target in links.items():
        # Another command may be doing the same, and a folder that the agent has made there is its own.
        with suppress(FileExistsError, IsADirectoryError, PermissionError), _open_parent(home, name) as parent:
            with suppress(OSError):
                if os.readlink(Path(name).name, dir_fd=parent) == target:
                    continue
            with suppress(FileNotFoundError):
                os.unlink(Path(name).name, dir_fd=parent)
            os.symlink(target, Path(name).name, dir_fd=parent)
    for name, text in files.items():
        with _open_parent(home, name) as parent:
            draft = f".new-{os.urandom(8).hex()}"
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as file:
                file.write(os.fsencode(text))
            os.rename(draft, Path(name).name, src_dir_fd=parent, dst_dir_fd=parent)


def write_user_list(place: str) -> str:
    """Give a copy of /etc/passwd that names the handoff's home. Java and ssh look there, and not at HOME."""
    path = Path(place, "passwd")
    if not path.exists():
        own = ""
        with suppress(KeyError):  # a container's user may have no entry
            user = pwd.getpwuid(os.getuid())
            own = f"{user.pw_name}:x:{user.pw_uid}:{user.pw_gid}::{place}/home:{user.pw_shell}\n"
        draft = path.with_name(f"passwd.{os.urandom(4).hex()}")
        draft.write_bytes(os.fsencode(own) + Path("/etc/passwd").read_bytes())
        draft.replace(path)
    return str(path)


def make_temporary_folder(place: str) -> str:
    """Give the handoff a temporary folder whose path is short enough for a socket, where /tmp cannot be private."""
    record = Path(place, "tmp")
    if not record.is_dir():
        made = Path("/tmp", f"coordinator-{os.urandom(6).hex()}").resolve()
        made.mkdir(mode=0o700)
        record.unlink(missing_ok=True)
        record.symlink_to(made)
    return str(record.readlink())


def release_place(place: str) -> None:
    """Delete the handoff's home and temporary folders, and free its slot and ports."""
    own = Path(place)
    if (own / "tmp").is_symlink():
        _delete_tree((own / "tmp").readlink())
    _delete_tree(own)
    for claim in own.parent.glob(".*/*"):
        with suppress(FileNotFoundError):
            if claim.readlink().name == own.name:
                claim.unlink()


def _release_abandoned(places: Path) -> None:
    """Those whose repository someone has deleted."""
    for folder in places.glob("*"):
        with suppress(OSError):
            link = folder / "repository"
            if not link.exists() and time.time() - link.lstat().st_mtime > _ABANDONED_SECONDS:
                release_place(str(folder))


def _claim(own: Path, kind: str, candidates: Iterable[int]) -> int:
    """A claim is a link that is named after the number. Making one is atomic, so no lock is needed."""
    claims = own.parent / f".{kind}"
    claims.mkdir(exist_ok=True)
    for claim in claims.iterdir():
        with suppress(FileNotFoundError):
            if claim.readlink().name == own.name:
                return int(claim.name)
    for number in candidates:
        with suppress(FileExistsError):
            (claims / str(number)).symlink_to(f"../{own.name}")
            return number
    raise OSError(f"no {kind} are free")


def _are_free(first_port: int) -> bool:
    try:
        for port, address in itertools.product(range(first_port, first_port + PORTS_EACH), ("", "127.0.0.1")):
            with socket.socket() as listener:
                listener.bind((address, port))
    except OSError:
        return False
    return True


@contextmanager
def _open_parent(home: Path, name: str) -> Iterator[int]:
    """Open the folder in which a name lies, and make it where it is missing or is something else."""
    with ExitStack() as opened:
        folder = os.open(home, _A_REAL_FOLDER)
        opened.callback(os.close, folder)
        for part in Path(name).parts[:-1]:
            with suppress(FileNotFoundError):
                if not stat.S_ISDIR(os.lstat(part, dir_fd=folder).st_mode):
                    os.unlink(part, dir_fd=folder)
            with suppress(FileExistsError):
                os.mkdir(part, 0o700, dir_fd=folder)
            folder = os.open(part, _A_REAL_FOLDER, dir_fd=folder)
            opened.callback(os.close, folder)
        yield folder


def _delete_tree(top: Path) -> None:
    """Go's cache of modules, for one, makes its folders read-only."""
    for folder, names, _ in os.walk(top):
        for inner in (Path(folder, name) for name in names):
            if not inner.is_symlink():
                inner.chmod(0o700)
    with suppress(FileNotFoundError):
        shutil.rmtree(top)
