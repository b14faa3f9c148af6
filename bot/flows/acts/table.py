"""The one table of an owner's acts. Comments, the command line, MCP and the pages all carry them out here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from bot.domain.errors import Refusal
from bot.domain.handoffs import questions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import results, sending, steps
from bot.domain.operations.base import Operation
from bot.domain.posts.write import Write
from bot.domain.roles import Caller
from bot.flows.handoffs import naming
from bot.flows.passkeys import unsigned_acts
from bot.flows.posting import requested
from bot.flows.sending import retries
from bot.flows.service import Service
from bot.flows.steps import agent_steps, follow_ups, owner_steps, pausing, permission_requests, verify

Given = TypeVar("Given", bound=Operation)
Done = Handoff | Write | owner_steps.Sent | results.Result


def perform(service: Service, caller: Caller, given: Operation) -> Done:
    """Carry out an act. If it is refused, the refusal gives the owner's text back."""
    try:
        return ACTS[type(given)](service, caller, admit(service, caller, given))
    except Refusal as refusal:
        if isinstance(given, steps.Reply | steps.Revise) and given.text and "held" not in refusal.details:
            refusal.details["text"] = given.text
        raise


def admit(service: Service, caller: Caller, given: Given) -> Given:
    """Give a request as it may be carried out now, with whole ids. One that needs a passkey is kept, and refused."""
    for field in ("id", "handoff", "parent", "ref"):
        if (name := getattr(given, field, None)) and (field != "ref" or name.strip().isalnum()):  # or it is an item
            given = replace(given, **{field: naming.full_id(service, caller, name, given.command)})
    if isinstance(given, steps.Reply) and not caller.login and not caller.signature:
        given = replace(given, id=_question_or_handoff(service, given.id))
    return unsigned_acts.admit(service, caller, given)


def _question_or_handoff(service: Service, name: str) -> str:
    """Tie a reply that names a handoff to its one open question. A comment and a signed reply are tied already."""
    with service.store.read() as tx:
        handoff = tx.handoffs.find(name)
    question = questions.only_one(handoff.open_questions) if handoff else None
    return question.id if question else name


def _confirm(service: Service, caller: Caller, given: sending.Confirm) -> Done:
    with service.store.read() as tx:
        write = requested.find(tx, given.id)
    if write:
        return requested.confirm(service, caller, write, given.target)
    return owner_steps.confirm(service, caller, given)


def _cancel(service: Service, caller: Caller, given: steps.Cancel) -> Done:
    if unsigned_acts.discard(service, caller, given.id):
        return {"discarded": given.id}
    with service.store.read() as tx:
        write = requested.find(tx, given.id)
    return requested.decline(service, caller, write.key) if write else agent_steps.cancel(service, caller, given)


def _act(
    operation: type[Given], carry_out: Callable[[Service, Caller, Given], Done]
) -> dict[type[Operation], Callable[[Service, Caller, Any], Done]]:
    """Make a row of the table, so that mypy checks that the function takes this operation."""
    return {operation: carry_out}


ACTS = {
    **_act(steps.Reply, follow_ups.reply),
    **_act(steps.Revise, follow_ups.revise),
    **_act(steps.Allow, permission_requests.answer),
    **_act(steps.Deny, permission_requests.answer),
    **_act(sending.Confirm, _confirm),
    **_act(sending.Resend, owner_steps.resend),
    **_act(steps.Verify, verify.verify),
    **_act(steps.Waive, agent_steps.waive),
    **_act(steps.Retry, retries.retry),
    **_act(steps.Cancel, _cancel),
    **_act(steps.Pause, pausing.pause),
}
