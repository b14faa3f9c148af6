"""What one look at its agent means for a handoff that was sent."""

from bot.domain.agents import AgentState, Delivery, Sighting, Turn
from bot.domain.authorization import agent_checks
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.handoffs.messages import Attempt
from bot.domain.text.invisible import clean
from bot.domain.text.secrets import mask_secrets

RECEIPT_WINDOW = 300  # seconds after an attempt in which a turn that starts is taken to be its turn
UNSEEN_TURN = 10  # seconds after a receipt at which an idle agent is taken to have had its turn
PASTE_UNDER_WAY = 30  # seconds for which a paste that a dying service began could still arrive
LAST_WORDS = 1000  # characters
_FROM_A_LOOK = (Kind.AGENT_BLOCKED, Kind.WORKER_UNAVAILABLE, Kind.UNOBSERVED)
_ACTIVE = (AgentState.WORKING, AgentState.BLOCKED, AgentState.LIMITED)


def session_gone(handoff: Handoff, sighting: Sighting | Reason) -> Reason | None:
    assert handoff.session
    if isinstance(sighting, Reason):
        return sighting if sighting.kind == Kind.AGENT_NOT_FOUND else None
    return agent_checks.session_change(handoff.session, sighting.session)


def after_crash(turn: Turn, age: float, *, is_untouched: bool) -> Delivery | None:
    """The outcome of an attempt that a crash cut short `age` seconds ago. None while it is too early to tell.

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


def after_look(attempt: Attempt, sighting: Sighting, turn: Turn, now: float) -> Attempt:
    """The attempt, with what this look adds."""
    active, ready, age = sighting.state in _ACTIVE, sighting.state.ready, now - attempt.at
    counts = {attempt.state_change_seq, sighting.state_change_seq}
    moved = attempt.moved or active or (len(counts) == 2 and None not in counts)
    starts_now = sighting.state is AgentState.WORKING and not attempt.settled and not attempt.moved
    receipt = attempt.receipt or turn.receipt or ("state" if starts_now and age < RECEIPT_WINDOW else None)
    observed = attempt.turn_observed or turn.ended or (bool(receipt) and (active or (ready and age > UNSEEN_TURN)))
    ended = ready and (observed or (attempt.settled and not receipt))
    changes = {"receipt": receipt, "moved": moved, "turn_observed": observed}
    return attempt.model_copy(update=changes | {"turn_ended_at": attempt.turn_ended_at or (now if ended else None)})


def reason_after_look(handoff: Handoff, sighting: Sighting | Reason) -> Reason | None:
    """One that waits on something other than its agent keeps that reason."""
    state = sighting.state if isinstance(sighting, Sighting) else None
    released = handoff.target.released and not handoff.window  # only then may the pane show other work
    back_at_work = handoff.waits_on(Kind.NO_REPORT) and state in _ACTIVE and not released
    waits_otherwise = handoff.reason and not handoff.waits_on(*_FROM_A_LOOK) and not back_at_work
    if handoff.state not in WITH_AGENT or handoff.follow_up or handoff.is_loop or waits_otherwise:
        return handoff.reason
    if isinstance(sighting, Reason):
        message = f"The machine of `{handoff.agent}` cannot be reached."
        return Reason(Kind.UNOBSERVED, message, "Wake it, or check its connection.")
    if released or state not in (AgentState.BLOCKED, AgentState.LIMITED):
        is_past_limit = handoff.waits_on(Kind.WORKER_UNAVAILABLE) and state is not AgentState.WORKING
        message = f"`{handoff.agent}` stopped at a usage limit, which has lifted. It waits to be told to go on."
        go_on = Reason(Kind.WORKER_UNAVAILABLE, message, f"Use `/handoff reply {handoff.id} continue`.")
        return go_on if is_past_limit else None
    reason = agent_checks.not_ready(handoff.agent or "", sighting)
    if reason and state is AgentState.LIMITED:
        return Reason(reason.kind, reason.message, f"When it has reset, use `/handoff reply {handoff.id} continue`.")
    return reason


def last_words(turn: Turn) -> str:
    """The end of the agent's reply, fit to be stored."""
    return mask_secrets(clean((turn.reply or "")[-10 * LAST_WORDS :])[0]).text[-LAST_WORDS:].strip()


def renews_lease(handoff: Handoff, sighting: Sighting | Reason, lease_seconds: float, now: float) -> bool:
    """Being seen at work does, though not at every look, since each renewal is a write."""
    at_work = isinstance(sighting, Sighting) and sighting.state is AgentState.WORKING and not handoff.target.released
    is_worn = handoff.clock.expires_at is not None and handoff.clock.expires_at - now < lease_seconds * 0.95
    return at_work and handoff.state is State.ACCEPTED and is_worn
