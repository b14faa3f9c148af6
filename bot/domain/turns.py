"""What one look at its agent means for a handoff that was sent."""

from bot.domain.agents import AgentState, Delivery, Receipt, Sighting, Turn
from bot.domain.authorization import agent_checks
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.handoffs.messages import Attempt
from bot.domain.handoffs.moves import RECEIPT_WINDOW
from bot.domain.handoffs.observations import Look
from bot.domain.text.invisible import clean
from bot.domain.text.secrets import mask_secrets

UNSEEN_TURN = 10  # seconds after a receipt at which an idle agent is taken to have had its turn
PASTE_UNDER_WAY = 30  # seconds for which a paste that a dying service began could still arrive
LAST_WORDS = 1000  # characters
_ACTIVE = (AgentState.WORKING, AgentState.BLOCKED, AgentState.LIMITED)


def session_gone(handoff: Handoff, sighting: Sighting | Reason) -> Reason | None:
    """Return a reason if a look shows that the handoff's agent is gone, or is in another session."""
    assert handoff.session
    if isinstance(sighting, Reason):
        return sighting if sighting.kind == Kind.AGENT_NOT_FOUND else None
    return agent_checks.session_change(handoff.session, sighting.session)


def after_crash(turn: Turn, age: float, *, is_untouched: bool) -> Delivery | None:
    """Work out the outcome of an attempt that a crash cut short `age` seconds ago. None while it is too early to tell.

    `is_untouched`: the same session shows an empty prompt, and the records that it keeps of every prompt have not
    grown. That proves nothing until a paste that was already on its way has had the time to arrive.
    """
    if turn.receipt in ("hook", "transcript"):
        return Delivery(outcome="delivered", receipt=turn.receipt)
    if not is_untouched:
        return Delivery(outcome="unknown_delivery", detail="the service stopped during the send")
    if age < PASTE_UNDER_WAY:
        return None
    return Delivery(outcome="agent_blocked", detail="the service stopped before the paste, as the agent's records show")


def after_look(handoff: Handoff, attempt: Attempt, sighting: Sighting, turn: Turn, now: float) -> Attempt:
    """Give the handoff's last attempt, with what this look adds."""
    if not shows_its_work(handoff):
        return attempt
    is_active = sighting.state in _ACTIVE and not sighting.fault
    is_working = sighting.state is AgentState.WORKING
    age = now - attempt.at
    counts = {attempt.state_change_seq, sighting.state_change_seq}
    starts_now = is_working and not attempt.settled and not attempt.moved and age < RECEIPT_WINDOW
    receipt = attempt.receipt or _find_receipt(attempt, sighting, turn) or ("state" if starts_now else None)
    is_at_rest = is_at_prompt(sighting)
    was_seen = is_active or (is_at_rest and age > UNSEEN_TURN)
    observed = attempt.turn_observed or turn.ended or (receipt is not None and was_seen)
    has_ended = is_at_rest and (observed or (attempt.settled and not receipt))

    seen = attempt.model_copy(update={"receipt": receipt, "turn_observed": observed})
    seen.moved = attempt.moved or is_active or (len(counts) == 2 and None not in counts)
    seen.turn_ended_at = attempt.turn_ended_at or (now if has_ended else None)
    if handoff.state in WITH_AGENT and is_active and sighting.state is not AgentState.BLOCKED:
        seen.hit_limit = sighting.state is AgentState.LIMITED
    if is_active and (attempt.is_silent or (is_working and (handoff.window or attempt.hit_limit))):
        seen.turn_ended_at, seen.is_silent = None, False  # it has gone on by itself, or someone has typed there
    if is_working and handoff.window and handoff.state in WITH_AGENT and not handoff.open_permission_requests:
        seen.freed_agent = False
    return seen


def _find_receipt(attempt: Attempt, sighting: Sighting, turn: Turn) -> Receipt | None:
    """Give the receipt in what the agent shows. A limit or a dialog may be the very reason why nothing was typed."""
    was_stopped = attempt.moved or sighting.state in (AgentState.BLOCKED, AgentState.LIMITED)
    proves_nothing = turn.receipt == "state" and attempt.outcome == "unknown_delivery" and was_stopped
    return None if proves_nothing else turn.receipt


def is_at_prompt(sighting: Sighting) -> bool:
    """Tell whether the agent waits for a message, after a turn that ended well or in a fault."""
    return sighting.state.ready or sighting.fault is not None


def shows_its_work(handoff: Handoff) -> bool:
    """Tell whether its agent's pane is about this handoff. One that the owner started may have gone on to another."""
    return handoff.window is not None or not handoff.has_freed_agent or handoff.mid_turn


def look_from(handoff: Handoff, sighting: Sighting | Reason) -> Look | None:
    """Give what is kept of a look at its agent."""
    if not handoff.written or not handoff.live:
        return None
    if isinstance(sighting, Reason):
        return Look(state=None)
    if not shows_its_work(handoff):
        return None
    is_stopped = sighting.fault or sighting.state in (AgentState.BLOCKED, AgentState.LIMITED)
    return Look(
        state=sighting.state,
        obstacle=agent_checks.not_ready(handoff.agent or "", sighting) if is_stopped else None,
        fault=sighting.fault,
        has_reset_time=sighting.limited_until is not None,
    )


def last_words(turn: Turn) -> str:
    """Return the end of the agent's reply, fit to be stored."""
    return mask_secrets(clean((turn.reply or "")[-10 * LAST_WORDS :])[0]).text[-LAST_WORDS:].strip()


def renews_lease(handoff: Handoff, sighting: Sighting | Reason, lease_seconds: float, now: float) -> bool:
    """Tell whether this look renews the agent's lease.

    Being seen at work does, though not at every look, since each renewal is a write.
    """
    at_work = isinstance(sighting, Sighting) and sighting.state is AgentState.WORKING and handoff.holds_agent
    is_worn = handoff.countdown.expires_at is not None and handoff.countdown.expires_at - now < lease_seconds * 0.95
    return at_work and handoff.state is State.ACCEPTED and is_worn
