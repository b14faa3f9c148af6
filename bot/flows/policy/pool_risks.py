"""What `policy check` says about the confinement of a policy's pools."""

from collections.abc import Iterator

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import Policy
from bot.flows.service import Service


def describe_pool_risks(service: Service, policy: Policy) -> Iterator[str]:
    """Name each pool that is not confined, and each that would start no agent because of a path that it names."""
    for name, pool in policy.pools.items():
        if not pool.confine:
            yield f"The agents of {name} are not confined, so they can read your keys and change this policy."
        elif pool.readable or pool.writable:
            try:
                service.machines.confiner(pool.machine).plan_view(pool)
            except Refusal as refusal:
                if refusal.kind is Kind.NOT_CONFINED:  # any other is of a machine that cannot be asked from here
                    yield f"{name} starts no agent. {refusal.reason.message}"
