"""Keeping a confined agent's copy of its program's login in step with the owner's.

A renewal makes the old tokens useless, so whichever side renews must hand the new ones to the other. The file cannot
simply be shared: a program that replaces it would part the two, and some entries in it can make the owner's program
load settings and plugins. So the agent gets a copy, and only renewed tokens go back.

This runs as a script beside the agent, outside its confinement, with nothing but the standard library.
"""

from __future__ import annotations

import json
import os
import signal
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

_PAUSE_SECONDS = 0.2
_LARGEST_FILE = 1 << 20


class Login(NamedTuple):
    """A JSON file in which a program keeps its login. Each token lies at the top, or in an entry there."""

    path: str  # the owner's
    copy: str  # the agent's, within the handoff's home folder
    stamp: str  # the field that grows with each renewal
    renewed: Sequence[str]  # the other fields that a renewal changes
    entries: Sequence[str] = ()  # the only ones that are the model's, where the file holds other logins too


def take_renewals(login: Login, owners: Any, agents: Any) -> bool:
    """Bring the tokens that the agent has renewed into the owner's login, and say whether there were any."""
    if not isinstance(owners, dict) or not isinstance(agents, dict):
        return False
    pairs: list[tuple[Any, Any]] = [(owners, agents)]
    pairs += [(entry, agents.get(name)) for name, entry in _select_entries(login, owners).items()]
    renewed = [(old, new) for old, new in pairs if _is_renewal(login, old, new)]
    for old, new in renewed:
        old.update({name: new[name] for name in (login.stamp, *login.renewed) if name in old and name in new})
    return bool(renewed)


def _select_entries(login: Login, whole: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in whole.items() if not login.entries or name in login.entries}


def _is_renewal(login: Login, old: Any, new: Any) -> bool:
    """Say whether `new` is later and whole. A program empties its tokens when it is logged out, which is no renewal."""
    if not isinstance(old, dict) or not isinstance(new, dict) or not isinstance(old.get(login.stamp), (int, str)):
        return False
    names = [name for name in (login.stamp, *login.renewed) if name in old and name in new]
    is_whole = all(new[name] and type(new[name]) is type(old[name]) for name in names)
    return is_whole and login.stamp in new and bool(new[login.stamp] > old[login.stamp])


def sync_login(login: Login, home: str) -> None:
    """Take the agent's renewals, and then make its copy the same as the owner's login."""
    owners_path, name = Path(login.path).resolve(), Path(login.copy).name
    with _open_folder(home, Path(login.copy).parent.parts) as folder:
        copy = _read_copy(folder, name)
        if not owners_path.exists():  # the owner has logged out
            os.unlink(name, dir_fd=folder)
            return
        owners, agents = json.loads(owners_path.read_bytes()), None
        with suppress(ValueError, RecursionError):
            agents = json.loads(copy or b"")
        if take_renewals(login, owners, agents):
            with _open_folder(str(owners_path.parent), ()) as owners_folder:
                _replace_file(owners_folder, owners_path.name, owners)
        wanted = _select_entries(login, owners)
        is_being_written = copy == b"" or _read_copy(folder, name) != copy
        if not is_being_written and (not isinstance(agents, dict) or _select_entries(login, agents) != wanted):
            _replace_file(folder, name, {**agents, **wanted} if login.entries and isinstance(agents, dict) else wanted)


@contextmanager
def _open_folder(top: str, parts: Sequence[str]) -> Iterator[int]:
    """Open a folder below `top`, and make it if need be. The agent can put links there, so none is followed."""
    with ExitStack() as opened:
        folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        opened.callback(os.close, folder)
        for part in parts:
            with suppress(FileExistsError):
                os.mkdir(part, 0o700, dir_fd=folder)
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        yield folder


def _read_copy(folder: int, name: str) -> bytes | None:
    with suppress(OSError), ExitStack() as opened:
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        opened.callback(os.close, file)
        if stat.S_ISREG(os.fstat(file).st_mode):
            return os.read(file, _LARGEST_FILE)
    return None


def _replace_file(folder: int, name: str, content: object) -> None:
    draft = f".{name}.{os.urandom(8).hex()}"
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "w") as file:
        json.dump(content, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    try:
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        os.unlink(draft, dir_fd=folder)
        raise


def _try_to_sync(login: Login, home: str) -> None:
    """A file that is half written or out of reach now is tried again in a moment."""
    with suppress(OSError, ValueError, AttributeError):
        sync_login(login, home)


def keep_in_step(login: Login, home: str) -> None:
    """Make the agent's copy and return. A process stays behind that keeps it in step until the caller has ended."""
    launch = os.getppid()
    _try_to_sync(login, home)
    if os.fork():
        return
    os.setsid()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    is_running = True
    while is_running:
        time.sleep(_PAUSE_SECONDS)
        try:
            os.kill(launch, 0)
        except OSError:
            is_running = False
        _try_to_sync(login, home)


if __name__ == "__main__":
    keep_in_step(Login(*json.loads(sys.argv[1])), sys.argv[2])
