"""Working through the inbox. One key's cues are handled in order, and a slow or poisoned one holds up no other."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog

from bot.domain.errors import Refusal
from bot.flows import policies, reconcile, tend
from bot.flows.announce import announce
from bot.flows.service import Service
from bot.store.inbox import Lane, Taken
from bot.store.leases import Busy

THREADS = 16
ANNOUNCERS = 2  # writes are spaced, so more threads would only wait, and keep labels waiting
LONGEST_WAIT = 300
# In a flood, passes start this far apart: GitHub never repeats a delivery that times out, and stored work can wait.
FLOOD_PACE = 0.25
log = structlog.get_logger()


def work(service: Service, lane: Lane, key: str) -> None:
    """Handle the cues of one key, if any is due. Raises Busy if someone else has that key."""
    store = service.store
    with store.leases.hold(f"{lane}:{key}"):
        with store.read() as tx:
            taken = tx.inbox.take(lane, key, service.settings.hostname)
        if not taken:
            return
        failed = False
        try:
            again = _handle(service, taken)
        except Exception as error:
            failed, again = True, _after_failure(service, taken, error)
        with store.write(serial=False) as tx:
            tx.inbox.finish(taken, again, failed=failed)


def _handle(service: Service, taken: Taken) -> float | None:
    match taken.lane:
        case "item":
            return tend.tend(service, taken.key, taken.tries)
        case "announce":
            announce(service, taken.key)
        case "pull":
            tend.follow_pull(service, taken.key)
        case "repo":
            reconcile.refresh_repository(service, taken.key)
    return None


def _after_failure(service: Service, taken: Taken, error: Exception) -> float:
    if isinstance(error, Refusal):
        refusal = error
        log.warning("retrying", lane=taken.lane, key=taken.key, kind=error.kind, problem=error.reason.message)
    else:
        refusal = Refusal(
            "internal_error",
            f"Coordinator failed on this item ({type(error).__name__}).",
            "It tries again. Please report the traceback in its log.",
        )
        log.error("failed", lane=taken.lane, key=taken.key, exc_info=error)
    if taken.lane == "item" and not isinstance(error, Busy):
        with suppress(Refusal):
            tend.explain_failure(service, taken.key, refusal, taken.tries)
    return float(getattr(error, "retry_after", None) or min(0.5 * 2 ** min(taken.tries, 10), LONGEST_WAIT))


class Worker:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._pool = ThreadPoolExecutor(THREADS, thread_name_prefix="work")
        self._running: set[str] = set()
        self._resting: dict[str, float] = {}  # keys that someone else holds, or that the store refused
        self._lock = threading.Lock()

    def start_due(self) -> float:
        """Gives the seconds until the next cue is due."""
        store, now = self.service.store, self.service.now()
        is_flooded = time.monotonic() < store.signals.flooded_at + FLOOD_PACE * 2
        if is_flooded:
            self.service.stopping.wait(FLOOD_PACE)
        with self._lock:
            self._resting = {name: until for name, until in self._resting.items() if until > now}
            running, resting = set(self._running), dict(self._resting)
        announcing = sum(name.startswith("announce:") for name in running)
        if len(running) >= THREADS:
            return 1
        with store.read() as tx:
            policies.require_current(self.service, tx)
            upcoming = tx.inbox.upcoming(
                self.service.settings.hostname, running | set(resting), THREADS * 2, announce=announcing < ANNOUNCERS
            )
        for lane, key, due_at in upcoming:
            name = f"{lane}:{key}"
            if due_at > tx.now:
                return min([due_at, *resting.values()]) - tx.now
            if (
                name not in running
                and len(running) < THREADS
                and (lane != "announce" or (announcing := announcing + 1) <= ANNOUNCERS)
            ):
                running.add(name)
                with self._lock:
                    self._running.add(name)
                self._pool.submit(self._work, lane, key)
                if is_flooded:
                    break
        return 0 if upcoming else min(resting.values(), default=now + 5) - now

    def _work(self, lane: Lane, key: str) -> None:
        rest = 0.0
        try:
            work(self.service, lane, key)
        except Busy:
            rest = 0.1
        except Exception as error:
            rest = 2
            log.error("store_failed", lane=lane, key=key, problem=str(error), exc_info=not isinstance(error, Refusal))
        with self._lock:
            self._running.discard(f"{lane}:{key}")
            if rest:
                self._resting[f"{lane}:{key}"] = self.service.now() + rest
        self.service.store.signals.cued.set()

    def finish(self) -> None:
        """Let the work in progress end, so that a send records its outcome."""
        self._pool.shutdown(cancel_futures=True)
