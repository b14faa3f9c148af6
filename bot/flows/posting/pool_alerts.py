"""Pausing a pool, and telling the owner once, rather than once for each item that waits for it."""

from bot.domain.authorization.agent_checks import pool_is_paused
from bot.domain.errors import Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.window import PoolTrouble
from bot.domain.owner_requests import OwnerRequest, RequestKind, request_id
from bot.domain.posts.alerts import Audience, alert
from bot.domain.posts.write import own_comment
from bot.domain.roles import SERVICE
from bot.flows.posting.status_comment import approver_to_mention
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def pause_pool(
    service: Service, tx: Transaction, handoff: Handoff, pool: str, reason: Reason, *, calls: bool = True
) -> None:
    """Let a pool start no more agents until the owner says so. The call goes on the item of this handoff."""
    troubles = tx.meta.pool_troubles.get()
    if pool in troubles:
        return
    trouble = PoolTrouble(reason=reason, since=tx.now)
    tx.meta.pool_troubles.set(troubles | {pool: trouble})
    tx.audit.append("lifecycle", step="pause_pool", actor=SERVICE, pool=pool, reason=reason.as_error())
    tx.jobs.add(*(Job("item", entry.task) for entry in tx.queues.front(pool, 1000)))
    if calls:
        call_owner(service, tx, handoff, request_for(pool, trouble))


def call_owner(service: Service, tx: Transaction, handoff: Handoff, request: OwnerRequest) -> None:
    """Post the call for a paused pool on the item of this handoff, unless it has been posted."""
    to = Audience(approver_to_mention(service, tx, tx.items.get(handoff.task), handoff))
    write = own_comment(request.call, handoff.task, alert(request, handoff, to), handoff_id=handoff.id)
    tx.writes.add_once(write, tx.jobs)


def request_for(pool: str, trouble: PoolTrouble) -> OwnerRequest:
    """Give the owner request that stands while a pool is paused."""
    call = f"pool:{pool}:{trouble.since}"
    reason = pool_is_paused(pool, trouble.reason)
    return OwnerRequest(id=request_id(call), kind=RequestKind.STALL, reason=reason, at=trouble.since, call=call)
