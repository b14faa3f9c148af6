"""A new, linked handoff in the place of one that has ended."""

from dataclasses import replace

from bot.domain.agents import Session
from bot.domain.authorization import labels
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.handoff import Draft, Handoff
from bot.domain.roles import Caller
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.items import label_events
from bot.flows.items.reading import read_item
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def for_new_session(service: Service, tx: Transaction, old: Handoff, session: Session) -> None:
    """The owner confirmed, or was asked to confirm, a session that is gone, and so is asked again."""
    _succeed(service, tx, old, old.agent, session)


def retry(service: Service, caller: Caller, handoff_id: str) -> Handoff:
    with service.store.read() as tx:
        old = tx.handoffs.get(handoff_id)
    lifecycle.require(old.id, old.state, "retry", old.parties(caller))
    if old.is_round:
        raise invalid("A round is not retried by itself.", f"Retry its loop, {old.brief.parent}.")
    agent, session = old.draft.agent, None
    if old.draft.target and agent:
        if isinstance(sighting := lookup.look(service, agent), Reason):
            raise Refusal.of(sighting)
        session = sighting.session
    if old.is_label_made and old.approval:
        snapshot = read_item(service, old.approval.item)
        approval = old.approval
        if (
            reason := labels.in_scope(snapshot)
            or labels.withdrawn(snapshot.item, approval)
            or labels.stale(snapshot, approval)
        ):
            raise Refusal.of(replace(reason, next_step=labels.relabel(approval.label)))
        rule = transitions.rule_of(service, old)
        if rule and rule.confirm and not session:
            agent, seen = label_events.choose_target(
                service, rule.candidates(old.brief.only_agent, old.brief.verifier), snapshot.repo
            )
            session = seen.session
    with service.store.write() as tx:
        old = tx.handoffs.get(old.id)
        if successor := next(
            (other for other in tx.handoffs.of_task(old.task) if other.source.previous == old.id), None
        ):
            raise Refusal(
                Kind.DUPLICATE,
                f"Handoff {successor.id} has taken its place.",
                "Look at that one.",
                handoff_id=successor.id,
            )
        old.messages.settle()
        old.wait.dismissed = True
        transitions.take(service, tx, old, "retry", caller.name)
        return _succeed(service, tx, old, agent, session)


def _succeed(service: Service, tx: Transaction, old: Handoff, agent: str | None, session: Session | None) -> Handoff:
    origin = f"{old.draft.origin.partition(' ')[0]} after:{old.id}"
    source = old.source.model_copy(update={"previous": old.id, "packets": {}})
    handoff = Handoff.of(Draft.of(old.brief, origin, agent, session), source, tx.now)
    handoff.task, handoff.waived = old.task, old.waived
    if old.approval and not session:  # the label covers it, as it did before
        handoff.approval = old.approval
    elif old.approval and (old.is_label_made or old.approval.item != old.task):
        handoff.approval = old.approval.uncovered()
    transitions.create(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
    return handoff
