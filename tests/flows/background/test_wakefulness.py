"""The machine is kept from idle sleep for as long as work moves on without the owner."""

import pytest
import wakepy
from structlog.testing import capture_logs

from bot.flows.background.wakefulness import is_work_under_way, stay_awake_during_work


def test_work_is_under_way_while_an_agent_has_it_and_not_while_it_waits_for_the_owner(world, builder):
    world.start()
    assert not is_work_under_way(world.service)
    _, handoff_id = world.sent("First")
    world.queued("Second")
    assert is_work_under_way(world.service)
    world.ok("ask", id=handoff_id, by="builder", text="Which?")
    assert not is_work_under_way(world.service)


@pytest.mark.parametrize(("facility", "is_held"), [("WAKEPY_FAKE_SUCCESS", True), ("WAKEPY_FORCE_FAILURE", False)])
def test_sleep_is_held_off_until_the_work_ends_and_a_machine_that_cannot_is_no_fault(
    world, builder, monkeypatch, facility, is_held
):
    monkeypatch.setenv(facility, "1")
    world.start()
    _, handoff_id = world.sent()
    held = []

    def look_and_cancel_at_the_second_wait(seconds):
        held.append(any(mode.active for mode in wakepy.global_modes()))
        if len(held) == 2:
            world.ok("cancel", id=handoff_id)

    monkeypatch.setattr(world.service.stopping, "wait", look_and_cancel_at_the_second_wait)
    with capture_logs() as logs:
        stay_awake_during_work(world.service)
    assert (held, wakepy.global_modes()) == ([is_held, is_held], [])
    assert {entry["log_level"] for entry in logs} <= {"info", "debug"}
