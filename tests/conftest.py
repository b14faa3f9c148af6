import gc

import pytest

pytest_plugins = ["tests.support.world", "tests.support.postgres", "tests.support.browser"]


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and every test


@pytest.fixture(autouse=True)
def _own_folders(monkeypatch, tmp_path_factory):
    """No test reads the user's settings, or writes to their state folder."""
    monkeypatch.setenv("COORDINATOR_CONFIG_DIR", str(tmp_path_factory.getbasetemp() / "no-configuration"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state-home"))
