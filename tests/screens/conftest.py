import pytest

from tests.support.captures import load


@pytest.fixture(scope="session")
def captures():
    return load()


@pytest.fixture(scope="session")
def not_idle(captures):
    return [capture for capture in captures if capture.label != "idle"]


@pytest.fixture(scope="session")
def named(captures):
    """By harness and file, such as `claude/idle-2`."""
    return {f"{capture.harness}/{capture.name.partition('/')[2]}": capture for capture in captures}
