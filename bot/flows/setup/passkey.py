"""Enrolling the first passkey during `setup`, where an agent shares an approver's login."""

from contextlib import closing

from bot.domain.errors import Refusal
from bot.domain.policy.model import Policy
from bot.flows.passkeys import enrolment
from bot.flows.passkeys.enrolment import Enrolment
from bot.flows.policy import logins
from bot.flows.service import Service
from bot.flows.setup.choices import Person
from bot.flows.tokens import local_actor
from bot.settings import Settings
from bot.started_by import sign_of_agent
from bot.store.database import Store


def offer(settings: Settings, policy: Policy, installed: list[str], person: Person) -> bool:
    """Offer to enrol a passkey if one is needed, and tell whether it is still missing."""
    with Store(settings) as store:
        with closing(Service.open(settings, store, policy, dry_run=True)) as service:
            shared = _find_shared_logins(service, list(filter(policy.covers, installed)), person)
        if not any(rule.needs_passkey(shared=bool(shared)) for rule in policy.labels.values()):
            return False

        def is_missing() -> bool:
            with store.read() as tx:
                return not enrolment.standing(tx)

        def at(origin: str) -> tuple[Enrolment, str]:
            made = enrolment.make_link(store, [origin], shared[0], local_actor(), "first")
            return Enrolment(store, policy, [origin]), made["links"][0]

        if shared and is_missing() and not sign_of_agent(settings.policy):
            person.tell(f"Your agents use the login {shared[0]}, so a label alone cannot show that you approved it.")
            if person.agrees("Enrol a passkey now, to sign what you approve?", person.attended):
                person.enrol(at)
        return is_missing()


def _find_shared_logins(service: Service, repos: list[str], person: Person) -> list[str]:
    """Give the logins that an agent holds and that can approve, be it by name, by a team or by a role."""
    holders = logins.probe_holders(service.settings, service.policy, service.machines).values()
    shared = []
    for login in sorted({table.github for table in holders if table.github}):
        try:
            shared += [login] if logins.is_approver(service, login, repos) else []
        except Refusal as refusal:
            person.tell(f"It is not known whether {login} can approve, and so needs a passkey. {refusal}")
    return shared
