"""Checks of who may approve, and of whether an agent can pass for one of them."""

from collections.abc import Iterator

from bot.flows.doctor.findings import Finding, checked, failed, ok, some, warning
from bot.flows.passkeys import addresses, enrolment
from bot.flows.policy import logins as known_logins
from bot.flows.service import Service
from bot.github.probes import account_type


def approvers(service: Service, installed: list[str]) -> Iterator[Finding]:
    """Check that each of the policy's approvers is someone whose label can count."""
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


def check_logins(service: Service, installed: list[str]) -> Iterator[Finding]:
    """Check whether an agent can pass for an approver, and whether a passkey then stands in its way."""
    return checked("logins", _logins(service, installed), "No agent holds an approver's login.")


def _logins(service: Service, installed: list[str]) -> Iterator[Finding]:
    policy, found = service.policy, known_logins.asked_afresh(service)
    shared = {
        name: login for name, login in found.items() if login and known_logins.is_approver(service, login, installed)
    }
    for name in found.keys() - shared.keys():
        if not policy.login_of(name) and not found[name]:
            message = f"The login of {name} is not known, so nothing shows whether it keeps to its allowed actions."
            yield warning("logins", message, f"Give it an account of its own, and set `github` in the table of {name}.")
    who = ", ".join(f"{name} acts as the approver {login}" for name, login in shared.items())
    if trusting := [label for label, rule in policy.labels.items() if shared and rule.passkey is False]:
        message = f"{who}, and `passkey = false` under {some(trusting)} lets it approve its own work."
        yield warning("logins", message, "Give the agent a GitHub account of its own, or take that line out.")
    if not any(rule.needs_passkey(shared=bool(shared)) for rule in policy.labels.values()):
        return
    with service.store.read() as tx:
        enrolled = enrolment.standing(tx)
    if enrolled and (reason := addresses.why_none_can_sign(service.settings, enrolled)):
        yield failed("logins", reason.message, reason.next_step)
    elif enrolled:
        yield ok(
            "logins", f"{who}{', so a' if who else 'A'} passkey has to sign each brief, and a merge verifies nothing."
        )
    else:
        message = f"{who}{', so e' if who else 'E'}ach brief waits for a passkey, and none is enrolled."
        yield failed("logins", message, "Run `coordinator passkey add`.")
    machines = {agent.machine for agent in policy.agents.values()}
    machines |= {pool.machine for pool in policy.pools.values() if not pool.confine}
    if any(map(policy.is_local, machines)):
        message = (
            "An agent runs as the service's Unix user, so it could change the policy or the store, passkey or not."
        )
        yield warning("separate user", message, "Run the service as a user of its own, as docs/security.md shows.")
