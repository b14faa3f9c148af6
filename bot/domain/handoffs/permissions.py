"""Permission requests: what the owner is shown of one, and when it lapses. No answer is never "allow"."""

from bot.domain.agents import AgentState
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.messages import PermissionRequest
from bot.domain.text.secrets import mask_secrets

SIZE_LIMIT = 64 * 1024
COMMENT_LIMIT = 4000  # a longer request is not shown in a comment, and so no comment allows it
SILENCE = 60  # seconds without a poll after which its hook is taken to be gone
_REDRAW = 5  # seconds for which the screen may still show the dialog of a request that was answered


def as_shown(text: str) -> str:
    """A character that would be invisible is spelled out rather than removed, as the program will act on it."""
    spelled = (char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)
    return mask_secrets("".join(spelled)).text


def reason_now(handoff: Handoff) -> Reason | None:
    """What it waits for from the owner: an answer to its oldest open request, or else to its question."""
    if requests := handoff.messages.open_requests:
        choice = f"Read it, then use `coordinator allow {requests[0].id}` or `coordinator deny {requests[0].id}`."
        return Reason(Kind.PERMISSION_REQUEST, f"`{handoff.agent}` asks for permission.", choice)
    if handoff.messages.asking:
        return Reason(
            Kind.QUESTION, f"`{handoff.agent}` has a question.", f"Answer with `/handoff reply {handoff.id} TEXT`."
        )
    return None


def newly_on_screen(handoff: Handoff, state: AgentState | None, now: float) -> PermissionRequest | None:
    """The request that a dialog on the screen must belong to, if that is not known yet."""
    requests = handoff.messages.open_requests
    just_answered = any(now - (each.closed_at or 0) < _REDRAW for each in handoff.messages.requests)
    is_clear = state is AgentState.BLOCKED and len(requests) == 1 and not just_answered
    return requests[0] if is_clear and not requests[0].on_screen else None


def lapsed(handoff: Handoff, state: AgentState | None, now: float) -> list[PermissionRequest]:
    """Those whose hook has gone, or whose dialog the person at the terminal has answered."""
    dialog_is_gone = state is not None and (state.ready or state is AgentState.WORKING)
    requests = handoff.messages.open_requests
    return [each for each in requests if now - each.polled_at > SILENCE or (each.on_screen and dialog_is_gone)]
