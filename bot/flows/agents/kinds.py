"""One interface for an agent in a pane, one that a pool starts, and one that fetches its work."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from bot.domain.agents import INBOX, AgentState, Delivery, Mark, Session, Sighting, Turn
from bot.domain.authorization.agent_checks import Candidate
from bot.domain.errors import Kind, Reason, Refusal
from bot.flows.agents import machines
from bot.flows.service import Service


@dataclass(frozen=True)
class Agent(ABC):
    """Whoever a message can go to. What has no pane gives no marks, no turns and no replies."""

    service: Service
    name: str
    machine: str

    fetches_its_work = False

    @abstractmethod
    def look(self) -> Sighting | Reason:
        """See what it is doing now, or say why it cannot be seen."""

    def candidate(self, *, fresh: bool) -> Candidate:
        """Give what the gate needs to know of it from outside the store. `fresh` adds whether its tree is clean."""
        table = self.service.policy.agents.get(self.name)
        repos = table.repos if table else None
        return Candidate(self.name, self.look(), login=self.service.policy.login_of(self.name), repos=repos or ())

    def mark(self, sighting: Sighting) -> Mark:
        """Note where its records stand, just before a send."""
        return {}

    def send(self, sighting: Sighting, text: str, mark: Mark) -> Delivery:
        """Hand it a message, once. Only `flows/sending/delivery.py` calls this."""
        return Delivery(outcome="agent_not_found", detail="no agent is there")

    def turn(self, session: Session, text: str, mark: Mark) -> Turn:
        """Give what its own records say of a message since the mark."""
        return Turn()

    def is_untouched(self, session: Session, mark: Mark) -> bool:
        """Tell whether its records prove that nothing has reached it since the mark."""
        return False

    def reply(self, session: Session, text: str, mark: Mark) -> str | None:
        """Give its last words in the turn that a message started."""
        return None

    def can_reset(self, sighting: Sighting) -> bool:
        """Tell whether it can be given a fresh context."""
        return False


class InboxAgent(Agent):
    """An agent that lives outside any multiplexer. A message reaches it as the answer to its own `inbox`."""

    fetches_its_work = True

    def look(self) -> Sighting:
        """Take it to be ready, as it asks only when it is."""
        session = Session(machine=INBOX, host=INBOX, agent_id=self.name, harness=INBOX, process=INBOX)
        return Sighting(session=session, state=AgentState.IDLE, started_at=0)

    def send(self, sighting: Sighting, text: str, mark: Mark) -> Delivery:
        """Count the fetch as the receipt."""
        return Delivery(outcome="delivered", receipt="fetch")


@dataclass(frozen=True)
class PaneAgent(Agent):
    """An agent that the owner has started in a pane."""

    pane: str

    def look(self) -> Sighting | Reason:
        """Look at its pane, or take another replica's last look if that one serves its machine."""
        if not self.machine:
            message = f"The policy has no agent `{self.name}`."
            return Reason(Kind.AGENT_NOT_FOUND, message, "Add it to the policy, or name another.")
        if machines.served_elsewhere(self.service, self.machine):
            return machines.last_seen_elsewhere(self.service, self.machine, self.name) or self.not_found()
        return look_at_panes(self.service, self.machine, [self])[self.name]

    def not_found(self) -> Reason:
        """Say that its pane has no agent."""
        next_step = "Start it there, or correct its `pane` in the policy; `coordinator agents` lists what runs."
        return Reason(Kind.AGENT_NOT_FOUND, f"No known agent is running in the pane of `{self.name}`.", next_step)

    def candidate(self, *, fresh: bool) -> Candidate:
        """Give its sighting and age, with the repositories and the state of its checkout."""
        service = self.service
        table = self.service.policy.agents.get(self.name)
        sighting = self.look()
        login = service.policy.login_of(self.name)
        repos = table.repos if table else None
        if isinstance(sighting, Reason):
            return Candidate(self.name, sighting, login=login, repos=repos or ())
        dirty = False
        if sighting.cwd and not machines.served_elsewhere(service, sighting.session.machine):
            try:
                workspace = service.machines.workspace(sighting.session.machine)
                repos = with_new_names(service, workspace.remotes(sighting.cwd)) if repos is None else repos
                dirty = fresh and workspace.is_dirty(sighting.cwd)
            except Refusal as refusal:
                return Candidate(self.name, refusal.reason, login=login, repos=repos or ())
        return Candidate(self.name, sighting, service.now() - sighting.started_at, login, repos or (), dirty)

    def mark(self, sighting: Sighting) -> Mark:
        """Note where its transcript and hook log stand."""
        return self.service.machines.mark(sighting)

    def send(self, sighting: Sighting, text: str, mark: Mark) -> Delivery:
        """Type the text into its pane."""
        return self.service.machines.send(sighting, text, mark)

    def turn(self, session: Session, text: str, mark: Mark) -> Turn:
        """Look for the message in its transcript and hook log."""
        return self.service.machines.turn(session, text, mark)

    def is_untouched(self, session: Session, mark: Mark) -> bool:
        """Tell whether its prompt is empty, and its records have not grown."""
        return self.service.machines.is_untouched(session, mark)

    def reply(self, session: Session, text: str, mark: Mark) -> str | None:
        """Read its last words, if this replica serves its machine."""
        return self.service.machines.reply(session, text, mark)

    def can_reset(self, sighting: Sighting) -> bool:
        """Tell whether its harness has a command for a fresh context."""
        return self.service.machines.can_reset(sighting)


