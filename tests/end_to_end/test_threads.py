"""What needs the service's threads: callers at the same moment, long waits, and work that holds up no other."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.domain.operations.steps import Revise
from bot.domain.roles import Caller
from bot.flows.background.sync_item import sync_item
from bot.flows.background.worker import THREADS
from bot.flows.sending.dispatch import item_lease
from bot.flows.steps.follow_ups import revise
from bot.sandbox.stage import REPO
from bot.store.tables.jobs import BACKLOG_PATIENCE, Job
from tests.support.waiting import eventually


@pytest.fixture
def handoff(world, builder):
    world.start()
    ref, handoff_id = world.sent()
    return ref, {"id": handoff_id}


def test_of_many_accepts_one_wins(world, handoff):
    world.token("builder")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: world.call("accept", by="builder", **handoff[1]), range(8)))
    assert [answer["error"] for answer in answers].count(None) == len(world.audit(step="accept")) == 1


def test_a_wait_for_events_ends_with_the_next_one(world, handoff):
    cursor = world.ok("events")["cursor"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(world.ok, "events", after=cursor, wait=30)
        world.ok("accept", by="builder", **handoff[1])
        assert [event["step"] for event in waiting.result()["events"]] == ["accept"]


def test_a_free_agent_does_not_wait_for_all_that_a_poll_found(world, builder):
    world.start()
    world.settle()
    with world.github.lock:
        slow = [world.github.open_issue(REPO, "Slow") for _ in range(3 * THREADS)]
    for ref in slow:
        world.github.hang("GET", f"/issues/{ref.partition('#')[2]}/", times=None)
    world.service.store.add_jobs(*(Job("item", ref, backlog=True, delay=-BACKLOG_PATIENCE) for ref in slow))
    world.sent()
    assert world.read(lambda tx: tx.jobs.count(due=True)) >= len(slow)
    world.github.heal()


def test_rework_is_ahead_of_the_next_brief_from_the_moment_it_is_asked_for(world, builder):
    world.start()
    first, handoff_id = world.sent()
    world.completed(handoff_id)
    second, _ = world.queued()
    with item_lease(world.service, first):  # so that no pass over it can claim its place
        revise(world.service, Caller("owner", "owner"), Revise(id=handoff_id, text="Rename it."))
        builder.finish()
        eventually(lambda: world.read(lambda tx: tx.handoffs.get(handoff_id).last_attempt.turn_ended_at))
        with item_lease(world.service, second):
            sync_item(world.service, second)
    assert "Rename it." in eventually(lambda: builder.messages()[1:])[0]
    assert world.status(second)["state"] == "queued"
