"""Loops: the same task again, with a fresh context, until a check in the policy holds."""

from collections.abc import Sequence

from bot.domain.agents import Session
from bot.domain.errors import EndKind, Reason, Refusal
from bot.domain.handoffs.handoff import Draft, Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.handoffs.work import Evidence
from bot.flows.agents import lookup, machines
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def is_due(loop: Handoff, siblings: Sequence[Handoff]) -> bool:
    """Return whether it is a loop with no round under way."""
    if not loop.is_loop or loop.state not in WITH_AGENT:
        return False
    last = _last_round(loop, siblings)
    return not last or not last.live or last.state is State.UNCERTAIN


def _last_round(loop: Handoff, siblings: Sequence[Handoff]) -> Handoff | None:
    rounds = (part for part in loop.parts_among(siblings) if part.brief.loop)
    return max(rounds, key=lambda each: each.brief.loop.round if each.brief.loop else 0, default=None)


def advance(service: Service, ref: str) -> None:
    """Run the check of each of the item's loops that is between rounds, and end it or start its next round."""
    with service.store.read() as tx:
        handoffs = tx.handoffs.of_task(ref)
    for loop in handoffs:
        if is_due(loop, handoffs):
            _advance(service, loop, _last_round(loop, handoffs))


def _advance(service: Service, loop: Handoff, last: Handoff | None) -> None:
    assert loop.session
    if host := machines.served_elsewhere(service, loop.session.machine):
        return service.store.add_jobs(Job("check", loop.task, host=host))
    outcome: bool | Reason
    if last is None or last.state is State.COMPLETED:
        outcome = _check(service, loop)
    else:
        why = f" {last.reason.message}" if last.reason else ""
        message = f"Round {loop.messages.rounds} is {last.state}, which stops the loop.{why}"
        next_step = f"Look at the agent's pane, then use `/handoff cancel {loop.id}` and `/handoff retry {loop.id}`."
        outcome = Reason(EndKind.LOOP_STOPPED, message, next_step)
    with service.store.write() as tx:
        current = tx.handoffs.get(loop.id)
        if current.state in WITH_AGENT and current.messages.rounds == loop.messages.rounds:
            _conclude(service, tx, current, outcome)
    return None


def _check(service: Service, loop: Handoff) -> bool | Reason:
    """Return whether the loop's check holds, or why it cannot run. Such a check is never met."""
    assert loop.brief.loop and loop.session
    name, next_step = loop.brief.loop.until, "Correct the check in the policy, then label the item again."
    check = service.policy.checks.get(name)
    if not check or str(check) != loop.brief.loop.how:
        return Reason(
            EndKind.CHECK_FAILED,
            f"The check `{name}` has changed in the policy since the loop was approved.",
            next_step,
        )
    sighting = lookup.agent_of(service, loop).look()
    if isinstance(sighting, Reason):
        return Reason(EndKind.CHECK_FAILED, f"The check `{name}` could not run. {sighting.message}", next_step)
    folder = _find_worktree(service, loop.session) or sighting.cwd
    try:
        return service.machines.workspace(check.machine or loop.session.machine).check(check, folder)
    except Refusal as refusal:
        return Reason(EndKind.CHECK_FAILED, f"The check `{name}` could not run. {refusal.reason.message}", next_step)


def _find_worktree(service: Service, session: Session) -> str | None:
    """Return the worktree of the pool's agent in this pane, if it is one. Its check runs there, and so is confined.

    The folder that its process is in will not do, as the agent can leave it.
    """
    with service.store.read() as tx:
        in_pools = [handoff for pool in service.policy.pools for handoff in tx.handoffs.in_pool(pool)]
    for handoff in in_pools:
        if handoff.window and handoff.session and handoff.session.process == session.process:
            return handoff.window.worktree
    return None


def _conclude(service: Service, tx: Transaction, handoff: Handoff, outcome: bool | Reason) -> None:
    loop = handoff.brief.loop
    assert loop
    if isinstance(outcome, Reason):
        return transitions.take(service, tx, handoff, "lose", reason=outcome)
    transitions.record(
        tx, handoff, "check", "service", check=loop.until, met=outcome, after_round=handoff.messages.rounds
    )
    if outcome:
        handoff.work.evidence = Evidence(source_refs=(f"check:{loop.until}",), reported=True)
        return transitions.take(
            service, tx, handoff, "evidence", evidence=handoff.work.evidence.model_dump(mode="json")
        )
    if handoff.messages.rounds >= loop.limit:
        message = f"Limit reached: `{loop.until}` does not hold after {loop.limit} round(s)."
        reason = Reason(EndKind.LIMIT_REACHED, message, f"Use `/handoff retry {handoff.id}` for as many again.")
        return transitions.take(service, tx, handoff, "lose", reason=reason)
    handoff.messages.rounds += 1
    next_round = loop.model_copy(update={"round": handoff.messages.rounds})
    changes = {"loop": next_round, "parent": handoff.id, "depends_on": (), "new_branch": False}
    part = handoff.part(
        Draft.of(handoff.brief.model_copy(update=changes), f"round:{handoff.messages.rounds}", handoff.agent), tx.now
    )
    part.target.session = handoff.session
    transitions.save(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
    return transitions.create(service, tx, part)
