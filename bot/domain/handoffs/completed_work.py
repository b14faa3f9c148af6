"""What completed work waits for on its way to being verified."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bot.domain.errors import Reason, WaitKind
from bot.domain.handoffs import stacked_work
from bot.domain.handoffs.lifecycle import State
from bot.domain.items import PullRequest
from bot.domain.text.quoting import inline
from bot.domain.text.secrets import mask_secrets

if TYPE_CHECKING:
    from bot.domain.handoffs.handoff import Handoff


_UNDECIDED = ("pending", "stopped")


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


def pulls_to_update(handoff: "Handoff") -> list[PullRequest]:
    """List those that conflict with their base or must catch up with it. Moving stacked work mends both."""
    is_about_to_move = handoff.stack is not None and not handoff.stack.is_settled
    return [] if is_about_to_move else [pull for pull in open_pulls(handoff) if pull.needs_update]


def failing_pull(handoff: "Handoff") -> PullRequest | None:
    """Give the pull request whose failed checks are the next thing to mend. A conflict comes before them."""
    pulls = open_pulls(handoff)
    if pulls_to_update(handoff):
        return None
    return next((pull for pull in pulls if pull.deciding_checks("failed")), None)


def may_fix_checks(handoff: "Handoff", pull: PullRequest) -> bool:
    """Tell whether the rule's `fix_ci` lets this commit's failed checks go back to the agent."""
    outlook = handoff.work.outlook
    has_rounds = handoff.messages.count("ci") < handoff.terms.fix_ci
    is_new = pull.head not in handoff.work.reworked_heads
    return bool(outlook and outlook.is_covered and has_rounds and is_new and not handoff.is_loop)


def is_sound(handoff: "Handoff") -> bool:
    """Tell whether no open pull request of it has a failed check, or has to follow its base."""
    is_in_place = handoff.stack is None or handoff.stack.is_settled
    return is_in_place and not any(pull.needs_update or pull.deciding_checks("failed") for pull in open_pulls(handoff))


def is_green(handoff: "Handoff") -> bool:
    """Tell whether it is completed and sound, and all its checks have passed."""
    outlook = handoff.work.outlook
    is_known = handoff.state is State.COMPLETED and outlook is not None and outlook.is_final and outlook.is_covered
    have_passed = all(
        not pull.is_draft and pull.outcome_of_checks in ("passed", "none") for pull in open_pulls(handoff)
    )
    return is_known and have_passed and is_sound(handoff) and not violation(handoff)


def dropped_out_at(handoff: "Handoff") -> float | None:
    """Give the time at which GitHub took its pull request out of a merge queue, unless it was worked on since."""
    since = int(handoff.last_attempt.at) if handoff.last_attempt else 0
    merging = (pull.merging for pull in open_pulls(handoff) if pull.merging)
    return next((each.at for each in merging if each.step == "dropped" and each.at >= since), None)


def is_in_review(handoff: "Handoff") -> bool:
    """Tell whether a second agent has it to review."""
    return bool(handoff.work.outlook and handoff.work.outlook.is_in_review)


def awaits_verification(handoff: "Handoff") -> bool:
    """Tell whether nothing but an owner's word is missing: no pull request is open, and no agent is its verifier."""
    is_done = handoff.state is State.COMPLETED and not handoff.is_part and not handoff.brief.verifier
    is_on_its_way = any(pull.is_open or pull.lost_its_base for pull in handoff.work.pulls)
    return is_done and not is_on_its_way and not stacked_work.landing_fault(handoff)


