"""The service's background threads."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

import structlog

from bot.domain.agents import INBOX
from bot.domain.errors import Refusal
from bot.flows.agents import machines
from bot.flows.agents.tunnels import TunnelKeeper
from bot.flows.audit import erasing
from bot.flows.background import expiry, maintenance, outages, summary, wakefulness
from bot.flows.background.pane_watcher import PaneWatcher
from bot.flows.background.polling import Poller
from bot.flows.background.pull_watcher import PullWatcher
from bot.flows.background.worker import Worker
from bot.flows.policy.loading import PolicyWatch
from bot.flows.pools import strays
from bot.flows.pools.proofs import probe_pools
from bot.flows.service import Service
from bot.store.backends.leases import Busy

log = structlog.get_logger()


class BackgroundThreads:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._stopping = service.stopping
        self._threads: dict[str, threading.Thread] = {}
        self._worker, self._poller, self._policy = Worker(service), Poller(service), PolicyWatch(service)
        self._pulls, self._tunnels = PullWatcher(service), TunnelKeeper(service)

    def __enter__(self) -> Self:
        expiry.tick(self.service)  # downtime is discounted before anything can expire
        self._run("worker", self._work)
        self._run("probe", lambda: probe_pools(self.service))
        self._run("poll", self._poll)
        self._run("pulls", self._watch_pulls)
        self._run("clock", self._tick)
        self._run("upkeep", self._upkeep)
        self._run("tell", self._tell)
        return self

    def keep_machine_awake(self) -> None:
        """Start the thread that holds off idle sleep. Unlike the others, its step lasts as long as the work does."""
        self._run("awake", lambda: wakefulness.stay_awake_during_work(self.service))

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.service.store.signals.job_added.set()
        self._threads["worker"].join()
        self._worker.finish()
        deadline = self.service.clock.monotonic() + 3
        for thread in list(self._threads.values()):
            thread.join(max(deadline - self.service.clock.monotonic(), 0))

    def _run(self, name: str, step: Callable[[], float]) -> None:
        """Repeat a step, which gives the seconds until its next turn. No failure ends the thread."""

        def repeat() -> None:
            wait, told = 0.0, None
            while not self._stopping.wait(wait):
                try:
                    wait, told = step(), None
                except Exception as error:
                    wait = min(getattr(error, "retry_after", None) or 2, 300)
                    if str(error) != told and not self._stopping.is_set():
                        log.error(f"{name}_failed", problem=str(error), exc_info=not isinstance(error, Refusal))
                    told = str(error)

        self._threads[name] = threading.Thread(target=repeat, name=name, daemon=True)
        self._threads[name].start()

    def _work(self) -> float:
        job_added = self.service.store.signals.job_added
        job_added.clear()
        if (wait := self._worker.start_due()) > 0 and not self._stopping.is_set():
            job_added.wait(wait)
        return 0

    def _poll(self) -> float:
        with suppress(Busy), self.service.store.leases.hold("poll"):
            self._poller.poll()
        return self.service.settings.poll_seconds

    def _watch_pulls(self) -> float:
        with suppress(Busy), self.service.store.leases.hold("pulls"):
            wait = self._pulls.look()
            outages.note_departed(self.service)
            return wait
        return self.service.settings.poll_seconds

    def _tick(self) -> float:
        service = self.service
        for machine in {*service.policy.machines, "local", INBOX}:
            if f"watch {machine}" not in self._threads:
                self._run(f"watch {machine}", self._watching(PaneWatcher(service, machine)))
        for machine in self._tunnels.list_needed():
            if f"tunnel {machine}" not in self._threads:
                self._run(f"tunnel {machine}", partial(self._tunnels.keep, machine))
        self._policy.check()
        expiry.tick(service)
        return 0.5

    def _watching(self, watcher: PaneWatcher) -> Callable[[], float]:
        return lambda: 5 if machines.served_elsewhere(self.service, watcher.machine) else watcher.look()

    def _tell(self) -> float:
        strays.close_all_after_restore(self.service)
        outages.note_outages(self.service)
        summary.post_if_due(self.service)
        return 10

    def _upkeep(self) -> float:
        began = time.thread_time()
        erasing.finish(self.service)
        maintenance.scan_audit(self.service.store, self._stopping)
        maintenance.delete_expired(self.service)
        return max(10, 1000 * (time.thread_time() - began))  # a thousandth of a core, however long the log is
