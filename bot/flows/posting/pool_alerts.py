"""Telling the owner that a pool is paused: once, rather than once for each item that waits for it."""

from bot.domain.authorization.agent_checks import PoolPlace, room
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.owner_alerts import OwnerAlert
from bot.domain.handoffs.window import PoolTrouble
from bot.domain.posts.alerts import Audience, alert
from bot.domain.posts.write import own_comment
from bot.flows.posting.status_comment import approver_to_mention
from bot.flows.service import Service
from bot.store.database import Transaction


def tell_owner(service: Service, tx: Transaction, handoff: Handoff, pool: str, trouble: PoolTrouble) -> None:
    reason = room(PoolPlace(pool, trouble=trouble.reason), starts=True)
    assert reason
    approver = approver_to_mention(service, tx, tx.items.get(handoff.task), handoff)
    text = alert(OwnerAlert(handoff, reason), Audience(approver), None)
    tx.writes.add_once(own_comment(f"pool:{pool}:{trouble.since}", handoff.task, text, handoff_id=handoff.id), tx.jobs)
