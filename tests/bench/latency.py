"""From a label's webhook to Enter in the pane, and start-up: with an empty store and after a busy year."""

import statistics
import time

from bot.sandbox.stage import LABEL, REPO
from tests.bench import large_store
from tests.bench.common import new_world, seconds, show
from tests.support.waiting import eventually

ROUND_TRIP, LABELS, STARTS = 0.1, 30, 7


def label_to_enter(world, agent):
    sent, ref = len(agent.messages()), world.github.open_issue(REPO, "Task", "A line of the issue.\n" * 40, age=600)
    with world.github.webhooks_held():
        world.github.label(ref, LABEL)
        began = time.time()
    time.sleep(4 * ROUND_TRIP)  # looking any sooner would take time from what is measured
    took = eventually(lambda: agent.events("message")[sent:])[0]["at"] - began
    world.wait_for_comment(ref, "`sent`")
    world.completed(world.status(ref)["handoff_id"])
    world.wait_for_comment(ref, "`completed`")
    world.settle()
    return took


def start_up(world):
    took = seconds(lambda: world.start(process=True))
    world.stop()
    return took


def main():
    with new_world() as empty, new_world() as large:
        agents = {world: world.agent(turn_seconds=0.05) for world in (empty, large)}
        large_store.one_story(empty)
        large_store.grow(large)
        starts = [[start_up(world) for world in agents] for _ in range(STARTS)]
        for world in agents:
            world.start(process=True)
            world.github.latency = ROUND_TRIP
        sends = [[label_to_enter(world, agent) for world, agent in agents.items()] for _ in range(LABELS)]
    small, big = map(statistics.median, zip(*sends, strict=True))
    show("Label to Enter", f"{small / ROUND_TRIP:.2f} round trips ({small * 1000:.0f} ms)")
    show("  with 1,000,000 records and 10,000 handoffs", f"{big / small:.2f} × ({big * 1000:.0f} ms)")
    small, big = map(statistics.median, zip(*starts, strict=True))
    show("Start-up with that store", f"{big / small:.2f} × ({big:.2f} and {small:.2f} s)")
