"""The GitHub logins that agents act under, and whether one of them is an approver's."""

from contextlib import suppress

from bot.domain.errors import Refusal
from bot.domain.policy.model import Agent, Policy, Pool, Rule
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.github import site
from bot.settings import Settings
from bot.terminals.machines import Machines


def unnamed_machines(policy: Policy) -> set[str]:
    """Those with an agent or a pool for which the policy gives no login."""
    return {table.machine for table in policy.workers if not table.github}


def ask_gh(service: Service, machine: str) -> None:
    """Store whom `gh` is set up for there. Earlier answers stand too, or an agent could log out to be trusted."""
    with suppress(Refusal):
        answer = set(filter(None, [_gh_login(service, machine)]))
        if not ((known := _found(service).get(machine)) is not None and answer <= known):
            with service.store.write() as tx:
                found = tx.meta.gh_logins.get()
                tx.meta.gh_logins.set(found | {machine: found.get(machine, set()) | answer})


def asked_afresh(service: Service) -> dict[str, str | None]:
    """Give the login of each agent and pool that holds one, or None where it is not known. Nothing is stored."""
    answers: dict[str, str | None] = {}
    for machine in unnamed_machines(service.policy):
        answers[machine] = min(_found(service).get(machine, ()), default=None)
        with suppress(Refusal):
            answers[machine] = _gh_login(service, machine) or answers[machine]
    tables = probe_holders(service.settings, service.policy, service.machines)
    return {name: table.github or answers[table.machine] for name, table in tables.items()}


def probe_holders(settings: Settings, policy: Policy, machines: Machines) -> dict[str, Agent | Pool]:
    """Give the agents and pools that can act on GitHub without a guard. A pool whose probe fails starts no agent."""
    holders: dict[str, Agent | Pool] = dict(policy.agents)
    for name, pool in policy.pools.items():
        with suppress(Refusal):
            github_host = site.web_host(settings.github_url)
            if not pool.confine or machines.windows(pool.machine).prove(pool, github_host).ways_to_login:
                holders[name] = pool
    return holders


def _gh_login(service: Service, machine: str) -> str | None:
    return service.machines.gh_login(machine, site.web_host(service.settings.github_url))


def pools_without_login(service: Service) -> set[str]:
    """Give the pools none of whose agents can reach a GitHub login. Not for use within a transaction.

    A confined pool starts no agent until its probe has passed and what that found is stored, so one that has yet to be
    probed is among them. An agent that was started under an earlier policy keeps what it could reach then.
    """
    with service.store.read() as tx:
        confined = {name for name, pool in service.policy.pools.items() if pool.confine}
        return {
            name
            for name in confined - tx.meta.pools_with_login.get()
            if not any(each.window and each.window.holds_login for each in tx.handoffs.in_pool(name))
        }


def of_agents(service: Service, agent: str | None = None) -> set[str]:
    """Give the login that this agent or pool holds, or else those of all, in lower case. Not for a transaction."""
    policy = service.policy
    names = [*policy.agents, *policy.pools] if agent is None else [agent]
    kept_out = pools_without_login(service) if policy.pools else set()
    holders = (name for name in names if name in policy.agents or name.partition("/")[0] not in kept_out)
    tables = [table for name in holders if (table := policy.table_of(name))]
    machines = {table.machine for table in tables if not table.github}
    for machine in machines - _found(service).keys():
        ask_gh(service, machine)
    found = _found(service) if machines else {}
    return {
        login.lower()
        for table in tables
        for login in ([table.github] if table.github else found.get(table.machine, ()))
    }


def is_an_agents(service: Service, login: str) -> bool:
    """Tell whether an agent can act under that GitHub login."""
    return login.lower() in of_agents(service)


def shared(service: Service, repo: str, agent: str | None = None) -> set[str]:
    """Those of `of_agents` that are an approver's in the repository."""
    logins, approvers = of_agents(service, agent), Approvers(service, repo)
    named = logins.intersection(service.policy.approvers)
    if not any(":" in entry for entry in service.policy.approvers):  # only a team or a role takes a request
        return named
    return named | {login for login in logins - named if approvers.general(service.reads.user(repo, login))}


def is_approver(service: Service, login: str, repos: list[str]) -> bool:
    """Tell whether a login is an approver's in any of these repositories: by its name, a team or a role."""
    if login in service.policy.approvers:
        return True
    user = service.reads.user(repos[0], login) if repos else None
    return any(Approvers(service, repo).general(user) for repo in repos)


def needs_passkey(service: Service, repo: str, rule: Rule | None) -> bool:
    """With no rule to go by, whether any rule of the repository does."""
    policy = service.policy
    rules = [rule] if rule else [found for label in policy.labels if (found := policy.rule(label, repo))]
    is_shared = any(each.passkey is None for each in rules) and bool(shared(service, repo))
    return any(each.needs_passkey(shared=is_shared) for each in rules)


def _found(service: Service) -> dict[str, set[str]]:
    with service.store.read() as tx:
        return tx.meta.gh_logins.get()
