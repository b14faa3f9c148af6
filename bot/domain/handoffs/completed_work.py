"""What completed work waits for on its way to being verified."""

from typing import TYPE_CHECKING

from bot.domain.errors import Reason, WaitKind
from bot.domain.handoffs.lifecycle import State
from bot.domain.items import PullRequest

if TYPE_CHECKING:
    from bot.domain.handoffs.handoff import Handoff


def obstacle(handoff: "Handoff") -> Reason | None:
    """Give what completed work waits for, if that is known yet."""
    if handoff.is_part:
        return None
    return violation(handoff) or _find_obstacle_on_github(handoff) or _explain_met_condition(handoff)


def violation(handoff: "Handoff", since: float = 0) -> Reason | None:
    """Give the first act since that time that the agent's brief does not allow."""
    for each in handoff.work.violations:
        if each.kind == "boundary_violation" and each.at >= since:
            message = f"`{each.login}` did `{each.action}`, which the brief does not allow."
            command = f"`/handoff verify {handoff.id} all`"
            next_step = f"Look at what it did. Only an owner can verify past it, with {command}."
            return Reason(WaitKind.BOUNDARY_VIOLATION, message, next_step)
    return None


def open_pulls(handoff: "Handoff") -> list[PullRequest]:
    """List its open pull requests that close its item."""
    return [pull for pull in handoff.work.pulls if pull.is_open and handoff.task in (pull.ref, *pull.closes)]


def failing_pull(handoff: "Handoff") -> PullRequest | None:
    """Give the pull request whose failed checks are the next thing to mend. A conflict comes before them."""
    pulls = open_pulls(handoff)
    if any(pull.conflicts for pull in pulls):
        return None
    return next((pull for pull in pulls if pull.deciding_checks("failed")), None)


def may_fix_checks(handoff: "Handoff", pull: PullRequest) -> bool:
    """Tell whether the rule's `fix_ci` lets this commit's failed checks go back to the agent."""
    outlook = handoff.work.outlook
    has_rounds = handoff.messages.count("ci") < handoff.terms.fix_ci
    is_new = pull.head not in handoff.work.reworked_heads
    return bool(outlook and outlook.is_covered and has_rounds and is_new and not handoff.is_loop)


def is_sound(handoff: "Handoff") -> bool:
    """Tell whether no open pull request of it has a conflict or a failed check."""
    return not any(pull.conflicts or pull.deciding_checks("failed") for pull in open_pulls(handoff))


def is_in_review(handoff: "Handoff") -> bool:
    """Tell whether a second agent has it to review."""
    return bool(handoff.work.outlook and handoff.work.outlook.is_in_review)


def awaits_verification(handoff: "Handoff") -> bool:
    """Tell whether nothing but an owner's word is missing: no pull request is open, and no agent is its verifier."""
    is_done = handoff.state is State.COMPLETED and not handoff.is_part and not handoff.brief.verifier
    return is_done and not any(pull.is_open for pull in handoff.work.pulls)


def standstill(handoff: "Handoff") -> Reason:
    """Say what completed work has waited for, once that has taken too long."""
    send_back = f"`/handoff revise {handoff.id} TEXT`"
    pull = next((pull for pull in handoff.work.pulls if pull.is_open), None)
    if not pull:
        message = f"`{handoff.brief.verifier}` has not verified it for an hour."
        next_step = f"Check it yourself, then use `/handoff verify {handoff.id} all` or {send_back}."
    elif pull.deciding_checks("pending"):
        message = f"Checks of {pull.ref} have not finished for an hour."
        next_step = "Look at them on the pull request, and run them again if they hang."
    else:
        message = f"{pull.ref} has been open for an hour{' as a draft' if pull.is_draft else ''}, and nothing moves it."
        next_step = f"Review it, or send it back with {send_back}."
    return Reason(WaitKind.NO_PROGRESS, message, next_step)


def _find_obstacle_on_github(handoff: "Handoff") -> Reason | None:
    if not (outlook := handoff.work.outlook):
        return None
    pulls = open_pulls(handoff)
    if conflicting := next((pull for pull in pulls if pull.conflicts), None):
        next_step = f"Resolve it yourself, or send it back with `/handoff revise {handoff.id} TEXT`."
        return Reason(WaitKind.MERGE_CONFLICT, f"{conflicting.ref} conflicts with its base branch.", next_step)
    if failing := failing_pull(handoff):
        return None if may_fix_checks(handoff, failing) else _explain_failing_checks(handoff, failing)
    if not pulls or not outlook.is_covered:
        return outlook.unverified
    if outlook.review_is_due or outlook.is_in_review or outlook.review_result:
        return outlook.review_result
    if not outlook.is_final or any(pull.is_draft or pull.deciding_checks("pending") for pull in pulls):
        return None
    then = "" if outlook.merge_verifies or handoff.brief.verifier else ", then verify the work"
    next_step = f"Review it and merge it{then}. A review with comments goes back to the agent."
    return Reason(WaitKind.NEEDS_MERGE, f"{', '.join(pull.ref for pull in pulls)} is ready for review.", next_step)


def _explain_failing_checks(handoff: "Handoff", pull: PullRequest) -> Reason:
    rounds = handoff.messages.count("ci")
    tried = f" after {rounds} round(s) of fixes" if rounds else ""
    next_step = f"Fix them yourself, or send them back with `/handoff revise {handoff.id}`."
    return Reason(WaitKind.CHECKS_FAILING, f"Checks of {pull.ref} are failing{tried}.", next_step)


def _explain_met_condition(handoff: "Handoff") -> Reason | None:
    loop, evidence = handoff.brief.loop, handoff.work.evidence
    if not loop or not evidence or f"check:{loop.until}" not in evidence.source_refs:
        return None
    message = f"Condition met: `{loop.until}` holds after {handoff.messages.rounds} round(s)."
    return Reason(WaitKind.CONDITION_MET, message, f"Look at the work, then use `/handoff verify {handoff.id} all`.")
