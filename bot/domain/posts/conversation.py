"""Which handoff, or which of its requests, an approver's comment is meant for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs import lifecycle, questions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Comment
from bot.domain.owner_requests import OwnerRequest
from bot.domain.posts.commands import Command

LATE_ANSWER = 3600  # seconds after a question is answered in which a plain comment may be a correction

Posted = Mapping[str, int]  # the ids of Coordinator's comments, by their keys


def meant_by(
    command: Command, comment: Comment, handoffs: Sequence[Handoff], posted: Posted
) -> tuple[Handoff, Command]:
    """Give the one handoff that a command means, and the command with the whole id of that, or of its request."""
    if command.verb in ("allow", "deny"):
        return _find_permission_meant(command, comment, handoffs, posted)
    asked = [(handoff, question) for handoff in handoffs for question in handoff.questions]
    for handoff, question in asked if command.verb == "reply" and command.id else ():
        if question.id.startswith(command.id):
            return handoff, replace(command, id=question.id)
    handoff, command = _find_handoff_meant(command, handoffs, comment.at)
    answered = _find_question_answered(comment, handoff, posted) if command.verb == "reply" else None
    return handoff, replace(command, id=answered.id if answered else handoff.id)


def _find_handoff_meant(command: Command, handoffs: Sequence[Handoff], at: float) -> tuple[Handoff, Command]:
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
    """List those that a verb with no id could mean. If it applies to none, the newest, whose refusal says why."""
    shown = sorted((handoff for handoff in handoffs if handoff.shown), key=lambda handoff: handoff.created_at)
    newest = {handoff.task: handoff for handoff in shown if not handoff.is_part}
    if verb == "resend":
        return [handoff for handoff in shown if handoff.unsettled] or list(newest.values())
    live = [handoff for handoff in shown if handoff.live and verb in lifecycle.possible(handoff.state, {"owner"})]
    if verb == "reply":
        listening = [handoff for handoff in live if not handoff.is_loop]
        live = [handoff for handoff in listening if handoff.open_questions] or listening
    else:
        live = [handoff for handoff in live if not handoff.is_part]
    return live or list(newest.values())


def _begun_at(handoff: Handoff) -> float:
    """Give the time from which a command can mean it. A label and the command after it can be read in one pass."""
    is_first = handoff.is_label_made and not handoff.is_retry
    return handoff.approval.labeled_at if is_first and handoff.approval else int(handoff.created_at)


def _is_above(request: OwnerRequest, comment: Comment, posted: Posted) -> bool:
    return posted.get(request.call, comment.id) < comment.id


def _find_question_answered(comment: Comment, handoff: Handoff, posted: Posted) -> OwnerRequest | None:
    """Give the open question that a `reply` to the handoff is for. One that its author cannot have seen is not."""
    is_only_one = len(handoff.questions) == 1 and int(handoff.questions[0].at) <= comment.at
    seen = [each for each in handoff.open_questions if is_only_one or _is_above(each, comment, posted)]
    return _choose_question(comment, seen)


def _choose_question(comment: Comment, candidates: Sequence[OwnerRequest]) -> OwnerRequest | None:
    """Give the only candidate, or the only one that the comment quotes."""
    quoted = " ".join(word for line in comment.body.splitlines() if line.startswith(">") for word in _split_words(line))
    named = [each for each in candidates if " ".join(_split_words(each.text)) in quoted]
    return questions.only_one(named if len(named) == 1 else candidates)


def _split_words(text: str) -> list[str]:
    return text.replace(">", " ").split()


def questions_above(comment: Comment, handoffs: Sequence[Handoff], posted: Posted) -> list[OwnerRequest]:
    """List the questions that a plain comment may be about: the open ones above it, or else the last one there.

    A question that is closed counts only while the comment looks like a correction or a late answer.
    """
    above = [each for handoff in handoffs for each in handoff.questions if _is_above(each, comment, posted)]
    if still_open := [each for each in above if each.is_open]:
        return still_open
    if not (last := max(above, key=lambda each: (posted[each.call], each.at), default=None)):
        return []
    assert last.resolution
    handoff = next(each for each in handoffs if each.id == last.handoff_id)
    if any(each.is_label_made and not each.is_retry and _begun_at(each) >= comment.at for each in handoffs):
        return []  # it is part of a later label's brief
    is_soon = comment.at < last.resolution.at + LATE_ANSWER
    is_unanswered = last.resolution.outcome == "lapsed" and late_answer_key(last) not in posted
    return [last] if is_soon or is_unanswered or questions.is_answer_on_its_way(handoff, last) else []


def late_answer_key(question: OwnerRequest) -> str:
    """Name the comment that first tells an approver that this question has lapsed."""
    return f"late:{question.id}"


def plain_reply(comment: Comment, text: str, above: Sequence[OwnerRequest]) -> Command:
    """Read a comment with no command as the reply to the question above it."""
    question = _choose_question(comment, above)
    assert question
    return Command("reply", question.id, text)


def _find_permission_meant(
    command: Command, comment: Comment, handoffs: Sequence[Handoff], posted: Posted
) -> tuple[Handoff, Command]:
    """Find the open permission request that an `allow` or a `deny` means.

    With no id, it is the request that the call above was posted for, and no later one that it has come to show.
    """
    requests = [(handoff, request) for handoff in handoffs for request in handoff.open_permission_requests]
    found = [pair for pair in requests if command.id and pair[1].id.startswith(command.id)]
    if not found and (not command.id or (command.as_text and command.id.isalpha())):
        found = [pair for pair in requests if pair[1].call.endswith(pair[1].id) and _is_above(pair[1], comment, posted)]
        command = replace(command, argument=command.as_text or command.argument)
    if len(found) != 1:
        message = "That fits no open permission request. It may have been answered, or have lapsed."
        raise Refusal(Kind.NOT_FOUND, message, "Use the command under the request that you mean.")
    return found[0][0], replace(command, id=found[0][1].id)
