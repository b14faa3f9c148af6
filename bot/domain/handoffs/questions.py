"""An agent's questions, and which of them an answer belongs to."""

from collections.abc import Sequence

from bot.domain.errors import Kind, Reason, Refusal, WaitKind
from bot.domain.handoffs.calls import KEY_PREFIX
from bot.domain.handoffs.handoff import Handoff
from bot.domain.owner_requests import SHORT_ID, OwnerRequest, RequestKind, request_id

MOST_QUESTIONS = 50


def new_question(handoff: Handoff, text: str, now: float, call: str = "") -> OwnerRequest:
    """Make a question. One that is opened again keeps the `call` in which it was first shown."""
    new_id = request_id(handoff.id, RequestKind.QUESTION, len(handoff.questions), now)
    next_step = f"Answer with `/handoff reply {new_id[:SHORT_ID]} TEXT`."
    return OwnerRequest(
        id=new_id,
        kind=RequestKind.QUESTION,
        reason=Reason(WaitKind.QUESTION, f"`{handoff.agent}` has a question.", next_step),
        at=now,
        text=text,
        call=call or f"{KEY_PREFIX}{handoff.id}:{WaitKind.QUESTION}:{new_id}",
    )


def is_answer_on_its_way(handoff: Handoff, question: OwnerRequest) -> bool:
    """Tell whether it has an answer that the agent has not had yet, and which can therefore still be corrected."""
    return any(message.answers == question.id for message in handoff.messages.untyped())


def only_one(questions: Sequence[OwnerRequest]) -> OwnerRequest | None:
    """Give the question that an answer with no id is for. With several, it is refused rather than guessed."""
    if len(questions) > 1:
        commands = " or ".join(f"`/handoff reply {each.short_id} TEXT`" for each in questions[:10])
        message = "More than one question is open, so that was passed to no agent."
        raise Refusal(Kind.INVALID_INPUT, message, f"Name the question that you answer: {commands}.")
    return questions[0] if questions else None


def require_answerable(handoff: Handoff, question: OwnerRequest, *, is_correction: bool) -> None:
    """Refuse an answer to a question that is closed. A comment can still correct an answer that is on its way."""
    if not question.resolution or (is_correction and is_answer_on_its_way(handoff, question)):
        return
    why = "has had its answer" if question.resolution.outcome == "granted" else "is no longer open"
    to_say_more = f"To tell the agent anyway, use `/handoff reply {handoff.id} TEXT`."
    next_step = to_say_more if handoff.live else f"Its handoff is {handoff.state}. A new label starts the work again."
    raise Refusal(Kind.INVALID_STATE, f"That question {why}, so this was not passed on.", next_step)
