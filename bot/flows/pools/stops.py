"""Stopping agents. Only windows that Coordinator opened are closed, and no uncommitted or unpushed work is removed."""

from collections.abc import Callable, Sequence

from bot.domain import pools
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT, State
from bot.domain.roles import SERVICE
from bot.flows import tokens
from bot.flows.agents import lookup, token_counts
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def mark_for_closing(service: Service, ref: str) -> None:
    """Begin to close the item's windows that are no longer needed, and those of its pools that have waited longest."""
    with service.store.read() as tx:
        active = [
            (each, each.window.pool) for each in tx.handoffs.of_task(ref) if each.window and each.window.is_active
        ]
    if unneeded := [handoff for handoff, _ in active if pools.is_no_longer_needed(handoff)]:
        _begin_closing_each(service, unneeded, pools.is_no_longer_needed)
    for name in {pool for _, pool in active} & service.policy.pools.keys():
        with service.store.read() as tx:
            surplus = pools.to_make_room(tx.handoffs.in_pool(name), service.policy.pools[name].parked)
        close_to_make_way(service, surplus)


def close_to_make_way(service: Service, handoffs: Sequence[Handoff]) -> bool:
    """Begin to close the windows whose agents rest. Gives whether all of them do.

    Each pane is looked at once more, as the owner may have just typed there.
    """
    resting = [each for each in handoffs if pools.is_at_rest(lookup.agent_of(service, each).look())]
    return _begin_closing_each(service, resting, pools.can_be_resumed) == len(handoffs)


def _begin_closing_each(service: Service, handoffs: Sequence[Handoff], is_due: Callable[[Handoff], bool]) -> int:
    if not handoffs:
        return 0
    with service.store.write() as tx:
        current = (tx.handoffs.get(handoff.id) for handoff in handoffs)
        due = [each for each in current if each.window and each.window.is_active and is_due(each)]
        for handoff in due:
            begin_closing(service, tx, handoff)
    return len(due)


def begin_closing(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Mark a window as closing. From here on nothing is typed there, and the end of its session is no crash."""
    window = handoff.window
    assert window
    window.stage, window.since = "closing", tx.now
    if handoff.session and handoff.live:
        window.conversation, handoff.target.session = handoff.session.conversation, None
    handoff.free_agent()
    transitions.record(tx, handoff, "stop", SERVICE, stage="attempt")
    tokens.revoke_for_window(tx, window.agent)
    transitions.save(service, tx, handoff)
    tx.jobs.add(Job("stop", handoff.task))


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
