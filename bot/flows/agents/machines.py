"""Which replica serves a machine, and how a person gets to see a window there."""

from contextlib import suppress

from bot.domain.agents import INBOX, Sighting
from bot.domain.errors import Kind, Reason, Refusal
from bot.flows.service import Service

SURVEY_LIFE = 60  # seconds for which another replica's last look stands in for one's own


def root_machine(service: Service, machine: str) -> str:
    """Give the policy's machine through which `machine` is reached."""
    return INBOX if machine == INBOX else service.policy.full_name(machine).partition("/")[0]


def served_elsewhere(service: Service, machine: str) -> str | None:
    """Give the host whose replica serves the machine, if that is not this one."""
    table = service.policy.machines.get(root_machine(service, machine))
    return table.runs_on if table and not service.machines.serves(machine) else None


def require_here(service: Service, machine: str) -> None:
    """Refuse a request that only the replica that serves this machine can carry out."""
    if host := served_elsewhere(service, machine):
        message = f"Machine `{machine}` is served by the replica on `{host}`."
        raise Refusal(Kind.COMMAND_FAILED, message, "Point COORDINATOR_URL at that replica.")


def last_seen_elsewhere(service: Service, machine: str, name: str) -> Sighting | Reason | None:
    """Give what the replica that serves the machine last saw of an agent. None means that it was not there."""
    with service.store.read() as tx:
        survey = tx.sightings.get(root_machine(service, machine))
    if not survey or tx.now - survey.at > SURVEY_LIFE:
        message = f"No replica on `{served_elsewhere(service, machine)}` has looked at `{name}` lately."
        return Reason(Kind.TIMEOUT, message, "Start the service on that host.")
    return survey.agents.get(name) or survey.fault


def attach(service: Service, machine: str, pool: str, window: str | None = None) -> str:
    """Give what a person types to see a pool's window, or all of them."""
    with suppress(Refusal):
        return service.machines.windows(machine).attach(pool, window)
    return f"On {served_elsewhere(service, machine) or machine}, look for {window or pool}."
