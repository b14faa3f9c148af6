"""What completed work asks of its approver."""

from collections.abc import Sequence

from bot.domain.errors import Kind, Reason
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import PullRequest

REPORT_GRACE = 8  # seconds after a turn or a report in which what the agent pushed may still show up
CHECKS_START = 30  # seconds after a push within which its first check shows, if it has any
MERGE_TRIAL = 120  # seconds for which GitHub is asked again whether a pull request conflicts; then polling asks


def look_again_in(handoff: Handoff, pulls: Sequence[PullRequest], now: float) -> float | None:
    """Return the seconds until GitHub may know more of open pull requests, which no event would tell."""
    age = now - handoff.work.pulls_changed_at
    if age < MERGE_TRIAL and any(pull.conflicts is None for pull in pulls):
        return max(age, 1)
    return CHECKS_START - age + 0.1 if age < CHECKS_START and not all(pull.checks for pull in pulls) else None


def push_may_show_until(handoff: Handoff, pulls: Sequence[PullRequest]) -> float:
    """Return the time until which a fix that the agent pushed may still show up, or 0 if none is awaited.

    A read before this time that still shows the commit that the agent was sent back to says nothing of its fix.
    """
    is_unmoved = any(pull.head in handoff.work.reworked_heads for pull in pulls)
    return handoff.work.reported_at + REPORT_GRACE if is_unmoved else 0


def merge_verified_nothing(handoff: Handoff, pull: PullRequest, *, by_approver: bool, shared: bool) -> Reason | None:
    """Say why a merged pull request leaves the work unverified under `verify = "merge"`, if it does.

    The reason gives the one command that verifies it.
    """
    command = "Comment `/handoff verify all`"
    is_past_checks = pull.outcome_of_checks in ("failed", "stopped")
    if is_past_checks:
        why = "its checks failed" if pull.deciding_checks("failed") else "its checks were stopped"
        command = "Comment `/handoff verify all override`"
    elif shared and by_approver:
        why = "an agent may act under the same login as the one who merged it"
    elif not by_approver:
        why = "no approver merged it"
    else:
        return None
    if shared and by_approver:  # a comment would prove as little
        flags = " --override" if is_past_checks else ""
        command = f"Run `coordinator verify {handoff.id} --accept-all-criteria{flags}`"
    return Reason(
        Kind.UNVERIFIED, f"The merge of {pull.ref} verifies nothing: {why}.", f"{command} if the work is right."
    )


def unsent_edit(handoff: Handoff) -> str:
    """Return the remark that the item was edited after its brief was sent."""
    return (
        f"The item was edited after the brief was sent, and `{handoff.agent}` has not seen that. "
        "To tell it, comment `/handoff reply TEXT`."
    )
