"""What each agent is doing now, and what comes next. It is all from the store, so no machine is waited for."""

from typing import Literal, NamedTuple

from bot.domain.errors import Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, UNSENT, WITH_AGENT
from bot.domain.values import iso
from bot.flows.queries import agent_list
from bot.flows.queries.entries import Entry, entry_of_handoff
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter

MOST_QUEUED = 10  # that are shown of one queue
MOST_WAITING = 20
_MOST_READ = 100


class Task(NamedTuple):
    """A handoff that has an agent, or a place in a pool."""

    entry: Entry
    doing: Literal["starting", "working", "waiting"]
    reason: Reason | None
    since: str


class Worker(NamedTuple):
    """One of the policy's agents, or a pool of them."""

    name: str
    size: int | None  # of a pool
    state: str  # of an agent, as it was last seen
    trouble: str  # why a pool is paused, or what an agent's pane shows
    tasks: list[Task]
    queue: list[Handoff]  # its front, in order
    queued: int

    def count_tasks(self, *doings: str) -> int:
        """Count its tasks that are in one of these conditions."""
        return sum(task.doing in doings for task in self.tasks)


class Activity(NamedTuple):
    """All work that is unfinished."""

    workers: list[Worker]
    waiting: list[tuple[Handoff, str]]  # for something other than a free agent, and since when
    has_more_waiting: bool
    is_paused: bool


def look(service: Service, tx: Transaction) -> Activity:
    """Gather each agent's and each pool's work and queue, and the work that is with neither."""
    workers = []
    troubles, lengths = tx.meta.pool_troubles.get(), tx.queues.lengths()
    for name, pool in service.policy.pools.items():
        tasks = [
            _describe_task(tx, each)
            for each in tx.handoffs.in_pool(name)
            if each.takes_place or each.state in WITH_AGENT
        ]
        state, trouble = ("paused", troubles[name].reason.message) if name in troubles else ("", "")
        workers.append(Worker(name, pool.size, state, trouble, tasks, _read_queue(tx, name), lengths.get(name, 0)))
    for agent in agent_list.as_last_seen(service, tx):
        tasks = [_describe_task(tx, agent.holds)] if agent.holds else []
        queue = _read_queue(tx, agent.name) if agent.queued else []
        workers.append(Worker(agent.name, None, agent.state, agent.detail, tasks, queue, agent.queued))
    shown = {task.entry.handoff.id for worker in workers for task in worker.tasks if task.entry.handoff}
    names = {worker.name for worker in workers}
    live = tx.handoffs.newest(Filter(live=True), _MOST_READ)
    waiting = [
        (each, _waits_since(each))
        for each in sorted(live, key=lambda each: each.rank)
        if each.shown and each.state in UNFINISHED and each.id not in shown
        if names.isdisjoint(each.target.waiting_for) and (each.reason or not each.is_loop)
    ]
    has_more = len(waiting) > MOST_WAITING or len(live) == _MOST_READ
    return Activity(workers, waiting[:MOST_WAITING], has_more, tx.meta.paused_at.get() is not None)


def _read_queue(tx: Transaction, name: str) -> list[Handoff]:
    return [tx.handoffs.get(entry.handoff_id) for entry in tx.queues.front(name, MOST_QUEUED)]


def _waits_since(handoff: Handoff) -> str:
    asked = handoff.open_permission_requests or handoff.open_questions
    return iso(asked[0].at if asked else handoff.patience.since or handoff.created_at)


def _describe_task(tx: Transaction, handoff: Handoff) -> Task:
    entry = entry_of_handoff(tx, handoff)
    window, attempt = handoff.window, handoff.last_attempt
    if window and window.stage != "open":
        return Task(entry, "starting", None, iso(window.since))
    if handoff.reason or handoff.state in UNSENT or not attempt:
        return Task(entry, "waiting", handoff.reason, _waits_since(handoff))
    return Task(entry, "working", None, iso(attempt.at))