def standstill(handoff: "Handoff") -> Reason:
    """Say what completed work has waited for, once that has taken too long."""
    send_back = f"`/handoff revise {handoff.id} TEXT`"
    pull = next((pull for pull in handoff.work.pulls if pull.is_open), None)
    if not pull and any(pull.lost_its_base for pull in handoff.work.pulls):
        message = "GitHub closed its pull request when the base branch was deleted."
        next_step = f"Restore that branch and reopen the pull request, or send it back with {send_back}."
    elif not pull:
        message = f"`{handoff.brief.verifier}` has not verified it for an hour."
        next_step = f"Check it yourself, then use `/handoff verify {handoff.id} all` or {send_back}."
    elif pull.absent_checks:
        names = name_checks(pull.absent_checks)
        message = f"{pull.ref} has waited an hour for required checks that never reported: {names}."
        next_step = "Start them, or correct their names in the rules of its base branch."
    elif pull.is_queued and not pull.deciding_checks("pending"):
        message = f"{pull.ref} was queued for merging, and has not landed for an hour."
        next_step = "Look at the pull request to see what it waits for."
    elif pending := pull.deciding_checks("pending"):
        message = f"Checks of {pull.ref} have not finished for an hour: {name_checks(pending)}."
        next_step = "Look at them on the pull request, and run them again if they hang."
    else:
        message = f"{pull.ref} has been open for an hour{' as a draft' if pull.is_draft else ''}, and nothing moves it."
        next_step = f"Review it, or send it back with {send_back}."
    return Reason(WaitKind.NO_PROGRESS, message, next_step)


def _find_obstacle_on_github(handoff: "Handoff") -> Reason | None:
    if not (outlook := handoff.work.outlook):
        return stacked_work.trouble(handoff)
    if reason := stacked_work.obstacle(handoff) or _explain_need_to_update(handoff):
        return reason
    if failing := failing_pull(handoff):
        return None if may_fix_checks(handoff, failing) else _explain_failing_checks(handoff, failing)
    pulls = open_pulls(handoff)
    if not pulls or not outlook.is_covered:
        return outlook.unverified
    if reason := _explain_stopped_checks(pulls) or _explain_dropping_out(handoff):
        return reason
    refs = ", ".join(pull.ref for pull in pulls)
    order = stacked_work.describe_order(handoff, refs)
    if (result := outlook.review_result) and result.kind is WaitKind.NEEDS_MERGE:
        return replace(result, message=f"{result.message} {order}".strip())
    if outlook.review_is_due or outlook.is_in_review or result:
        return result
    if not outlook.is_final or any(
        pull.is_draft or pull.is_queued or pull.outcome_of_checks in _UNDECIDED for pull in pulls
    ):
        return None
    then = "" if outlook.merge_verifies or handoff.brief.verifier else ", then verify the work"
    next_step = f"Review it and merge it{then}. A review with comments goes back to the agent."
    return Reason(WaitKind.NEEDS_MERGE, f"{refs} is ready for review. {order}".strip(), next_step)


def name_checks(checks: Sequence[str]) -> str:
    """Name the first ten of these checks in a sentence. The code under review may have chosen their names."""
    return ", ".join(inline(mask_secrets(name).text, 60) for name in checks[:10])


def _explain_need_to_update(handoff: "Handoff") -> Reason | None:
    for pull in pulls_to_update(handoff):
        how = "conflicts with its base branch" if pull.conflicts else "is behind its base branch, which forbids that"
        next_step = f"Bring it up to date yourself, or send it back with `/handoff revise {handoff.id}`."
        return Reason(WaitKind.MERGE_CONFLICT, f"{pull.ref} {how}.", next_step)
    return None


def _explain_stopped_checks(pulls: Sequence[PullRequest]) -> Reason | None:
    """While other checks run, a cancelled one may be about to be replaced, or may have given way to one that fails."""
    for pull in pulls:
        names = pull.deciding_checks("stopped")
        if unapproved := [check.name for check in pull.checks if check.awaits_approval and check.name in names]:
            message = f"Checks of {pull.ref} await approval: {name_checks(unapproved)}."
            return Reason(WaitKind.CHECKS_STOPPED, message, "Approve them on the pull request.")
        if names and not pull.checks_that("pending"):
            message = f"Checks of {pull.ref} were cancelled: {name_checks(names)}."
            return Reason(WaitKind.CHECKS_STOPPED, message, "Run them again on the pull request.")
    return None


def _explain_dropping_out(handoff: "Handoff") -> Reason | None:
    at = dropped_out_at(handoff)
    for pull in open_pulls(handoff):
        if pull.merging and pull.merging.at == at:
            what = "dropped out of the merge queue" if pull.merging.how == "queue" else "lost its auto-merge"
            why = f" ({inline(pull.merging.reason, 100)})" if pull.merging.reason else ""
            next_step = f"Queue it again, or send it back with `/handoff revise {handoff.id} TEXT`."
            return Reason(WaitKind.MERGE_DROPPED, f"{pull.ref} {what}{why}.", next_step)
    return None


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
