"""What was finished since a person last looked, by the audit log's account of when."""

from datetime import datetime
from typing import NamedTuple

from bot.domain.handoffs.effort import Effort, sum_effort
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, State
from bot.domain.periods import DAY
from bot.domain.roles import Caller
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.audit_search import Scope, Search

VISIT_GAP = 1800  # seconds without a look, after which the next look begins a new visit
MOST_NEW, MOST_EARLIER = 50, 5
_LOOK_BACK = 7 * DAY
_STEPS = (
    "complete",
    "evidence",
    "verify",
    "verify_override",
    "fail",
    "lose",
    "drop_pull",
    "reject",
    "expire",
    "cancel",
)
_WITH_LAST_WORDS = (State.FAILED, State.REJECTED, State.CANCELLED)


class Finished(NamedTuple):
    """A handoff that was completed or has ended."""

    handoff: Handoff
    at: str
    effort: Effort  # with that of its rounds and reviews
    last_words: str


class FinishedWork(NamedTuple):
    """The finished work on the first page, newest first."""

    since: float  # the end of the person's last visit, or 0 if this is their first
    new: list[Finished]
    has_more: bool  # that is new
    earlier: list[Finished]


def note_look(service: Service, caller: Caller, at: float) -> None:
    """Remember that a person has seen the first page as it was at that time."""
    with service.store.write() as tx:
        stored = tx.meta.looked_at.of(caller.name)
        previous, last = stored.get()
        if last < (at := min(at, tx.now)):
            stored.set((last if at - last > VISIT_GAP else previous, at))


def since_last_look(tx: Transaction, caller: Caller) -> FinishedWork:
    """List what was finished since this person's last visit, and a little of what came before.

    The list stays the same throughout a visit, so that opening one handoff does not hide the others.
    """
    previous, last = tx.meta.looked_at.of(caller.name).get()
    since = last if tx.now - last > VISIT_GAP else previous
    search = Search(tx.connection, Scope(min(since or tx.now, tx.now - _LOOK_BACK), tx.now + 1))
    records, more = search.newest([("lifecycle", step) for step in _STEPS], 4 * MOST_NEW, None)
    times: dict[str, str] = {}
    for record in records:
        times.setdefault(record["handoff_id"], record["at"])
    new: list[Finished] = []
    earlier: list[Finished] = []
    for handoff_id, at in times.items():
        is_new = datetime.fromisoformat(at).timestamp() >= int(since)
        if len(new) == MOST_NEW or len(earlier) == MOST_EARLIER:
            return FinishedWork(since, new, is_new, earlier)
        handoff = tx.handoffs.find(handoff_id)
        if handoff and handoff.shown and not handoff.is_part and handoff.state not in UNFINISHED:
            (new if is_new else earlier).append(_describe(tx, handoff, at))
    return FinishedWork(since, new, more is not None and not earlier, earlier)


def last_words(tx: Transaction, handoff_id: str, state: str) -> str:
    """Give what was said when a handoff was given up or cancelled, which is the real reason for its end."""
    note = tx.notes.last_summary(handoff_id) if state in _WITH_LAST_WORDS else None
    return note.text if note and note.kind in ("fail", "reject", "cancel") else ""


def _describe(tx: Transaction, handoff: Handoff, at: str) -> Finished:
    has_parts = handoff.is_loop or handoff.target.reviewer or handoff.brief.verifier
    parts = handoff.parts_among(tx.handoffs.of_task(handoff.task)) if has_parts else []
    return Finished(handoff, at, sum_effort([handoff, *parts], tx.now), last_words(tx, handoff.id, handoff.state))
