"""Working through the jobs. Those of one key are handled in order, and a slow or poisoned one holds up no other."""

import threading
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import get_args

import structlog

from bot.domain.errors import Kind, Refusal
from bot.flows.background import polling, sync_item
from bot.flows.policy import loading
from bot.flows.pools.sync import start_agents, stop_agents
from bot.flows.posting.status_comment import update_posts
from bot.flows.service import Service
from bot.flows.steps import loops, verify
from bot.github.errors import GitHubError
from bot.store.backends.leases import Busy
from bot.store.tables.jobs import LOOK_EVERY, JobKind, Taken

THREADS = 24
STOPPING_THREADS = 4  # beside those, so that stopping an agent never waits for other work
SHARES = {
    "post": 2,  # writes are spaced, so more threads would only wait, and keep labels waiting
    "agent": 6,  # a fetch and a `prepare` may take minutes
    "check": 4,  # a loop's check may run for an hour
    "merge": 2,  # the artifacts that a merge verifies may be of any size
    "backlog": 6,  # so that a free agent does not wait for all that a poll found
}
LOOK_AGAIN = 0.2
LONGEST_WAIT = 300
log = structlog.get_logger()


def work(service: Service, kind: JobKind, key: str) -> None:
    """Handle the jobs of one key, if any is due. Raises Busy if someone else has that key."""
    store = service.store
    with store.leases.hold(f"{kind}:{key}"):
        with store.read() as tx:
            taken = tx.jobs.take(kind, key, service.settings.hostname)
        if not taken:
            return
        failed = in_outage = False
        try:
            again = _handle_job(service, taken)
        except Exception as error:
            failed, again = True, _report_failure(service, taken, error)
            in_outage = taken.kind == "item" and isinstance(error, GitHubError) and bool(error.retry_after)
        with store.write(serial=False) as tx:
            tx.jobs.finish(taken, again, failed=failed, backlog=in_outage)


def _handle_job(service: Service, taken: Taken) -> float | None:
    loading.catch_up(service)
    match taken.kind:
        case "item":
            return sync_item.sync_item(service, taken.key, taken.tries)
        case "post":
            return update_posts(service, taken.key)
        case "check":
            loops.advance(service, taken.key)
        case "merge":
            verify.by_merge(service, taken.key)
        case "agent":
            return start_agents(service, taken.key)
        case "stop":
            stop_agents(service, taken.key)
        case "pull":
            sync_item.follow_pull(service, taken.key)
        case "repo":
            polling.refresh_repository(service, taken.key)
    return None


def _report_failure(service: Service, taken: Taken, error: Exception) -> float:
    if isinstance(error, Refusal):
        refusal = error
        log.warning("retrying", job=taken.kind, key=taken.key, kind=error.kind, problem=error.reason.message)
    else:
        message = f"Coordinator failed on this item ({type(error).__name__})."
        refusal = Refusal(Kind.INTERNAL_ERROR, message, "It tries again. Please report the traceback in its log.")
        log.error("failed", job=taken.kind, key=taken.key, exc_info=error)
    if taken.kind == "item" and not isinstance(error, Busy):
        with suppress(Refusal):
            sync_item.explain_failure(service, taken.key, refusal, taken.tries)
    return float(getattr(error, "retry_after", None) or min(0.5 * 2 ** min(taken.tries, 10), LONGEST_WAIT))


class Worker:
    """The threads that handle jobs, of which each kind of job has its share."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._pool = ThreadPoolExecutor(THREADS + STOPPING_THREADS, thread_name_prefix="work")
        self._running: dict[str, str] = {}  # each `kind:key`, with the share of the threads that it uses
        self._resting: dict[str, float] = {}  # those that someone else took first, or that the store refused
        self._lock = threading.Lock()

    def start_due(self) -> float:
        """Start each job that is due and has room.

        Gives the seconds until it should look again, if no job is added before.
        """
        service, store = self.service, self.service.store
        with self._lock:
            self._resting = {name: until for name, until in self._resting.items() if until > service.now()}
            running, resting = dict(self._running), set(self._resting)
        passed_over = (store.leases.held() | resting) - running.keys()
        with store.read() as tx:
            loading.require_current(service, tx)
            full = [share for share in (*get_args(JobKind), "backlog") if not _has_room(running, share)]
            upcoming = tx.jobs.upcoming(service.settings.hostname, passed_over | running.keys(), THREADS * 2, full)
        longest = LOOK_AGAIN if passed_over else LOOK_EVERY  # nothing tells when a lease is freed
        for job in upcoming:
            if job.due_at > tx.now:
                return min(job.due_at - tx.now, longest)
            name, share = f"{job.kind}:{job.key}", "backlog" if job.backlog else job.kind
            if name not in running and _has_room(running, share):
                with self._lock:
                    self._running[name] = running[name] = share
                self._pool.submit(self._work_on_key, job.kind, job.key)
        return 0 if upcoming else longest

    def _work_on_key(self, kind: JobKind, key: str) -> None:
        name, rest = f"{kind}:{key}", 0.0
        try:
            work(self.service, kind, key)
        except Busy:
            rest = LOOK_AGAIN
        except Exception as error:
            rest = 2
            log.error("store_failed", job=kind, key=key, problem=str(error), exc_info=not isinstance(error, Refusal))
        with self._lock:
            del self._running[name]
            if rest:
                self._resting[name] = self.service.now() + rest
        self.service.store.signals.job_added.set()

    def finish(self) -> None:
        """Let the work in progress end, so that a send records its outcome."""
        self._pool.shutdown(cancel_futures=True)


def _has_room(running: Mapping[str, str], share: str) -> bool:
    in_use = Counter(running.values())
    if share == "stop":
        return in_use["stop"] < STOPPING_THREADS
    return len(running) - in_use["stop"] < THREADS and in_use[share] < SHARES.get(share, THREADS)
