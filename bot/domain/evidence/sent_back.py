"""Work that Coordinator sent back by itself, and whose cause may go away with no new commit, as on a green rerun."""

from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.messages import FollowUp
from bot.domain.items import PullRequest


def is_cause_gone(handoff: Handoff, message: FollowUp, pull: PullRequest) -> bool:
    """Tell whether what a follow-up in fixed words asks about this pull request is no longer to be done.

    While the agent is at work on failed checks, a rerun must have passed. Otherwise it is enough that it is under way.
    """
    is_at_work = not message.pending and handoff.mid_turn
    match message.kind:
        case "ci":
            return pull.outcome_of_checks == "passed" or (not is_at_work and not pull.deciding_checks("failed"))
        case "conflict":
            return pull.conflicts is False and not pull.is_behind
        case "restack" if handoff.stack:
            is_outdated = message.onto != handoff.stack.footing.key or handoff.stack.footing.state != "firm"
            return handoff.stack.is_followed or (is_outdated and not is_at_work)
    return False


def needless_follow_up(handoff: Handoff) -> FollowUp | None:
    """Give a follow-up that has not been typed and has no cause any more."""
    for message in handoff.messages.untyped():
        pulls = [pull for pull in handoff.work.pulls if pull.head in message.heads]
        has_moved_on = message.kind == "restack" and not pulls  # its commands name a commit that is no longer the head
        if has_moved_on or (pulls and all(is_cause_gone(handoff, message, pull) for pull in pulls)):
            return message
    return None


def still_awaits_answer(handoff: Handoff, pull: PullRequest) -> bool:
    """Tell whether the pull request is as it was sent back, for a cause that stands."""
    last = handoff.last_follow_up
    if last and last.kind == "restack" and handoff.mid_turn:  # the push and the new target come one after the other
        return not is_cause_gone(handoff, last, pull)
    if pull.head not in handoff.work.reworked_heads:
        return False
    # A nudge or the like only asks again for what the message before it did.
    typed = (each for each in reversed(handoff.messages.follow_ups) if handoff.written_of(each.id))
    asked = next((each for each in typed if each.is_owners or each.heads), None)
    return asked is None or not is_cause_gone(handoff, asked, pull)
