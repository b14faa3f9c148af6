"""The service's answers, as tables and sentences."""

from collections.abc import Callable
from typing import Any

from bot.cli.printers import agents, lists, policy, status, steps

_STEPS = ("confirm", "accept", "reject", "heartbeat", "complete", "fail", "cancel", "verify")
_FOLLOW_UPS = ("ask", "reply", "revise", "retry", "waive", "allow", "deny")

# An answer arrives as JSON, and its command says which of `operations.results` it is.
PRINTERS: dict[str, Callable[[Any], str]] = {
    "whoami": agents.whoami,
    "agents": agents.agents,
    "inspect": agents.pane,
    "await": agents.turn,
    "status": status.status,
    "list": lists.listing,
    "search": lists.found,
    "events": lists.events,
    "inbox": lists.inbox,
    "audit comment": lambda answer: f"It is {answer['verdict']}. {answer['message']}",
    "policy check": policy.check,
    "capture": steps.captured,
    "pause": steps.paused,
    "audit erase": steps.erased,
    **dict.fromkeys(("passkey list", "passkey remove"), lists.passkeys),
    "context": lambda answer: str(answer["text"]),
    **dict.fromkeys(("draft", "offer"), steps.drafted),
    **dict.fromkeys(("send", "resend"), steps.sent),
    **dict.fromkeys(("label", "comment", "issue"), steps.write),
    **dict.fromkeys((*_STEPS, *_FOLLOW_UPS), steps.taken),
}


def show(command: str, answer: Any) -> str:
    """Format a command's answer for a person."""
    if "discarded" in answer:
        return f"The act {answer['discarded']} is discarded."
    # `status`, `confirm` and `cancel` also take the id of a held write.
    return steps.write(answer) if "write_id" in answer else PRINTERS[command](answer)


def show_refused(answer: Any) -> str:
    """Format what a refusal's answer holds besides the error's own words."""
    if "write_id" in answer:
        return steps.write(answer)
    if "text" in answer:
        return f"Your text was not passed on:\n{answer['text']}"
    if "outcome" in answer:
        return steps.sent(answer)
    return agents.turn(answer) if "turn_observed" in answer else ""
