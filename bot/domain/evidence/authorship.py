"""Whose work a pull request is. Anyone can open one that closes an issue."""

from collections.abc import Callable, Sequence

from bot.domain.evidence import sent_back
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import PullRequest
from bot.domain.policy.model import Policy


def login_of(policy: Policy, handoff: Handoff) -> str | None:
    """Give the GitHub login that the policy names for the handoff's agent."""
    return policy.login_of(handoff.agent)


def is_agent_login(policy: Policy, login: str) -> bool:
    """Tell whether the policy names that login for any agent or pool."""
    return any(agent.github == login.lower() for agent in policy.workers)


def is_continued(handoff: Handoff, pull: PullRequest) -> bool:
    """Tell whether the handoff's brief goes on with that pull request."""
    return handoff.brief.continues is not None and handoff.brief.continues.pull == pull.ref


def is_offered(handoff: Handoff, pull: PullRequest) -> bool:
    """Whether it could be the result of this handoff, whoever made it."""
    sent = int(handoff.written[0].at)
    if pull.ref == handoff.task:
        return (pull.merged_at or 0) >= sent
    is_recent = max(pull.created_at, pull.merged_at or 0) >= sent or is_continued(handoff, pull)
    return is_recent and not pull.is_draft and bool(pull.is_open or pull.merged_at)


def is_agents(
    handoff: Handoff, pull: PullRequest, policy: Policy, *, can_push: Callable[[], bool], committed: Callable[[], bool]
) -> bool:
    """With no login to go by, it names the handoff or was `committed` in the agent's checkout.

    A stranger can copy either, so its author must be able to push. Those two facts are asked for only if needed.
    """
    if pull.ref == handoff.task or is_continued(handoff, pull) or pull.opened_for == handoff.id:
        return True
    if login := login_of(policy, handoff):
        return pull.author is not None and pull.author.login.lower() == login
    if any(known.ref == pull.ref for known in handoff.work.pulls):
        return True
    if not pull.author or pull.author.is_bot:
        return False
    if is_agent_login(policy, pull.author.login):  # another agent's, unless its own pool has been renamed since
        return handoff.window is not None and not policy.pool_of(handoff.agent) and pull.branch == handoff.brief.branch
    return can_push() and (handoff.id in pull.names_handoffs or pull.branch == handoff.brief.branch or committed())


def is_finished(handoff: Handoff, pull: PullRequest) -> bool:
    """The commit that the agent was sent back to, or was told to go on from, is not its answer."""
    is_as_found = handoff.brief.continues is not None and pull.head == handoff.brief.continues.head
    is_answer = not is_as_found and not handoff.follow_up and not sent_back.still_awaits_answer(handoff, pull)
    return bool(pull.merged_at) or is_answer


def unchecked(handoff: Handoff, policy: Policy, others: Sequence[PullRequest]) -> list[str]:
    """Say what cannot be told without the agent's login. `others` close the item, and were not found to be its work.

    Of an agent that reaches GitHub only through its guard, everything is known.
    """
    is_guarded = handoff.window is not None and not handoff.window.holds_login
    if not handoff.written or is_guarded or login_of(policy, handoff):
        return []
    return [
        f"Whether `{handoff.agent}` kept to its allowed actions on GitHub: the policy gives no `github` login for it.",
        *(
            f"Whether {pull.ref} is its work. If it is, add `Handoff {handoff.id}` to that pull request's description."
            for pull in others[:5]
        ),
    ]


def was_mid_turn(handoff: Handoff, at: float) -> bool:
    """Whether its agent could have written what GitHub dates to the second `at`."""
    return any(
        int(attempt.at) <= at and (attempt.turn_ended_at is None or at <= attempt.turn_ended_at)
        for attempt in handoff.written
    )
