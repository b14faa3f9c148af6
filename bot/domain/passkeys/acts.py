"""Which acts wait for a passkey: all that give an agent new words or rights, or say that work is done."""

from collections.abc import Mapping
from typing import Any

from bot.domain.handoffs.handoff import Handoff
from bot.domain.values import Value, canonical, sha256

MOST_HELD = 200
_ALWAYS = frozenset(
    {"reply", "revise", "resend", "allow", "verify", "waive", "capture", "ask", "complete", "audit erase"}
)
_IF_IT_HAS = {"deny": "reason", "accept": "summary", "heartbeat": "summary"}
STOPPING = ("cancel", "reject", "fail")  # these never wait; their summary does, as a note
_WORDS = ("text", "summary", "reason")


class HeldAct(Value):
    """A request that is carried out once a passkey has signed it."""

    command: str
    fields: dict[str, Any]
    by: str
    at: float
    handoff_id: str | None = None
    item: str | None = None
    about: str = ""  # the question or the permission request that it answers
    situation: str = ""  # of its handoff, when it was asked for

    @property
    def id(self) -> str:
        return sha256(canonical([self.command, self.fields, self.situation]))[:16]

    @property
    def text(self) -> str:
        """All of it, as a reader is shown it."""
        given = {name: value for name, value in self.fields.items() if value and name != "id"}
        options = [f"{name}: {_plain(value)}" for name, value in given.items() if name not in _WORDS]
        words = [given[name] for name in _WORDS if name in given]
        return "\n\n".join(filter(None, ["\n".join([self.command, *options]), self.about, *words]))


def _plain(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else "yes" if value is True else str(value)


def waits_for_touch(command: str, fields: Mapping[str, Any]) -> bool:
    """A `retry` or a `confirm` need not: the brief that it queues waits by itself, with its whole text."""
    is_override = command == "accept" and bool(fields.get("override"))
    return command in _ALWAYS or bool(fields.get(_IF_IT_HAS.get(command, ""))) or is_override


def situation(command: str, handoff: Handoff | None) -> str:
    """What must still be so when the act is signed."""
    if not handoff or command == "capture":
        return ""
    facts: object = len(handoff.messages.questions)
    if command == "verify":
        evidence = handoff.work.evidence and handoff.work.evidence.model_dump(mode="json")
        facts = [handoff.state, evidence, [pull.head for pull in handoff.work.pulls]]
    elif command == "resend":
        facts = [len(handoff.messages.attempts), bool(handoff.unsettled)]
    return sha256(canonical([handoff.live, facts]))


def still_fits(act: HeldAct, handoff: Handoff | None) -> bool:
    if act.handoff_id and not handoff:
        return False
    if handoff and act.command in ("allow", "deny"):
        return any(request.id == act.fields["id"] for request in handoff.messages.open_requests)
    return act.situation == situation(act.command, handoff)
