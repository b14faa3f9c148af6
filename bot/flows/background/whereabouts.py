"""Where the service runs. It leaves that in the state folder, so that a second one can say why it cannot start."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from bot.domain.errors import Refusal
from bot.environment import local_url
from bot.settings import Settings
from bot.terminals.user_service import find_manager

_FILE = "service.json"
_SAME_START_SECONDS = 5  # a process's start is worked out from the clock, which may have been set since


def record(settings: Settings) -> None:
    """Note that this process is the service. A full disk does not keep it from starting."""
    place = {
        "pid": os.getpid(),
        "since": psutil.Process().create_time(),
        "url": local_url(settings.host, settings.port),
    }
    with suppress(OSError):
        (settings.state_dir / _FILE).write_text(json.dumps(place))


@contextmanager
def naming_running_service(settings: Settings) -> Iterator[None]:
    """Add to a refusal of the store or the port where the service runs, and how to stop it, if one runs here."""
    try:
        yield
    except Refusal as refusal:
        with suppress(OSError, ValueError, KeyError, TypeError, psutil.Error):
            place = json.loads((settings.state_dir / _FILE).read_bytes())
            process = psutil.Process(place["pid"])
            if abs(process.create_time() - place["since"]) < _SAME_START_SECONDS:
                where, stop = _describe(process)
                message = f"{refusal.reason.message} Coordinator runs {where}, and answers at {place['url']}."
                next_step = f"{refusal.reason.next_step} You can stop that Coordinator {stop}."
                raise Refusal(refusal.kind, message, next_step) from None
        raise


def _describe(process: psutil.Process) -> tuple[str, str]:
    """Say where a process runs, and how it is stopped."""
    with suppress(Refusal):
        if (manager := find_manager()).find_process() == process.pid:
            return f"under {manager.name} as process {process.pid}", f"with `{manager.stop_command}`"
    if terminal := process.terminal():
        return f"in the terminal {terminal} as process {process.pid}", f"with Ctrl-C there, or `kill {process.pid}`"
    return f"as process {process.pid}", f"with `kill {process.pid}`"
