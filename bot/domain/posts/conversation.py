"""Which handoff an approver's comment is meant for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Comment
from bot.domain.posts.commands import Command
from bot.domain.posts.write import Write


def meant_by(command: Command, handoffs: Sequence[Handoff], at: float) -> tuple[Handoff, Command]:
    """The one handoff that a command written `at` that time means, and the command as it then reads."""
    found = [handoff for handoff in handoffs if command.id and handoff.id.startswith(command.id)]
    if command.id and not found:
        if not command.as_text:
            raise Refusal(Kind.NOT_FOUND, "This item has no handoff with that id.", "Use one of the commands below.")
        command = replace(command, id="", argument=command.as_text)
    found = found or fitting(command.verb, [handoff for handoff in handoffs if _begun_at(handoff) <= at])
    if not found:
        raise Refusal(Kind.NOT_FOUND, "This item has no handoff.", "An approver's label starts one.")
    if len(found) > 1:
        raise invalid("That could be meant for more than one handoff.", "Name it, as in the commands below.")
    return found[0], command


def fitting(verb: str, handoffs: Sequence[Handoff]) -> list[Handoff]:
    """Those that a verb with no id could mean. If it applies to none, the newest, whose refusal says why."""
    shown = sorted((handoff for handoff in handoffs if handoff.shown), key=lambda handoff: handoff.created_at)
    newest = {handoff.task: handoff for handoff in shown if not handoff.is_part}
    if verb == "resend":
        return [handoff for handoff in shown if handoff.unsettled] or list(newest.values())
    live = [handoff for handoff in shown if handoff.live and verb in lifecycle.possible(handoff.state, {"owner"})]
    if verb == "reply":
        listening = [handoff for handoff in live if not handoff.is_loop]
        live = [handoff for handoff in listening if handoff.waits_on(Kind.QUESTION)] or listening
    else:
        live = [handoff for handoff in live if not handoff.is_part]
    return live or list(newest.values())


def _begun_at(handoff: Handoff) -> float:
    """A label and the command after it can be read in one pass, so the label's time counts."""
    is_first = handoff.is_label_made and " " not in handoff.draft.origin
    return handoff.approval.labeled_at if is_first and handoff.approval else int(handoff.created_at)


def asked_above(comment: Comment, handoffs: Iterable[Handoff], writes: Sequence[Write]) -> list[Handoff]:
    """The handoffs whose open question was posted before this comment."""
    return [
        handoff
        for handoff in handoffs
        if handoff.live
        and handoff.waits_on(Kind.QUESTION)
        and any(
            write.handoff_id == handoff.id and write.order >= handoff.wait.since and write.comment_id < comment.id
            for write in writes
            if write.comment_id
        )
    ]


def request_meant(
    command: Command, comment: Comment, handoffs: Sequence[Handoff], writes: Sequence[Write]
) -> tuple[Handoff, Command]:
    """With no id, it is the one open request that was posted above the comment."""
    posted = [write.key for write in writes if write.comment_id and write.comment_id < comment.id]
    requests = [(handoff, request.id) for handoff in handoffs for request in handoff.messages.open_requests]
    found = [pair for pair in requests if command.id and pair[1].startswith(command.id)]
    if not found and (not command.id or (command.as_text and command.id.isalpha())):
        found = [pair for pair in requests if any(key.endswith(pair[1]) for key in posted)]
        command = replace(command, argument=command.as_text or command.argument)
    if len(found) != 1:
        message = "That fits no open permission request. It may have been answered, or have lapsed."
        raise Refusal(Kind.NOT_FOUND, message, "Use the command under the request that you mean.")
    return found[0][0], replace(command, id=found[0][1])
