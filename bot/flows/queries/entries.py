"""An entry of a page: an owner request or a handoff, with what it takes to decide and the steps that are offered."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.domain.errors import Kind, Refusal
from bot.domain.handoffs import calls
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.offered_acts import Offer, offers_for, what_was_shown
from bot.domain.operations import results
from bot.domain.owner_requests import OwnerRequest
from bot.domain.passkeys import passages
from bot.domain.passkeys.passages import Passage
from bot.domain.policy.model import Rule
from bot.domain.values import canonical, sha256
from bot.flows.audit import needs
from bot.flows.audit.held_up import HeldUp
from bot.flows.service import Service
from bot.store.database import Transaction


class Entry(NamedTuple):
    """One thing on which an owner can act. It has a request, a handoff or both."""

    id: str
    offers: Sequence[Offer]
    handoff: Handoff | None
    request: OwnerRequest | None = None
    need: results.Need | None = None  # the request, as `report` gives it
    held_up: HeldUp = HeldUp()

    @property
    def shown(self) -> str:
        """The digest of its handoff's work, which an act sends back."""
        return what_was_shown(self.handoff) if self.handoff else ""

    @property
    def key(self) -> str:
        """A digest of the entry, which changes when there is something else to decide."""
        return sha256(canonical([self.request and self.request.text, self.offers, self.shows_work and self.shown]))[:16]

    @property
    def passages(self) -> Sequence[Passage]:
        """What people have written in its brief, without the fixed wording."""
        return passages.of_brief(self.handoff.text, self.handoff.brief, Rule()) if self.handoff else ()

    @property
    def shows_work(self) -> bool:
        """Whether it is about completed work, and not about one question of the agent or one act."""
        is_asked = self.request is not None and bool(self.request.hook or self.request.act)
        return self.handoff is not None and self.handoff.state is State.COMPLETED and not is_asked


def entry_of_request(tx: Transaction, listed: needs.Listed) -> Entry:
    """Make the entry of an owner request."""
    return Entry(
        id=f"need-{listed.request.id}",
        offers=offers_for(listed.request, listed.handoff),
        handoff=listed.handoff,
        request=listed.request,
        need=needs.as_need(tx, listed),
        held_up=listed.held_up,
    )


def entry_of_handoff(tx: Transaction, handoff: Handoff) -> Entry:
    """Make an entry with a handoff's own steps, whether or not it needs the owner."""
    offers = offers_for(None, handoff, can_be_retried=not handoff.live and _can_be_retried(tx, handoff))
    return Entry(f"steps-{handoff.id}", offers, handoff)


def _can_be_retried(tx: Transaction, handoff: Handoff) -> bool:
    record = tx.items.get(handoff.task)
    is_covered = record.is_open and (record.labelled or not handoff.is_label_made)
    return calls.is_current(handoff, tx.handoffs.of_task(handoff.task), can_be_retried=is_covered)


def entries_about(tx: Transaction, handoff: Handoff | None, item: str) -> list[Entry]:
    """List the entries on the page of a handoff, or of an item that has none. Together they offer every step."""
    found = [
        entry_of_request(tx, listed)
        for listed in needs.all_requests(tx)
        if listed.request.item == item and (not listed.handoff or (handoff and listed.handoff.id == handoff.id))
    ]
    has_steps = any(entry.handoff and entry.request and not entry.request.act for entry in found)
    return [*found, entry_of_handoff(tx, handoff)] if handoff and not has_steps else found


def require_as_shown(service: Service, handoff_id: str, shown: str) -> None:
    """Refuse a step on work that is no longer what the page showed."""
    with service.store.read() as tx:
        handoff = tx.handoffs.get(handoff_id)
    if what_was_shown(handoff) != shown:
        message = f"The work has changed since this page showed it, and is now {handoff.state}. Nothing was done."
        raise Refusal(Kind.INVALID_STATE, message, "Load the page again, and read it anew.")
