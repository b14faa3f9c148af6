"""Checks of who may approve, and of whether an agent can pass for one of them."""

from collections.abc import Iterator

from bot.flows.doctor.findings import Finding, failed, warning
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.github.probes import account_type


def approvers(service: Service, installed: list[str]) -> Iterator[Finding]:
    with service.store.read() as tx:
        pins = tx.meta.user_ids.get()
    repo, owners = installed[0], {name.partition("/")[0] for name in installed}
    for entry in service.policy.approvers:
        if entry.startswith("team:") and entry.removeprefix("team:").partition("/")[0] not in owners:
            fix = "Name a team of the organization that owns the repository."
            yield failed("approvers", f"The App cannot see {entry} from any of the policy's repositories.", fix)
        if ":" in entry:
            continue
        user = service.reads.user(repo, entry)
        if entry in pins and (not user or user.id != pins[entry]):
            message = f"{entry} stands for the account with the id {pins[entry]}, which no longer has that login."
            yield warning("approvers", message, "Write that person's present login in the policy.")
        elif not user:
            yield failed("approvers", f"GitHub has no account {entry}.", "Correct it in the policy.")
        elif account_type(service.connection, repo, entry) != "User":
            fix = f'Name people, "team:{entry}/TEAM" or "role:admin" in the policy.'
            yield failed("approvers", f"{entry} is not a person, so it never applies a label.", fix)


def logins(service: Service, installed: list[str]) -> Iterator[Finding]:
    for name, agent in service.policy.agents.items():
        if not agent.github:
            message = f"The login of {name} is not known. If it is an approver's, the agent can approve its own work."
            yield warning("logins", message, f"Give it an account of its own, and set `github` under [agents.{name}].")
        elif agent.github in service.policy.approvers or _is_approver(service, agent.github, installed):
            yield warning(
                "logins",
                f"{name} acts as {agent.github}, who is an approver. It can label, confirm and merge as that person; "
                "its acts are unattributed, and a merge verifies nothing.",
                "Give the agent a GitHub account of its own, and take the approver's credentials off its machine.",
            )


def _is_approver(service: Service, login: str, installed: list[str]) -> bool:
    user = service.reads.user(installed[0], login)
    return bool(user) and any(Approvers(service, repo).general(user) for repo in installed)
