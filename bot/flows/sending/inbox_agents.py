"""Delivery to agents that live outside a multiplexer: they fetch their work, and the fetch passes the gate."""

from bot.domain.authorization.request import SendRequest
from bot.domain.errors import WaitKind
from bot.domain.roles import Caller
from bot.flows.agents import lookup
from bot.flows.sending.dispatch import dispatch, item_lease
from bot.flows.service import Service

_MOST_TRIED = 5


def next_message(service: Service, caller: Caller) -> None:
    """Take the next queued message through the gate, if the caller is an agent that fetches its work."""
    if not caller.agent or not lookup.agent_named(service, caller.agent).fetches_its_work:
        return
    with service.store.read() as tx:
        waiting = tx.queues.front(caller.agent, _MOST_TRIED)
    for entry in waiting:
        with item_lease(service, entry.task):
            with service.store.read() as tx:
                handoff = tx.handoffs.get(entry.handoff_id)
            result = dispatch(service, handoff, SendRequest("fetch", caller.name, caller.agent))
        if result.attempt or (result.reason and result.reason.kind == WaitKind.AGENT_BUSY):
            return


def if_waiting(service: Service, caller: Caller, handoff_id: str) -> None:
    """Deliver a handoff to an agent that fetches its work, if it is the next in that agent's queue.

    An agent that was told an id may accept it without a look at its inbox first.
    """
    if caller.agent and lookup.agent_named(service, caller.agent).fetches_its_work:
        with service.store.read() as tx:
            is_next = [entry.handoff_id for entry in tx.queues.front(caller.agent)] == [handoff_id]
        if is_next:
            next_message(service, caller)
