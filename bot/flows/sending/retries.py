"""A new, linked handoff in the place of one that has ended."""

from collections.abc import Set
from contextlib import suppress
from dataclasses import replace

from bot.domain.agents import Session
from bot.domain.authorization import gate, labels
from bot.domain.authorization.request import SendRequest
from bot.domain.briefs.brief import Brief
from bot.domain.errors import RETRYABLE, Kind, Reason, Refusal, invalid
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.follow_up_text import new_follow_up
from bot.domain.handoffs.handoff import Draft, Handoff, origin_of_retry
from bot.domain.operations import steps
from bot.domain.roles import SERVICE, Caller
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.items import agents_pulls, label_events
from bot.flows.sending.gate_inputs import departed_approvers, facts_of, read_authority, revoked_tokens
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

MOST_CARRIED = 5  # questions that a retry's brief repeats


def for_new_session(service: Service, tx: Transaction, old: Handoff, session: Session) -> None:
    """Draft a handoff anew for the agent's new session.

    The owner confirmed, or was asked to confirm, a session that is gone, and so is asked again.
    """
    _store_successor(service, tx, _make_successor(old, old.brief, old.agent, session, tx.now))


def retry(service: Service, caller: Caller, given: steps.Retry) -> Handoff:
    """Make a new handoff from one that has ended, at an owner's word."""
    with service.store.read() as tx:
        old = tx.handoffs.get(given.id)
    lifecycle.require(old.id, old.state, "retry", old.parties(caller))
    return _retry_handoff(service, old, caller.name)


def after_crash(service: Service, old: Handoff) -> bool:
    """Make the one retry that `unattended` makes by itself. Gives whether the label still covers one."""
    try:
        _retry_handoff(service, old, SERVICE, _describe_left_behind(service, old))
    except Refusal as refusal:
        if refusal.kind in RETRYABLE or refusal.kind is Kind.POLICY_MISMATCH:
            raise
        return False
    return True


def _describe_left_behind(service: Service, old: Handoff) -> str:
    there = "It may have left commits and uncommitted changes on the branch."
    if old.window and old.window.worktree:
        with suppress(Refusal):
            commits, dirty = service.machines.windows(old.window.machine).progress(old.window.worktree)
            there = f"It left {commits} commit(s) on the branch, and {'some' if dirty else 'no'} uncommitted changes."
    go_on = "Look at what is there first, and go on from it."
    return f"The agent of an earlier attempt, {old.id}, lost its session. {there} {go_on}"


def _retry_handoff(service: Service, old: Handoff, by: str, left_behind: str = "") -> Handoff:
    if old.is_round:
        raise invalid("A round is not retried by itself.", f"Retry its loop, {old.brief.parent}.")
    agent, session = old.draft.agent, None
    if old.draft.target and agent:
        if isinstance(sighting := lookup.agent_named(service, agent).look(), Reason):
            raise Refusal.of(sighting)
        session = sighting.session
    external = read_authority(service, old, SendRequest(by=by)) if old.is_label_made else None
    if external and external.rule and external.rule.confirm and not agent:
        names = external.rule.candidates(old.brief.only_agent, old.brief.verifier)

        agent, session = label_events.choose_target(service, names, external.task.repo)
    brief = agents_pulls.continuing(service, old.brief, old.task, old.approval.label if old.approval else None)
    if by == SERVICE and old.signature:  # which covers no word that has been written since
        work = brief.continues if brief.continues and brief.continues.branch == old.brief.work_branch else None
        signed = old.brief.continues or (work and work.model_copy(update={"review": "", "reviews": ()}))
        brief = brief.model_copy(update={"continues": signed})
    answerers = {message.by for message in old.messages.follow_ups if message.answers}
    departed = departed_approvers(service, answerers, external.task, external.label) if external else answerers
    with service.store.write() as tx:
        old = tx.handoffs.get(old.id)
        asked = _list_carried_questions(
            old, departed | revoked_tokens(tx, answerers), may_be_unsigned=by != SERVICE or not old.signature
        )
        brief = brief.model_copy(update={"left_behind": left_behind, "asked": asked})
        if taken := next(
            (other.id for other in tx.handoffs.of_task(old.task) if other.source.previous == old.id), None
        ):
            raise Refusal(
                Kind.DUPLICATE, f"Handoff {taken} has taken its place.", "Look at that one.", handoff_id=taken
            )
        successor = _make_successor(old, brief, agent, session, tx.now, by)
        if external and old.approval:
            reason = gate.lacks_authority(facts_of(service, tx, successor, external))
            if reason and reason.kind in (Kind.AUTHORIZATION_MISSING, Kind.APPROVAL_STALE):
                raise Refusal.of(replace(reason, next_step=labels.relabel(old.approval.label)))
        _hand_on_conversation(old, successor)
        old.messages.settle()
        old.dismissed = True
        transitions.take(service, tx, old, "retry", by)
        return _store_successor(service, tx, successor)


def _list_carried_questions(old: Handoff, departed: Set[str], *, may_be_unsigned: bool) -> tuple[tuple[str, str], ...]:
    """Give the last questions of an agent that was lost, each with the answer that it was given.

    An answer that has yet to be typed is left out here, and passes the gate as a follow-up.
    """
    found = []
    for question in old.questions if old.awaits_evidence else ():
        answers = [each for each in old.messages.follow_ups if each.answers == question.id and not each.dropped]
        if question.is_open or any(each.pending for each in answers):
            found += [(question.text, "")] if may_be_unsigned else []
        elif answers and not any(each.by in departed for each in answers):
            found.append((question.text, "\n\n".join(each.said for each in answers)))
    return tuple(found[-MOST_CARRIED:])


def _hand_on_conversation(old: Handoff, new: Handoff) -> None:
    """Move the open questions, and the owner's messages that were not typed, to the handoff that takes its place."""
    unheard = old.messages.untyped()
    moved = {*(question.id for question in old.open_questions), *(message.answers for message in unheard)}
    for request in list(old.requests):
        if request.id in moved or (request.is_open and request.act and request.act.fields.get("id") in moved):
            old.requests.remove(request)
            new.add_request(request)
    for message in unheard:
        message.pending = False
        anew = new_follow_up(new, message.kind, message.said, new.request(message.answers))
        anew.by, anew.sources, anew.signature = message.by, message.sources, message.signature
        new.messages.follow_ups.append(anew)


def _make_successor(
    old: Handoff, brief: Brief, agent: str | None, session: Session | None, now: float, by: str | None = None
) -> Handoff:
    source = old.source.model_copy(update={"previous": old.id, "retried_by": by})
    handoff = Handoff.of(Draft.of(brief, origin_of_retry(old), agent, session), source, now)
    handoff.task, handoff.waived_by = old.task, old.waived_by
    handoff.signature = old.signature if by == SERVICE else None
    if old.approval and (old.brief.review or not agent):  # the label covers it, as it did before
        handoff.approval = old.approval
    elif old.approval and (old.is_label_made or old.approval.item != old.task):
        handoff.approval = old.approval.uncovered()
    return handoff


def _store_successor(service: Service, tx: Transaction, handoff: Handoff) -> Handoff:
    transitions.create(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
    return handoff
