"""Watching one machine's agents: receipts, ends of turns, dialogs, limits, lost sessions, and whose turn it is."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from bot.domain import turns
from bot.domain.agents import INBOX, AgentState, MachineStatus, Sighting
from bot.domain.authorization import agent_checks
from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.flows.agents import lookup, machines
from bot.flows.background import restarts, turn_tracking
from bot.flows.policy import logins
from bot.flows.pools import absences
from bot.flows.service import Service
from bot.store.backends.leases import Busy
from bot.store.database import Transaction
from bot.store.tables.jobs import Job
from bot.store.tables.queues import Entry

SURVEY_SECONDS = 15  # agents with no work are looked at this often, for the pages and for other replicas
ABSENCE_SECONDS = 2  # how often a machine that a pool waits for is tried
GH_SECONDS = 60  # how often `gh` is asked whom it is set up for
DIALOG_GRACE = 15  # seconds for a dialog's hook to start on a busy machine, or for an answered dialog to go
_AGENT_FAULTS = (Kind.AGENT_NOT_FOUND, Kind.AGENT_BLOCKED, WaitKind.WRONG_REPOSITORY, Kind.TIMEOUT, Kind.COMMAND_FAILED)
_AGENT_STATES = (
    *_AGENT_FAULTS,
    WaitKind.MODEL_FAULT,
    WaitKind.CONTEXT_FULL,
    WaitKind.WORKER_UNAVAILABLE,
    Kind.AGENT_STATE_UNKNOWN,
)


@dataclass
class _Reminder:
    situation: object
    wait: float = 2
    due_at: float = 0


class PaneWatcher:
    def __init__(self, service: Service, machine: str) -> None:
        self.service, self.machine = service, machine
        self._has_panes = machine != INBOX
        self._survey = MachineStatus(at=0)
        self._reminders: dict[str, _Reminder] = {}
        self._loaded: tuple[int, float] = (-1, 0)
        self._handoffs: dict[str, Handoff] = {}
        self._fronts: dict[str, Entry] = {}
        self._places_taken: dict[str, int] = {}  # of each pool that has a queue
        self._paused: set[str] = set()
        self._blocked_since: dict[str, float] = {}
        self._asked_gh_at = self._followed_absences_at = 0.0
        self._to_sync: set[str] = set()  # agents that share a queue have the same task in front

    def look(self) -> float:
        """One round. Gives the seconds until the next, which grow with the number of panes."""
        service = self.service
        # A window that no pool has shows whether the machine can be reached.
        own = [
            name
            for name in (*service.policy.agents, *(f"{pool}/none" for pool in service.policy.pools))
            if self._is_here(name)
        ]
        self._load()  # before the look, so that no handoff is judged by a sighting older than itself
        names = {*self._fronts, *(handoff.agent for handoff in self._handoffs.values() if handoff.agent)}
        names -= service.policy.pools.keys()
        surveying = service.now() - self._survey.at >= SURVEY_SECONDS
        seen = self._look_at(names | set(own) if surveying else names)
        blocked = (
            name for name, each in seen.items() if isinstance(each, Sighting) and each.state is AgentState.BLOCKED
        )
        self._blocked_since = {name: self._blocked_since.get(name, service.now()) for name in blocked}
        for handoff in self._handoffs.values():
            with suppress(Busy):  # a send to that pane is under way
                self._follow(handoff, seen[handoff.agent or ""])
        self._remind_queues(seen)
        self._store_jobs()
        self._record(seen, surveying=surveying)
        if surveying:
            restarts.close_revived_windows(service, self.machine)
            self._pause_unseen_pools(seen)
        if self._paused and service.now() - self._followed_absences_at >= ABSENCE_SECONDS:
            absences.follow_absences(service, self.machine)
            self._followed_absences_at = service.now()
        if service.now() - self._asked_gh_at >= GH_SECONDS:
            self._asked_gh_at = service.now()
            for machine in logins.unnamed_machines(service.policy):
                if machines.root_machine(service, machine) == self.machine:
                    logins.ask_gh(service, machine)
        return 0.3 + 0.04 * len(names)

    def _is_here(self, name: str) -> bool:
        return machines.root_machine(self.service, lookup.agent_named(self.service, name).machine) == self.machine

    def _load(self) -> None:
        store = self.service.store
        generation, at = self._loaded
        if generation == store.signals.generation and store.clock.now() - at < SURVEY_SECONDS:
            return
        self._loaded = store.signals.generation, store.clock.now()
        with store.read() as tx:
            known = {(handoff.id, handoff.revision): handoff for handoff in self._handoffs.values()}
            watched = tx.handoffs.watched(self.machine).items()
            self._handoffs = {key[0]: known.get(key) or tx.handoffs.get(key[0]) for key in watched}
            at_work = {handoff.agent for handoff in self._handoffs.values()}
            queued_here = (agent for agent in tx.queues.lengths() if agent in at_work or self._is_here(agent))
            fronts = {agent: tx.queues.front(agent)[0] for agent in queued_here}
            # A start gives its own cue when it is over. One before that would hold the item while the agent gets ready.
            self._fronts = {agent: front for agent, front in fronts.items() if not _is_starting(tx, agent, front)}
            pools = self._fronts.keys() & self.service.policy.pools.keys()
            self._paused = set(tx.meta.pool_troubles.get()) if self.service.policy.pools else set()
            self._places_taken = {pool: sum(each.takes_place for each in tx.handoffs.in_pool(pool)) for pool in pools}

    def _look_at(self, names: set[str]) -> dict[str, Sighting | Reason]:
        of_handoffs = {each.agent: lookup.agent_of(self.service, each) for each in self._handoffs.values()}
        agents = (of_handoffs.get(name) or lookup.agent_named(self.service, name) for name in names)
        return lookup.look_at_all(self.service, agents)

    def _follow(self, handoff: Handoff, sighting: Sighting | Reason) -> None:
        if handoff.state in UNSENT and not handoff.in_flight:
            assert handoff.session
            if isinstance(sighting, Sighting) and agent_checks.session_change(handoff.session, sighting.session):
                self._remind(handoff.id, handoff.task, sighting.session, again=True)
        elif not self._is_dialog_new(handoff):
            turn_tracking.follow(self.service, handoff, sighting)

    def _pause_unseen_pools(self, seen: Mapping[str, Sighting | Reason]) -> None:
        unseen = (each for each in self._handoffs.values() if isinstance(seen[each.agent or ""], Reason))
        for handoff in {each.window.pool: each for each in unseen if each.window and each.window.is_active}.values():
            absences.pause_if_absent(self.service, handoff)

    def _is_dialog_new(self, handoff: Handoff) -> bool:
        since = self._blocked_since.get(handoff.agent or "")
        is_known = handoff.open_permission_requests or (handoff.look and handoff.look.state is AgentState.BLOCKED)
        is_news = since is not None and not is_known and not handoff.in_flight and not handoff.unsettled
        return is_news and self.service.now() - max(since or 0, _last_permission_answer(handoff)) < DIALOG_GRACE

    def _remind_queues(self, seen: Mapping[str, Sighting | Reason]) -> None:
        """Sync the first in each queue when its agent's state changes, and now and then while the agent is free."""
        holders = {handoff.agent: handoff.id for handoff in self._handoffs.values() if handoff.holds_agent}
        for agent, front in self._fronts.items():
            if pool := self.service.policy.pools.get(agent):
                taken = self._places_taken.get(agent, 0)
                self._remind(agent, front.task, (front, taken), again=taken < pool.size and agent not in self._paused)
                continue
            sighting, holder = seen[agent], holders.get(agent)
            # What the agent holds goes first, whatever is ahead of it in the queue.
            waiting = (
                each for each in self._handoffs.values() if each.agent == agent and agent in each.target.waiting_for
            )
            own = [each for each in waiting if holder in (each.id, each.brief.parent)]
            if holder and own:
                front, holder = Entry(own[0].id, own[0].task), None
            state = sighting.state if isinstance(sighting, Sighting) else sighting.kind
            is_free = not holder and isinstance(sighting, Sighting) and turns.is_at_prompt(sighting) and self._has_panes
            self._remind(agent, front.task, (front, holder or state), again=is_free)
        for key in set(self._reminders) - {*self._fronts, *self._handoffs}:
            del self._reminders[key]

    def _remind(self, key: str, task: str, situation: object, *, again: bool) -> None:
        reminder, now = self._reminders.get(key), self.service.now()
        if reminder is None or reminder.situation != situation:
            reminder = _Reminder(situation)
        elif again and now >= reminder.due_at:
            reminder.wait = min(reminder.wait * 2, 30)
        else:
            return
        self._to_sync.add(task)
        reminder.due_at, self._reminders[key] = now + reminder.wait, reminder

    def _store_jobs(self) -> None:
        store = self.service.store
        host = self.service.settings.hostname if store.backend.shared and self._has_panes else None
        store.add_jobs(*(Job("item", task, host=host) for task in self._to_sync))
        self._to_sync.clear()

    def _record(self, seen: Mapping[str, Sighting | Reason], *, surveying: bool) -> None:
        before = self._survey
        agents = {
            name: each
            for name, each in (({} if surveying else before.agents) | dict(seen)).items()
            if isinstance(each, Sighting)
        }
        moved = [name for name in seen if _state(agents.get(name)) != _state(before.agents.get(name))]
        if not moved and not surveying:
            return
        faults = (each for each in seen.values() if isinstance(each, Reason) and each.kind != Kind.AGENT_NOT_FOUND)
        with self.service.store.write() as tx:
            counts = (tx.sightings.get(self.machine) or before).changes
            counts = {
                name: count for name, count in counts.items() if name in agents or name in self.service.policy.agents
            }
            changes = counts | {name: counts.get(name, 0) + 1 for name in moved}
            survey = MachineStatus(at=tx.now, agents=agents, changes=changes, fault=next(faults, None))
            tx.sightings.save(self.machine, survey)
            if any(name in agents and _place(agents[name]) != _place(before.agents.get(name)) for name in moved):
                stranded = {record.ref for record in tx.items.refused(*_AGENT_FAULTS)}
                waiting = (handoff for handoff in tx.handoffs.with_reason(*_AGENT_FAULTS) if handoff.wants_sending)
                stranded |= {handoff.task for handoff in waiting if not handoff.target.waiting_for}
                tx.jobs.add(*(Job("item", ref) for ref in stranded))
            # Only the first in a queue is reminded, but those behind it may still give the agent's earlier state.
            outdated = (
                each for each in tx.handoffs.with_reason(*_AGENT_STATES) if {*moved} & {*each.target.waiting_for}
            )
            tx.jobs.add(*(Job("item", handoff.task) for handoff in outdated))
        self._survey = survey if surveying else survey.model_copy(update={"at": before.at})


def _last_permission_answer(handoff: Handoff) -> float:
    return max((each.resolution.at for each in handoff.requests if each.hook and each.resolution), default=0)


def _state(sighting: Sighting | None) -> object:
    return sighting and (sighting.state, sighting.fault, sighting.session, sighting.cwd)


def _place(sighting: Sighting | None) -> object:
    """What decides whether an agent can be drafted for, or given work in a repository."""
    return sighting and (sighting.session.process, sighting.cwd, sighting.state is AgentState.BLOCKED)


def _is_starting(tx: Transaction, agent: str, front: Entry) -> bool:
    window = tx.handoffs.get(front.handoff_id).window if "/" in agent else None
    return window is not None and window.agent == agent and window.stage in ("starting", "launched")
