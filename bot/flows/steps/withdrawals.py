"""Withdrawing an approver's words whose comment or review is edited or deleted before they are sent."""

from bot.domain.authorization.gate import WITHDRAWN
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Item
from bot.domain.roles import Written
from bot.flows.handoffs import loose_ends, transitions
from bot.flows.items import written
from bot.flows.service import Service
from bot.store.database import Transaction


def withdraw_changed(service: Service, task: str, item: Item | None = None) -> None:
    """Drop each of the task's follow-ups and unsigned acts that quotes words which no longer stand on GitHub."""
    with service.store.read() as tx:
        handoffs = tx.handoffs.of_task(task)
    for handoff in handoffs:
        for key, sources in _waiting_words(handoff).items():
            if sources and not written.stands(service, sources, item):
                with service.store.write() as tx:
                    _withdraw_words(service, tx, tx.handoffs.get(handoff.id), key)


def has_words_waiting(handoff: Handoff) -> bool:
    """Tell whether something that an approver wrote on GitHub has yet to reach its agent."""
    return any(_waiting_words(handoff).values())


def _waiting_words(handoff: Handoff) -> dict[str, tuple[Written, ...]]:
    queued = {message.id: message.sources for message in handoff.messages.untyped()}
    return queued | {request.id: request.act.sources for request in handoff.open_requests if request.act}


def _withdraw_words(service: Service, tx: Transaction, handoff: Handoff, key: str) -> None:
    if not (sources := _waiting_words(handoff).get(key)):
        return  # it has been typed or signed meanwhile
    record = tx.items.get(handoff.task)
    record.handled -= {f"review:{each.id}" for each in sources if each.is_review}  # what stands of it goes anew
    tx.items.save(record)
    if request := handoff.request(key):
        loose_ends.drop_unsigned(tx, handoff, request, WITHDRAWN)
        transitions.save(service, tx, handoff)
    else:
        [message] = [each for each in handoff.messages.untyped() if each.id == key]
        transitions.drop_follow_up(service, tx, handoff, message, WITHDRAWN)
