"""How much an agent has put into a handoff: the time that it spent in turns, and its tokens."""

from collections.abc import Iterable
from typing import NamedTuple

from bot.domain.agents import Tokens
from bot.domain.handoffs.handoff import Handoff


class Effort(NamedTuple):
    """Each figure is None where it is not known."""

    seconds: int | None
    tokens: Tokens | None


def sum_effort(handoffs: Iterable[Handoff], now: float) -> Effort:
    """Add up every turn and every conversation of the handoffs."""
    turns: list[float] = []
    counts: list[Tokens] = []
    for handoff in handoffs:
        if any(attempt.session.has_pane for attempt in handoff.written):  # no other agent shows its turns
            turns.append(handoff.turn_time.total(now))
        counts += handoff.work.tokens.values()
    return Effort(round(sum(turns)) if turns else None, sum(counts[1:], counts[0]) if counts else None)
