import gc
import os
from functools import partial

import pytest
from sqlalchemy import create_engine

pytest_plugins = ["tests.support.world", "tests.support.postgres", "tests.support.browser"]


def pytest_itemcollected(item):
    for extra in ("postgres", "browser"):
        if extra in item.fixturenames:
            item.add_marker(extra)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module and every test
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _own_folders(monkeypatch, tmp_path_factory):
    """No test reads the user's settings, or writes to their state folder."""
    monkeypatch.setenv("COORDINATOR_CONFIG_DIR", str(tmp_path_factory.getbasetemp() / "no-configuration"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state-home"))
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")  # nor does one change how their machine sleeps


@pytest.fixture(autouse=True, scope="session")
def _no_real_gh(tmp_path_factory):
    """The `gh` that tests find is set up for nobody."""
    folder = tmp_path_factory.mktemp("programs")
    (folder / "gh").write_text("#!/bin/sh\nexit 1\n")
    (folder / "gh").chmod(0o700)
    with pytest.MonkeyPatch.context() as patches:
        patches.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


class _Compiled(dict):
    """SQLAlchemy's key begins with the engine's own dialect, which is left out here."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, value):
        super().__setitem__(key[1:], value)


@pytest.fixture(autouse=True, scope="session")
def _statements_compiled_once():
    """Each test has new stores, which would spend a tenth of its time compiling the same statements."""
    engine = partial(create_engine, execution_options={"compiled_cache": _Compiled()})
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr("bot.store.backends.backend.create_engine", engine)
        yield
