"""Each agent's queue: the authorized messages that wait for it, in order."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from bot.domain.handoffs.handoff import Handoff
from bot.store.tables.columns import queue
from bot.store.tables.rows import Rows

_ORDER = (queue.c.urgency, queue.c.at, queue.c.event_id, queue.c.handoff_id)


class Entry(NamedTuple):
    """A handoff in a queue, with its task."""

    handoff_id: str
    task: str


class Queues(Rows):
    """The queues of all agents and pools."""

    def place(self, handoff: Handoff) -> set[str]:
        """Put a handoff in the queues of its `waiting_for` and no others. Return the agents whose queues changed."""
        mine = queue.c.handoff_id == handoff.id
        before = set(self.connection.execute(select(queue.c.agent, queue.c.task, *_ORDER).where(mine)))
        after = {(agent, handoff.task, *handoff.rank, handoff.id) for agent in handoff.target.waiting_for}
        if before != after:
            self.connection.execute(queue.delete().where(mine))
            names = ("agent", "task", *(column.name for column in _ORDER))
            for row in after:
                self.connection.execute(queue.insert(), dict(zip(names, row, strict=True)))
        return {row[0] for row in before ^ after}

    def agents_of(self, handoff_id: str) -> list[str]:
        """List the agents in whose queues a handoff stands."""
        return list(self._values(queue.c.agent, queue.c.handoff_id, handoff_id))

    def front(self, agent: str, limit: int | None = 1) -> list[Entry]:
        """List the first entries of an agent's queue, in order."""
        query = select(queue.c.handoff_id, queue.c.task).where(queue.c.agent == agent).order_by(*_ORDER).limit(limit)
        return [Entry(*row) for row in self.connection.execute(query)]

    def is_behind(self, handoff: Handoff, agent: str) -> bool:
        """Tell whether another handoff goes before this one in an agent's queue."""
        query = select(*_ORDER).where(queue.c.agent == agent).order_by(*_ORDER).limit(1)
        first = self.connection.execute(query).first()
        return first is not None and first.handoff_id != handoff.id and tuple(first) < (*handoff.rank, handoff.id)

    def lengths(self, agents: Sequence[str] | None = None) -> dict[str, int]:
        """Return the length of each queue that is not empty, of these agents or of all."""
        query = select(queue.c.agent, func.count()).group_by(queue.c.agent)
        query = query if agents is None else query.where(queue.c.agent.in_(agents))
        return dict(self.connection.execute(query).all())
