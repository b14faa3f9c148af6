"""Enrolling the first passkey during `setup`, where an agent shares an approver's login."""

from contextlib import closing

from bot.domain.policy.model import Policy
from bot.flows.passkeys import enrolment
from bot.flows.passkeys.enrolment import Enrolment
from bot.flows.policy import logins
from bot.flows.setup.choices import Person
from bot.flows.tokens import local_actor
from bot.settings import Settings
from bot.started_by import sign_of_agent
from bot.store.database import Store
from bot.terminals.machines import Machines


def offer(settings: Settings, policy: Policy, person: Person) -> bool:
    """Offer to enrol a passkey if one is needed, and tell whether it is still missing."""
    own_paths = settings.list_own_paths()
    with closing(Machines(policy, settings.state_dir, hostname=settings.hostname, own_paths=own_paths)) as machines:
        holders = logins.probe_holders(settings, policy, machines).values()
    shared = sorted({table.github for table in holders if table.github and table.github in policy.approvers})
    if not any(rule.needs_passkey(shared=bool(shared)) for rule in policy.labels.values()):
        return False
    with Store(settings) as store:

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
