"""A simulated service whose pages a real browser reads over a real socket."""

from contextlib import ExitStack

import pytest

from bot.domain.errors import Kind
from bot.web.app import make_app
from bot.web.server import answering, listen
from tests.support.simulation import Simulation


@pytest.fixture
def simulation(tmp_path, database_url):
    with Simulation(tmp_path) as made:
        made.variables["DATABASE_URL"] = database_url
        yield made


@pytest.fixture
def serve():
    """Gives a function that serves a started simulation's pages on a port of their own, and returns the address."""
    with ExitStack() as running:

        def begin(world):
            listener = running.enter_context(listen("127.0.0.1", 0, Kind.COMMAND_FAILED, ""))
            running.enter_context(answering(make_app(world.service), listener))
            return f"http://localhost:{listener.getsockname()[1]}"

        yield begin
