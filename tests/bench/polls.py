"""A poll with 100 open pull requests and nothing new, while GitHub takes 250 ms for each request."""

from bot.flows.background.polling import Poller
from bot.flows.background.pull_watcher import PullWatcher
from tests.bench.common import median_of, new_world, show

PULLS, ROUND_TRIP = 100, 0.25


def main():
    with new_world() as world:
        world.variables["POLL_SECONDS"] = "86400"
        world.agent(via="inbox", github="octo-builder")
        world.start()
        for _ in range(PULLS):
            ref = world.labelled()
            handoff_id = world.wait_for(ref, "queued", "awaiting_fetch")["handoff_id"]
            world.ok("inbox", by="builder")
            world.completed(handoff_id, source_refs=[world.pull(ref)])
        world.wait_for(ref, "completed", "needs_merge")
        poller, watcher = Poller(world.service), PullWatcher(world.service)
        for _ in range(3):
            poller.poll()
            watcher.look()
            world.settle()
        world.github.latency = ROUND_TRIP
        show(f"A poll of {PULLS} open pull requests", f"{median_of(5, watcher.look):.2f} s")
        show("A poll for labels, which has its own thread", f"{median_of(5, poller.poll):.2f} s")
