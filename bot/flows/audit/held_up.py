"""What waits behind a handoff, and so goes on once its owner request is settled."""

from collections import defaultdict
from typing import NamedTuple

from bot.domain.errors import WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT
from bot.store.database import Transaction


class HeldUp(NamedTuple):
    """The work that waits behind one handoff."""

    dependants: tuple[str, ...] = ()  # the items that wait for it, directly or through others
    stops_agent: bool = False  # its agent has begun, and cannot go on
    is_mid_turn: bool = False
    queued: int = 0  # for the agent or the place in a pool that it keeps meanwhile

    @property
    def weight(self) -> tuple[int, bool, bool]:
        """How much that is, for sorting. An agent that stands still counts as one piece of work, and wins a tie."""
        return len(self.dependants) + self.queued + self.stops_agent, self.stops_agent, self.is_mid_turn


class Backlog:
    """All work that waits, read once."""

    def __init__(self, tx: Transaction) -> None:
        self._queued = tx.queues.lengths()
        self._waiting_for: defaultdict[str, list[Handoff]] = defaultdict(list)
        for handoff in tx.handoffs.with_reason(WaitKind.DEPENDENCY_PENDING):
            for name in handoff.at_gate.blocked_by:
                self._waiting_for[name].append(handoff)
        for handoff in tx.handoffs.with_links():  # stacked work goes on, but cannot be merged before its base
            if (stack := handoff.stack) and (stack.footing.base or stack.is_in_trouble):
                self._waiting_for[(stack.footing.base or stack.below[-1]).task].append(handoff)

    def behind(self, handoff: Handoff | None) -> HeldUp:
        """Give what waits behind a handoff."""
        if not handoff:
            return HeldUp()
        keeps_place = handoff.live and (handoff.holds_agent or handoff.takes_place)
        stops_agent = keeps_place or handoff.state in WITH_AGENT or bool(handoff.open_permission_requests)
        queue = handoff.window.pool if handoff.window else handoff.agent or ""
        others_queued = self._queued.get(queue, 0) - (queue in handoff.target.waiting_for)
        return HeldUp(
            dependants=self._find_dependants(handoff),
            stops_agent=stops_agent,
            is_mid_turn=stops_agent and handoff.mid_turn,
            queued=others_queued if keeps_place else 0,
        )

    def _find_dependants(self, handoff: Handoff) -> tuple[str, ...]:
        found = [handoff]
        seen = {handoff.id}
        for each in found:  # which grows on the way
            for name in (each.task, each.id, each.source.previous or ""):
                new = [other for other in self._waiting_for.get(name, ()) if other.id not in seen]
                seen.update(other.id for other in new)
                found += new
        return tuple(dict.fromkeys(each.task for each in found[1:]))
