import pytest

from bot.sandbox.stage import OWNER
from tests.support.authenticator import Authenticator


@pytest.fixture
def agent(world):
    """It acts under the owner's login, which turns the passkey on."""
    made = world.agent(github=OWNER)
    made.hold()
    return made


@pytest.fixture
def key(world, agent):
    world.rule["verify"] = "merge"
    world.start()
    return Authenticator(world, device="Old phone")
