"""Giving a handoff a place in a pool, once the gate is open for it. `flows/pools` then starts its agent."""

from bot.domain import pools
from bot.domain.authorization.agent_checks import starting
from bot.domain.authorization.gate import Facts
from bot.domain.handoffs.window import Window
from bot.domain.roles import SERVICE
from bot.flows.handoffs import transitions
from bot.flows.sending.delivery import authorized_by
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def reserve(service: Service, tx: Transaction, facts: Facts, pool: str) -> None:
    """The start is on record before anything is started."""
    handoff = facts.handoff
    assert facts.approval
    machine = service.policy.pools[pool].machine
    earlier = handoff.window if handoff.window and handoff.window.pool == pool else None
    window = earlier or Window(pool=pool, name=pools.window_name(handoff), machine=machine, since=tx.now)
    window.stage, window.since, window.starts = "starting", tx.now, window.starts + 1
    window.failed_at, window.holds_login = [], False  # until it is launched
    handoff.window, handoff.stack, target = window, facts.stack, handoff.target
    target.agent, target.session, target.waiting_for = window.agent, None, [window.agent]
    transitions.note_refusal(handoff, starting(window.agent))
    authority = authorized_by(facts.approval, tx.now)
    transitions.record(
        tx, handoff, "start", SERVICE, stage="attempt", branch=pools.branch_of(handoff), authorized_by=authority
    )
    if not service.policy.pools[pool].confine:
        transitions.record(tx, handoff, "unconfined", SERVICE, pool=pool)
    transitions.save(service, tx, handoff)
    if handoff.brief.review:
        reviewed = tx.handoffs.get(handoff.brief.review.handoff_id)
        reviewed.target.reviewer = window.agent
        tx.handoffs.save(reviewed)
    tx.jobs.add(Job("agent", handoff.task))
