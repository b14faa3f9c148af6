"""The repositories whose notes a caller may read and write. Notes reach other agents at their start."""

from bot.domain import refs
from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import matching
from bot.domain.roles import Caller
from bot.flows.service import Service
from bot.store.database import Transaction


def asked_for(service: Service, tx: Transaction, caller: Caller, project: str | None) -> set[str] | None:
    """Give the repository that the caller names, or else all of an agent's own. None means every repository."""
    if not project:
        return _own_repos(service, tx, caller.agent or "") if caller.role == "agent" else None
    repo = refs.parse_repo(project)
    if not service.policy.covers(repo):
        raise Refusal(Kind.NOT_FOUND, f"{repo} is not in the policy.", "Name one of its `repos`.")
    require_works_in(service, tx, caller, repo)
    return {repo}


def works_in(service: Service, tx: Transaction, caller: Caller, repo: str) -> bool:
    """Tell whether the caller may use a repository's notes. Only an agent is limited to its own repositories."""
    name = caller.agent or ""
    return (
        caller.role != "agent"
        or bool(matching(_repos_in_policy(service, name), repo))
        or repo in _own_repos(service, tx, name)
    )


def require_works_in(service: Service, tx: Transaction, caller: Caller, repo: str) -> None:
    """Refuse an agent that does not work in the repository."""
    if not works_in(service, tx, caller, repo):
        next_step = f"Name one of its own repositories. An owner can add {repo} to the agent's `repos` in the policy."
        raise Refusal(Kind.FORBIDDEN, f"`{caller.agent}` does not work in {repo}.", next_step)


def _own_repos(service: Service, tx: Transaction, agent: str) -> set[str]:
    """Give the repositories that an agent works in.

    Its drafts and its checkout's remotes do not count, as it can make those by itself.
    """
    named = {repo for repo in _repos_in_policy(service, agent) if "*" not in repo}
    return named | tx.notes.repos_open_to(agent)


def _repos_in_policy(service: Service, name: str) -> tuple[str, ...]:
    agent = service.policy.agents.get(name)
    return (agent.repos if agent else None) or ()
