import pytest

from tests.support.simulation import Simulation


@pytest.fixture
def world(tmp_path, database_url):
    """Here `builder` and `either_world` are of a simulation too."""
    with Simulation(tmp_path) as made:
        made.variables["DATABASE_URL"] = database_url
        yield made
        made.check_log_and_keys()
