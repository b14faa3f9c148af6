"""What belongs to a person: their tokens, which work while they are an approver, and the work that they approved."""

from collections.abc import Mapping

from bot.domain.errors import Kind, Refusal
from bot.domain.handoffs.handoff import Handoff
from bot.domain.roles import Caller, login_in
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.database import Transaction


def current(service: Service, caller: Caller) -> Caller:
    """Give the caller back, or refuse if their token belongs to someone who is no longer an approver."""
    if caller.belongs_to and not is_approver(service, caller.belongs_to):
        message = f"The token {caller.name} belongs to {caller.belongs_to}, who is not an approver."
        next_step = "Make them one in the policy, or issue another with `coordinator token create`."
        raise Refusal(Kind.UNAUTHORIZED, message, next_step)
    return caller


def is_approver(service: Service, login: str) -> bool:
    """Tell whether a login is an approver in any repository.

    GitHub is asked only where that rests on a team or a role, and then each time.
    """
    policy = service.policy
    if login in policy.approvers or not any(":" in entry for entry in policy.approvers):
        return login in policy.approvers
    repos = [found.name for found in service.reads.repositories() if policy.covers(found.name)]
    user = service.reads.user(repos[0], login) if repos else None
    return any(Approvers(service, repo).general(user) for repo in repos)


def people_behind(handoff: Handoff, token_logins: Mapping[str, str]) -> set[str]:
    """Give the logins of those who confirmed, waived or retried a handoff, or wrote its latest message.

    They may have done so by comment, or with a token of their own.
    """
    return {login.lower() for name in handoff.rests_on if (login := login_in(name) or token_logins.get(name))}


def resting_on(tx: Transaction, login: str, handoffs: list[Handoff]) -> list[Handoff]:
    """Pick out the handoffs that a person labelled or stands behind.

    A login that the policy has pinned stands for that account, under whatever name it labelled.
    """
    login = login.strip().removeprefix("@").lower()
    pinned = tx.meta.user_ids.get().get(login)
    token_logins = tx.tokens.logins()

    def labelled(handoff: Handoff) -> bool:
        by = handoff.approval.labeled_by if handoff.approval else None
        return by is not None and (by.login.lower() == login or by.id == pinned)

    return [each for each in handoffs if labelled(each) or login in people_behind(each, token_logins)]
