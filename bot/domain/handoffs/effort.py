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
        turns += _measure_turns(handoff, now)
        counts += handoff.work.tokens.values()
    return Effort(round(sum(turns)) if turns else None, sum(counts[1:], counts[0]) if counts else None)


def _measure_turns(handoff: Handoff, now: float) -> list[float]:
    """Return the seconds of each turn. One whose end was never seen lasts until the next message or the handoff's end.

    The turns of an agent that fetches its own work cannot be seen, and are left out.
    """
    attempts = handoff.written
    end_of_handoff = now if handoff.live else handoff.times.since
    latest_ends = [*(attempt.at for attempt in attempts[1:]), end_of_handoff]
    return [
        max((attempt.turn_ended_at or latest_end) - attempt.at, 0)
        for attempt, latest_end in zip(attempts, latest_ends, strict=False)
        if attempt.session.machine != "inbox"
    ]
