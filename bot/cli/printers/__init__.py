"""The service's answers, as tables and sentences."""

from collections.abc import Callable

from bot.cli.printers import agents, lists, status, steps
from bot.cli.text import outline
from bot.client import Answer

_STEPS = ("confirm", "accept", "reject", "heartbeat", "complete", "fail", "cancel", "verify")
_FOLLOW_UPS = ("ask", "reply", "revise", "retry", "waive")

PRINTERS: dict[str, Callable[[Answer], str]] = {
    "whoami": agents.whoami,
    "agents": agents.roster,
    "inspect": agents.pane,
    "await": agents.turn,
    "status": status.status,
    "list": lists.listing,
    "search": lists.found,
    "events": lists.events,
    "inbox": lists.inbox,
    "audit comment": lambda answer: f"It is {answer['verdict']}. {answer['message']}",
    "capture": steps.captured,
    **dict.fromkeys(("context", "resume"), lambda answer: str(answer["text"])),
    **dict.fromkeys(("draft", "offer"), steps.drafted),
    **dict.fromkeys(("send", "resend"), steps.sent),
    **dict.fromkeys(("label", "comment", "issue"), steps.write),
    **dict.fromkeys((*_STEPS, *_FOLLOW_UPS), steps.taken),
}


def show(command: str, answer: Answer) -> str:
    # `status`, `confirm` and `cancel` also take the id of a held write.
    return steps.write(answer) if "write_id" in answer else PRINTERS.get(command, outline)(answer)


def show_refused(answer: Answer) -> str:
    """What an error's own words leave out."""
    if "write_id" in answer:
        return steps.write(answer)
    if "outcome" in answer:
        return steps.sent(answer)
    return agents.turn(answer) if "turn_observed" in answer else ""