class PoolAgent(PaneAgent):
    """An agent that a pool has started in a window, for one handoff. Its name is `POOL/WINDOW`."""

    @classmethod
    def in_window(cls, service: Service, machine: str, pool: str, window: str) -> "PoolAgent":
        """Give the agent in a window. That needs no pool in the policy, so work outlives an edit of the policy."""
        pane = window
        with suppress(Refusal):  # its machine is another replica's, where no pane is needed here
            pane = service.machines.windows(machine).target(pool, window)
        return cls(service, f"{pool}/{window}", machine, pane)

    def candidate(self, *, fresh: bool) -> Candidate:
        """Give its sighting and age. Its repository was made for its handoff, so git is not asked about that."""
        seen = self.look()
        login = self.service.policy.login_of(self.name)
        if isinstance(seen, Reason):
            return Candidate(self.name, seen, login=login)
        return Candidate(self.name, seen, self.service.now() - seen.started_at, login)


class PoolVacancy(Agent):
    """The agent that a pool has yet to start. Its name is the pool's."""

    def look(self) -> Reason:
        """Say that there is nothing to see yet."""
        message = f"`{self.name}` is a pool, whose agents are started for a label's brief."
        return Reason(Kind.AGENT_NOT_FOUND, message, "Name one of the agents that `coordinator agents` lists.")

    def candidate(self, *, fresh: bool) -> Candidate:
        """Give the repositories of its checkouts. If those cannot be told, the start meets the fault and reports it."""
        pool = self.service.policy.pools[self.name]
        repos = tuple[str, ...]()
        with suppress(Refusal):
            repos = with_new_names(self.service, self.service.machines.windows(pool.machine).repos(pool))
        return Candidate(self.name, None, login=pool.github, repos=repos)


def look_at_panes(service: Service, machine: str, agents: Iterable[PaneAgent]) -> dict[str, Sighting | Reason]:
    """Look at several agents of one machine with one request. Gives what is seen of each, by its name."""
    agents = list(agents)
    try:
        found = service.machines.look(machine, [agent.pane for agent in agents])
    except Refusal as refusal:
        return {agent.name: refusal.reason for agent in agents}
    return {agent.name: found.get(agent.pane) or agent.not_found() for agent in agents}


def with_new_names(service: Service, remotes: Iterable[str]) -> tuple[str, ...]:
    """Add the present name of each renamed repository, as a checkout's remote keeps working under the old one."""
    remotes = tuple(remotes)
    with service.store.read() as tx:
        renames = tx.meta.renames.get()
    return (*remotes, *(new for new, old in renames.items() if old in remotes))
