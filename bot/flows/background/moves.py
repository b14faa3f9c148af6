"""Carrying out the moves of `domain/handoffs/moves.py`."""

from contextlib import suppress

from bot.domain.agents import Sighting
from bot.domain.errors import EndKind, Reason, Refusal
from bot.domain.handoffs import completed_work, moves
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.messages import FollowUpKind
from bot.domain.handoffs.moves import Move, Situation
from bot.domain.handoffs.observations import Terms
from bot.domain.roles import SERVICE
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.pools import stops
from bot.flows.posting import pool_alerts
from bot.flows.sending import retries
from bot.flows.service import Service
from bot.flows.steps import follow_ups, second_opinions
from bot.store.database import Transaction

LOOK_AGAIN = 60  # seconds, for a tree that is not clean yet. The pane watcher tells of all else
_NEEDS_A_LOOK = (Move.CONTINUE, Move.COMMIT, Move.PARK)
_FIXED_WORDS: dict[Move, FollowUpKind] = {
    Move.NUDGE: "nudge",
    Move.CONTINUE: "continue",
    Move.RESUME: "resume",
    Move.COMMIT: "commit",
}


def keep_moving(service: Service, task: str) -> float | None:
    """Make each move that the task's handoffs are due. Gives the seconds after which time alone calls for another."""
    with service.store.read() as tx:
        handoffs = [each for each in tx.handoffs.of_task(task) if each.live or each.awaits_evidence]
    return min(filter(None, [_make_next_move(service, handoff) for handoff in handoffs]), default=None)


def _make_next_move(service: Service, handoff: Handoff) -> float | None:
    if handoff.terms != Terms.of(transitions.rule_of(service, handoff)):
        with service.store.write() as tx:
            handoff = tx.handoffs.get(handoff.id)
            transitions.save(service, tx, handoff)
    if not (likely := moves.next_move(Situation(handoff))):
        return None
    if likely is Move.RETRY:
        _retry_after_crash(service, handoff)
        return None
    situation = _look_at(service, handoff) if likely in _NEEDS_A_LOOK else Situation(handoff, now=service.now())
    if not (move := moves.next_move(situation)):
        due = moves.next_move_at(handoff) or 0
        if due > situation.now:
            return due - situation.now
        return None if situation.tree_is_clean else LOOK_AGAIN
    with service.store.write() as tx:
        current = tx.handoffs.get(handoff.id)
        if current.revision != handoff.revision:
            return 0.1
        _make_move(service, tx, current, move)
    return None


def _retry_after_crash(service: Service, handoff: Handoff) -> None:
    if not retries.after_crash(service, handoff):
        with service.store.write() as tx:
            handoff = tx.handoffs.get(handoff.id)
            handoff.retry_was_refused = True  # and so the owner is called
            transitions.save(service, tx, handoff)


def _look_at(service: Service, handoff: Handoff) -> Situation:
    seen = lookup.agent_of(service, handoff).look()
    if not isinstance(seen, Sighting):
        return Situation(handoff, at_prompt=False, now=service.now())
    is_clean = not seen.cwd or handoff.window is not None
    if seen.cwd and not is_clean:
        with suppress(Refusal):
            is_clean = not service.machines.workspace(seen.session.machine).is_dirty(seen.cwd)
    is_at_prompt = seen.state.ready or (seen.fault is not None and handoff.window is not None)
    return Situation(handoff, at_prompt=is_at_prompt, tree_is_clean=is_clean, now=service.now())


def _make_move(service: Service, tx: Transaction, handoff: Handoff, move: Move) -> None:
    match move:
        case Move.RESTACK:
            pulls = completed_work.open_pulls(handoff) or handoff.work.pulls[-1:]
            follow_ups.queue_fixed_words(service, tx, handoff, "restack", pulls)
        case Move.FIX_CHECKS:
            follow_ups.fix_checks(service, tx, handoff)
        case Move.REVIEW:
            second_opinions.start_review(service, tx, handoff)
        case Move.PAUSE_POOL:
            _pause_pool(service, tx, handoff)
        case Move.NEW_SESSION:
            message, next_step = f"The context of `{handoff.agent}` is full.", f"Use `/handoff retry {handoff.id}`."
            transitions.take(service, tx, handoff, "lose", reason=Reason(EndKind.SESSION_LOST, message, next_step))
        case Move.CONFLICT:
            follow_ups.queue_fixed_words(service, tx, handoff, "conflict", completed_work.pulls_to_update(handoff))
        case Move.PARK:
            handoff.free_agent()
            transitions.record(tx, handoff, "park", SERVICE)
            transitions.save(service, tx, handoff)
        case _:
            follow_ups.queue_fixed_words(service, tx, handoff, _FIXED_WORDS[move])


def _pause_pool(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Close the agent, so that it starts with the new login, and have it told to go on once the pool does.

    Where the rule covers no such message, the handoff has called the owner itself, and its reply does the same.
    """
    assert handoff.window and handoff.look and handoff.look.obstacle
    goes_on_by_itself = handoff.terms.unattended
    pool_alerts.pause_pool(service, tx, handoff, handoff.window.pool, handoff.look.obstacle, calls=goes_on_by_itself)
    if goes_on_by_itself:
        follow_ups.queue_fixed_words(service, tx, handoff, "resume")
    stops.begin_closing(service, tx, handoff)
