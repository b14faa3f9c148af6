"""Which acts wait for a passkey: all that give an agent new words or rights, or say that work is done."""

from collections.abc import Mapping
from typing import Any

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import questions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.owner_requests import Act, OwnerRequest, RequestKind, request_id
from bot.domain.passkeys import passages
from bot.domain.passkeys.model import Signable
from bot.domain.passkeys.passages import Passage
from bot.domain.values import canonical, sha256

MOST_UNSIGNED = 200
_ALWAYS = frozenset(
    {"reply", "revise", "resend", "allow", "verify", "waive", "capture", "ask", "complete", "audit erase"}
)
_IF_IT_HAS = {"deny": "reason", "accept": "summary", "heartbeat": "summary"}
STOPPING = ("cancel", "reject", "fail")  # these never wait; their summary does, as a note
_WORDS = ("text", "summary", "reason")


def request_to_sign(act: Act, about: str, now: float) -> OwnerRequest:
    """Make the request to sign an act. Its text is all of the act, with the question or request that it is `about`."""
    options, words = _split_fields(act)
    message = f"A `{act.command}` by `{act.by}` waits for a passkey."
    return OwnerRequest(
        id=request_id(act.command, act.fields, act.situation),
        kind=RequestKind.SIGN,
        reason=Reason(Kind.NOT_CONFIRMED, message, "Sign it, or discard it."),
        at=now,
        text="\n\n".join(filter(None, ["\n".join([act.command, *options]), about, *words])),
        act=act,
    )


def signable(request: OwnerRequest, title: str = "", warning: str = "") -> Signable:
    """Return the request to sign an act as a thing to sign. Its author's words come before what they are about."""
    assert request.act
    options, words = _split_fields(request.act)
    about = request.text.removeprefix("\n".join([request.act.command, *options])).removesuffix("\n\n".join(words))
    if about and request.act.command.startswith("passkey "):  # which says in words what its one option is
        options = []
    shown = [
        *(Passage(heading="", text=each) for each in words),
        passages.of_subject(about.strip("\n")),
        Passage(heading="Options", text="\n".join(options)),
    ]
    return Signable(
        id=request.id,
        what=request.act.command,
        text=request.text,
        item=request.item,
        handoff_id=request.handoff_id,
        title=title,
        by=request.act.by,
        passages=tuple(each for each in shown if each.text),
        warning=warning,
    )


def passkey_to_remove(request: OwnerRequest) -> str | None:
    """Give the name of the passkey that a request asks to remove, if it is such a request."""
    return request.act.fields["name"] if request.act and request.act.command == "passkey remove" else None


def _split_fields(act: Act) -> tuple[list[str], list[str]]:
    """Give an act's options, each as a line, and the words that its author wrote."""
    given = {name: value for name, value in act.fields.items() if value and name != "id"}
    options = [f"{name}: {_format_value(value)}" for name, value in given.items() if name not in _WORDS]
    return options, [given[name] for name in _WORDS if name in given]


def _format_value(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else "yes" if value is True else str(value)


def waits_for_touch(command: str, fields: Mapping[str, Any]) -> bool:
    """Tell whether an act needs a signature of its own.

    A `retry` or a `confirm` does not: the brief that it queues waits by itself, with its whole text.
    """
    is_override = command == "accept" and bool(fields.get("override"))
    return command in _ALWAYS or bool(fields.get(_IF_IT_HAS.get(command, ""))) or is_override


def situation(command: str, handoff: Handoff | None) -> str:
    """Give a digest of what must still be so when the act is signed."""
    if not handoff or command == "capture":
        return ""
    facts: object = None
    if command == "verify":
        evidence = handoff.work.evidence and handoff.work.evidence.model_dump(mode="json")
        facts = [handoff.state, evidence, [pull.head for pull in handoff.work.pulls]]
    elif command == "resend":
        facts = [len(handoff.messages.attempts), bool(handoff.unsettled)]
    return sha256(canonical([handoff.live, facts]))


def still_fits(act: Act, handoff: Handoff) -> bool:
    """Tell whether an act that waits to be signed can still do what it was written for."""
    if answered := handoff.request(act.fields.get("id")):
        return answered.is_open or questions.is_answer_on_its_way(handoff, answered)
    return act.command not in ("allow", "deny") and act.situation == situation(act.command, handoff)
