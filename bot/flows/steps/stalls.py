"""Carrying out the moves of `domain/handoffs/unattended.py`."""

from contextlib import suppress

from bot.domain.agents import Sighting
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.errors import Refusal
from bot.domain.handoffs import unattended
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.unattended import Move, Stall
from bot.domain.roles import SERVICE
from bot.flows.agents import lookup
from bot.flows.handoffs import transitions
from bot.flows.sending import retries
from bot.flows.service import Service
from bot.flows.steps import follow_ups
from bot.store.database import Transaction

LOOK_AGAIN = 60  # seconds, for a tree that is not clean yet


def keep_moving(service: Service, snapshot: ItemSnapshot) -> float | None:
    """Gives the seconds after which time alone calls for another look."""
    with service.store.read() as tx:
        handoffs = [
            each for each in tx.handoffs.of_task(snapshot.item.ref) if each.live or unattended.needs_no_owner(each)
        ]
    return min(filter(None, [_look_at(service, handoff) for handoff in handoffs if handoff.written]), default=None)


def _look_at(service: Service, handoff: Handoff) -> float | None:
    rule = transitions.rule_of(service, handoff)
    if handoff.unattended != bool(rule and rule.unattended):
        handoff = _set_unattended(service, handoff.id, not handoff.unattended)
    if not (best := unattended.next_move(Stall(handoff))):
        return None
    if best is Move.RETRY:
        if not retries.after_crash(service, handoff):
            _set_unattended(service, handoff.id, False)  # and so the owner is called
        return None
    if not (move := unattended.next_move(_stall(service, handoff))):
        return LOOK_AGAIN
    with service.store.write() as tx:
        current = tx.handoffs.get(handoff.id)
        if current.revision != handoff.revision:
            return 0.1
        _make(service, tx, current, move)
    return None


def _stall(service: Service, handoff: Handoff) -> Stall:
    seen = lookup.look(service, handoff.agent or "")
    if not isinstance(seen, Sighting):
        return Stall(handoff, at_prompt=False)
    is_clean = not seen.cwd or handoff.window is not None
    if seen.cwd and not is_clean:
        with suppress(Refusal):
            is_clean = not service.machines.workspace(seen.session.machine).is_dirty(seen.cwd)
    return Stall(handoff, at_prompt=seen.state.ready, tree_is_clean=is_clean)


def _make(service: Service, tx: Transaction, handoff: Handoff, move: Move) -> None:
    match move:
        case Move.PARK:
            handoff.target.released = True
            transitions.record(tx, handoff, "park", SERVICE)
            transitions.save(service, tx, handoff)
        case Move.CONFLICT:
            follow_ups.fixed_words(
                service, tx, handoff, "conflict", [pull for pull in handoff.work.pulls if pull.conflicts]
            )
        case Move.NUDGE:
            follow_ups.fixed_words(service, tx, handoff, "nudge")
        case Move.CONTINUE:
            follow_ups.fixed_words(service, tx, handoff, "continue")
        case Move.COMMIT:
            follow_ups.fixed_words(service, tx, handoff, "commit")


def _set_unattended(service: Service, handoff_id: str, value: bool) -> Handoff:
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff_id)
        handoff.unattended = value
        transitions.save(service, tx, handoff)
    return handoff
