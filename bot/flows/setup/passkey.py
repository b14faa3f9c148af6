"""Enrolling the first passkey during `setup`, where an agent shares an approver's login."""

from bot.domain.policy.model import Policy
from bot.flows.passkeys import enrolment
from bot.flows.passkeys.enrolment import Enrolment
from bot.flows.setup.choices import Person
from bot.flows.tokens import local_actor
from bot.settings import Settings
from bot.started_by import sign_of_agent
from bot.store.database import Store


def offer(settings: Settings, policy: Policy, person: Person) -> bool:
    """Gives whether one is needed and still missing."""
    shared = sorted({table.github for table in policy.workers if table.github and table.github in policy.approvers})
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
