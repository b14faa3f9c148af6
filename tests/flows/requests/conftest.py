import pytest


@pytest.fixture
def pooled(world):
    """Starts the service with a pool under `unattended`, and gives an item that the pool's agent has been sent."""

    def start(**table):
        world.pool(**{"github": "octo-builder"} | table)
        world.rule["unattended"] = True
        world.start()
        ref, _ = world.sent("One")
        return ref, world.agent_of(ref)

    return start
