"""A glance at a pool's agent: its screen and the files that it has changed. No page waits long for its machine."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial

from bot.domain.errors import Refusal
from bot.domain.handoffs.permissions import as_shown
from bot.domain.handoffs.window import Window
from bot.flows.agents import machines
from bot.flows.service import Service

WAIT_SECONDS = 2
SCREEN_SECONDS, FILES_SECONDS = 2, 10  # for which a reading serves all who ask
MOST_FILES = 200
_FORGET_SECONDS = 60
_SLOW = "Its machine has not answered yet."

Part = dict[str, object]  # what was read, or a `problem` in words


@dataclass(frozen=True)
class _Reading:
    began: float
    part: Future[Part]


class Glances:
    """The readings of agents' windows. Each has a thread that nothing waits for, and one window has one at a time."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._readings: dict[tuple[str, str], _Reading] = {}
        self._lock = threading.Lock()

    def take(self, handoff_id: str) -> dict[str, Part]:
        """Give the screen and the changed files of a handoff's agent, or for each the reason why it is not there."""
        with self._service.store.read() as tx:
            handoff = tx.handoffs.get(handoff_id)
        if not (window := handoff.window):
            return {name: {"problem": "No pool's agent has this handoff."} for name in ("screen", "files")}
        parts = {
            "screen": self._begin((handoff.id, "screen"), SCREEN_SECONDS, partial(self._read_screen, window)),
            "files": self._begin((handoff.id, "files"), FILES_SECONDS, partial(self._list_files, window)),
        }
        wait(parts.values(), WAIT_SECONDS)
        return {name: part.result() if part.done() else {"problem": _SLOW} for name, part in parts.items()}

    def _begin(self, key: tuple[str, str], lasts: float, read: Callable[[], Part]) -> Future[Part]:
        """Give the reading that is under way or recent, or else begin one."""
        now = time.monotonic()
        with self._lock:
            self._readings = {
                other: reading
                for other, reading in self._readings.items()
                if not reading.part.done() or now - reading.began < _FORGET_SECONDS
            }
            last = self._readings.get(key)
            if last and (not last.part.done() or now - last.began < lasts):
                return last.part
            self._readings[key] = reading = _Reading(now, Future())
        threading.Thread(target=_fulfil, args=(reading.part, read), name="glance", daemon=True).start()
        return reading.part

    def _read_screen(self, window: Window) -> Part:
        if not window.is_active:
            return {"text": window.screen} if window.screen else {"problem": "Its window is closed."}
        machines.require_here(self._service, window.machine)
        text = self._service.machines.windows(window.machine).read_screen(window.pool, window.name)
        return {"text": text} if text else {"problem": "Its window shows nothing, or cannot be reached."}

    def _list_files(self, window: Window) -> Part:
        if not window.worktree:
            return {"problem": "Its repository has not been made yet."}
        machines.require_here(self._service, window.machine)
        found = self._service.machines.workspace(window.machine).list_changed_files(window.worktree)
        rows = [each._replace(path=as_shown(each.path))._asdict() for each in found[:MOST_FILES]]
        return {"rows": rows, "more": len(found) - len(rows)}


def _fulfil(future: Future[Part], read: Callable[[], Part]) -> None:
    try:
        future.set_result(read())
    except Refusal as refusal:
        future.set_result({"problem": as_shown(refusal.reason.message)})
    except Exception as error:
        future.set_exception(error)
