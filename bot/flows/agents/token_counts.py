"""Counting the tokens of a pool's agent, from the program's own transcript.

A count is the running total of one conversation. The latest of each is stored with the handoff, so counting twice
adds nothing, a resumed conversation goes on from where it was, and the sum outlives the window. An agent that the
owner started is not counted, as its conversation also holds other work.
"""

from bot.domain.agents import Session, Tokens
from bot.domain.handoffs.handoff import Handoff
from bot.flows.service import Service


def count_tokens(service: Service, handoff: Handoff, session: Session | None) -> dict[str, Tokens]:
    """Return the count of the session's conversation, by its id, if it can be read. Call it outside a transaction."""
    if not handoff.window or not session or not session.conversation:
        return {}
    tokens = service.machines.count_tokens(session)
    return {session.conversation: tokens} if tokens else {}


def find_last_session(handoff: Handoff) -> Session | None:
    """Return the session of a window that is being closed, which a handoff that goes on has already let go of."""
    if handoff.session or not handoff.window or not handoff.last_attempt:
        return handoff.session
    typed_into = handoff.last_attempt.session  # some programs name their conversation only after the first prompt
    return typed_into.model_copy(update={"conversation": handoff.window.conversation or typed_into.conversation})
