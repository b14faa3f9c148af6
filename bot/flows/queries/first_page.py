"""An owner's three questions, answered from one reading of the store."""

from typing import NamedTuple

from bot.domain.roles import Caller
from bot.flows.audit import needs
from bot.flows.queries import activity, entries, finished_work
from bot.flows.service import Service


class FirstPage(NamedTuple):
    """What needs the owner, what was finished, and what the agents do."""

    at: float
    entries: list[entries.Entry]
    open_requests: int  # also those that have no entry
    finished: finished_work.FinishedWork
    activity: activity.Activity


def gather(service: Service, caller: Caller, most_entries: int | None) -> FirstPage:
    """Gather what the first page shows, with entries for at most that many of the owner requests."""
    with service.store.read() as tx:
        listed = list(needs.all_requests(tx))
        return FirstPage(
            at=tx.now,
            entries=[entries.entry_of_request(tx, each) for each in listed[:most_entries]],
            open_requests=len(listed),
            finished=finished_work.since_last_look(tx, caller),
            activity=activity.look(service, tx),
        )
