"""A new, linked handoff in the place of one that has ended."""

from dataclasses import replace

from bot.domain.agents import Session
from bot.domain.authorization import gate, labels
from bot.domain.authorization.request import SendRequest
from bot.domain.briefs.brief import Brief
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.handoff import Draft, Handoff
from bot.domain.roles import Caller
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.items import agents_pulls, label_events
from bot.flows.sending.gate_inputs import facts_of, read_authority
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def for_new_session(service: Service, tx: Transaction, old: Handoff, session: Session) -> None:
    """The owner confirmed, or was asked to confirm, a session that is gone, and so is asked again."""
    _start(service, tx, _successor(old, old.brief, old.agent, session, tx.now))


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
    external = read_authority(service, old, SendRequest(by=caller.name)) if old.is_label_made else None
    if external and external.rule and external.rule.confirm and not session:
        names = external.rule.candidates(old.brief.only_agent, old.brief.verifier)

        agent, seen = label_events.choose_target(service, names, external.task.repo)
        session = seen.session
    brief = agents_pulls.continuing(service, old.brief, old.task, old.approval.label if old.approval else None)
    with service.store.write() as tx:
        old = tx.handoffs.get(old.id)
        if taken := next(
            (other.id for other in tx.handoffs.of_task(old.task) if other.source.previous == old.id), None
        ):
            raise Refusal(
                Kind.DUPLICATE, f"Handoff {taken} has taken its place.", "Look at that one.", handoff_id=taken
            )
        successor = _successor(old, brief, agent, session, tx.now, caller.name)
        if external and old.approval:
            reason = gate.lacks_authority(facts_of(service, tx, successor, external))
            if reason and reason.kind in (Kind.AUTHORIZATION_MISSING, Kind.APPROVAL_STALE):
                raise Refusal.of(replace(reason, next_step=labels.relabel(old.approval.label)))
        old.messages.settle()
        old.wait.dismissed = True
        transitions.take(service, tx, old, "retry", caller.name)
        return _start(service, tx, successor)


def _successor(
    old: Handoff, brief: Brief, agent: str | None, session: Session | None, now: float, by: str | None = None
) -> Handoff:
    origin = f"{old.draft.origin.partition(' ')[0]} after:{old.id}"
    source = old.source.model_copy(update={"previous": old.id, "retried_by": by})
    handoff = Handoff.of(Draft.of(brief, origin, agent, session), source, now)
    handoff.task, handoff.waived_by = old.task, old.waived_by
    if old.approval and not session:  # the label covers it, as it did before
        handoff.approval = old.approval
    elif old.approval and (old.is_label_made or old.approval.item != old.task):
        handoff.approval = old.approval.uncovered()
    return handoff


def _start(service: Service, tx: Transaction, handoff: Handoff) -> Handoff:
    transitions.create(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
    return handoff
