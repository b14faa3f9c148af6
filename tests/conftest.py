import gc
import os

import pytest

pytest_plugins = ["tests.support.world", "tests.support.postgres", "tests.support.browser"]


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and every test
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _own_folders(monkeypatch, tmp_path_factory):
    """No test reads the user's settings, or writes to their state folder."""
    monkeypatch.setenv("COORDINATOR_CONFIG_DIR", str(tmp_path_factory.getbasetemp() / "no-configuration"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state-home"))


@pytest.fixture(autouse=True, scope="session")
def _no_real_gh(tmp_path_factory):
    """The `gh` that tests find is set up for nobody."""
    folder = tmp_path_factory.mktemp("programs")
    (folder / "gh").write_text("#!/bin/sh\nexit 1\n")
    (folder / "gh").chmod(0o700)
    with pytest.MonkeyPatch.context() as patches:
        patches.setenv("PATH", str(folder), prepend=os.pathsep)
        yield
