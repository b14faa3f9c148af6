"""One service for all of a module's tests, as starting it costs more than they do."""

from contextlib import ExitStack

import pytest

from bot.sandbox.pool import HostedPool
from tests.support import extras
from tests.support.guarded import Guarded
from tests.support.world import World

WORKFLOW = ".github/workflows/ci.yml"


class GuardedWorld(World):
    def open_pool(self, patch):
        files = {"README.md": "An app\n", WORKFLOW: "on: push\n"}
        self.pool = HostedPool(self, "builders", turn_seconds=3600, files=files, size=20, confine=False)
        for name, value in self.pool.environment.items():
            patch.setenv(name, value)
        self.rule.update(agents=["builders"], passkey=False, allowed_actions=["comment", "label", "close"])

    def guard(self, checkout=None):
        """A new handoff that has reached its agent, and its guard."""
        _, handoff_id = self.sent()
        return Guarded(self, handoff_id, checkout or self.pool.checkout)


@pytest.fixture(scope="package")
def hosted(tmp_path_factory):
    extras.program("tmux")
    with ExitStack() as stack:
        world = stack.enter_context(GuardedWorld(tmp_path_factory.mktemp("guard")))
        world.open_pool(stack.enter_context(pytest.MonkeyPatch.context()))
        world.start()
        yield world
        world.stop()
        world.check_log_and_keys()
