"""Stopping agents. Only windows that Coordinator opened are closed, and no uncommitted or unpushed work is removed."""

from collections.abc import Sequence

from bot.domain import pools
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.domain.roles import SERVICE
from bot.flows import tokens
from bot.flows.agents import token_counts
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def mark_for_closing(service: Service, ref: str) -> None:
    """Begin to close the item's windows that are no longer needed, and those of its pools that have waited longest."""
    with service.store.read() as tx:
        if not _to_close(service, tx, ref):
            return
    with service.store.write() as tx:
        for handoff in _to_close(service, tx, ref):
            begin_closing(service, tx, handoff)


def _to_close(service: Service, tx: Transaction, ref: str) -> list[Handoff]:
    windows = [(each, each.window) for each in tx.handoffs.of_task(ref) if each.window and each.window.is_active]
    found = {handoff.id: handoff for handoff, _ in windows if pools.is_no_longer_needed(handoff)}
    for name in {window.pool for _, window in windows} & service.policy.pools.keys():
        staying = [handoff for handoff in tx.handoffs.in_pool(name) if handoff.id not in found]
        found |= {handoff.id: handoff for handoff in pools.to_make_room(staying, service.policy.pools[name].parked)}
    return list(found.values())


def close_to_make_way(service: Service, handoffs: Sequence[Handoff]) -> bool:
    """Begin to close the windows of those handoffs whose agents rest, and return whether all of them do."""
    with service.store.write() as tx:
        current = [tx.handoffs.get(handoff.id) for handoff in handoffs]
        resting = list(filter(pools.can_be_resumed, current))
        for handoff in resting:
            begin_closing(service, tx, handoff)
    return len(resting) == len(current)


def begin_closing(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Mark a window as closing. From here on nothing is typed there, and the end of its session is no crash."""
    window = handoff.window
    assert window
    window.stage, window.since = "closing", tx.now
    if handoff.session and handoff.live:
        window.conversation, handoff.target.session = handoff.session.conversation, None
    transitions.record(tx, handoff, "stop", SERVICE, stage="attempt")
    tokens.revoke_for_window(tx, window.agent)
    transitions.save(service, tx, handoff)
    tx.jobs.add(Job("agent", handoff.task))


def close(service: Service, handoff: Handoff) -> None:
    """Stop a handoff's agent and close its window. Its tokens are counted first, while its transcript is known."""
    assert handoff.window
    tokens = token_counts.count_tokens(service, handoff, token_counts.find_last_session(handoff))
    windows = service.machines.windows(handoff.window.machine)
    windows.close(handoff.window.pool, handoff.window.name)
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff.id)
        assert handoff.window
        handoff.window.stage, handoff.window.since = "closed", tx.now
        handoff.work.tokens |= tokens
        if attempt := handoff.last_attempt:
            attempt.turn_ended_at = attempt.turn_ended_at or tx.now
        if handoff.state is State.CANCELLED:
            handoff.target.stopped = "closed"
        transitions.record(tx, handoff, "stop", SERVICE, stage="outcome")
        if handoff.state in UNSENT:  # nothing was typed, so any of the rule's agents may take it
            handoff.target.agent, handoff.target.waiting_for = handoff.draft.agent, []
        transitions.save(service, tx, handoff)
        tx.jobs.add(Job("item", handoff.task))
    if handoff.window.worktree:
        windows.save_branch(handoff.window.worktree)


def remove_worktree(service: Service, handoff: Handoff) -> None:
    """Remove the worktree of a handoff that has ended, or record why it is kept."""
    assert handoff.window
    worktree = handoff.window.worktree
    with service.store.write() as tx:
        transitions.record(tx, handoff, "remove_worktree", SERVICE, stage="attempt", worktree=worktree)
        published = [pull.head for each in tx.handoffs.of_task(handoff.task) for pull in each.work.pulls]
    kept = service.machines.windows(handoff.window.machine).remove(worktree, published) if worktree else None
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff.id)
        assert handoff.window
        handoff.window.stage, handoff.window.kept = "done", kept
        transitions.record(tx, handoff, "remove_worktree", SERVICE, stage="outcome", kept=kept)
        transitions.save(service, tx, handoff)


def is_to_be_interrupted(handoff: Handoff) -> bool:
    """Return whether an agent that the owner started is still in the turn of work that was cancelled."""
    is_cancelled = handoff.state is State.CANCELLED and handoff.mid_turn and not handoff.in_flight
    return is_cancelled and not handoff.window and handoff.session is not None and not handoff.target.stopped


def interrupt(service: Service, handoff: Handoff) -> None:
    """Have an agent that the owner started stop at its next tool call, and record whether it will."""
    assert handoff.session
    with service.store.write() as tx:
        transitions.record(tx, handoff, "stop", SERVICE, stage="attempt")
    will_stop = service.machines.stop_at_next_tool(handoff.session)
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff.id)
        handoff.target.stopped = "at_next_tool" if will_stop else "not_stopped"
        transitions.record(tx, handoff, "stop", SERVICE, stage="outcome", stopped=handoff.target.stopped)
        transitions.save(service, tx, handoff)
