"""What a busy hour takes of GitHub's limits. The flows, store and client are real; the clock and the panes are not."""

import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tests.bench.common import show
from tests.support.simulation import Simulation

HANDOFFS, QUEUED, JOBS, AGENTS = 50, 100, 12, 5
LIMITS = {"writes": 500, "rest": 5000, "graphql": 5000}


@contextmanager
def busy(*, webhooks, agents, queued):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, Simulation(Path(folder)) as world:
        world.variables["WRITE_SPACING_SECONDS"] = "1"
        world.variables |= {} if webhooks else {"WEBHOOK_SECRET": ""}
        world.rule.update(verify="merge", unattended=True, fix_ci=1)
        world.pool(size=agents, github="octo-builder")
        world.start()
        refs = [world.labelled(f"Task {number}") for number in range(queued)]
        for _ in range(6):
            world.run(5)
        yield world, refs


def story(world, ref):
    """From the queue to verified. It yields the seconds for which it has nothing to do."""

    def handoff():
        return world.read(lambda tx: tx.handoffs.of_task(ref))[-1:]

    while not handoff() or not handoff()[0].written:
        yield 5
    agent, handoff_id = world.agent_of(ref), handoff()[0].id
    yield 15
    world.ok("accept", id=handoff_id, by=agent.name)
    yield 270
    pull = world.pull(ref, check=None)
    world.ok("complete", id=handoff_id, by=agent.name, source_refs=[pull])
    agent.finish()
    for job in range(JOBS):
        world.github.set_check(pull, f"job {job}", "pending")
    for job in range(JOBS):
        yield 15
        world.github.set_check(pull, f"job {job}", "passed")
    yield 60
    world.github.merge(pull)
    while handoff()[0].state != "verified":
        yield 5


def play(world, refs, *, last, pace=1):
    """Until `last` items are verified. Each story that ends brings a new label, so the queue keeps its length."""
    due = {story(world, ref): 0 for ref in refs}
    done = 0
    while done < last:
        for steps, at in list(due.items()):
            if at > world.now():
                continue
            if seconds := next(steps, None):
                due[steps] = world.now() + seconds * pace
            else:
                del due[steps]
                refs.append(world.labelled("Another task"))
                due[story(world, refs[-1])] = 0
                done += 1
        world.run(0.3)
        world.run(4.7)
    world.run(5)


def used(requests):
    def limit(seen):
        return "graphql" if seen.path == "/graphql" else "rest"

    counted = [seen for seen in requests if seen.status != 304 and not seen.path.startswith("/app")]
    return Counter(map(limit, counted)) + Counter(
        "writes" for seen in counted if seen.method != "GET" and limit(seen) == "rest"
    )


def main():
    for webhooks in (True, False):
        with busy(webhooks=webhooks, agents=AGENTS, queued=QUEUED) as (world, refs):
            asked, began = len(world.github.requests), world.now()
            play(world, refs, last=HANDOFFS)
            way = "by webhooks" if webhooks else "by polling"
            writes = Counter(each["item"] for each in world.audit("gh", stage="attempt"))
            show(f"Most writes for one handoff, {way}", str(max(writes.values())))
            show(f"{HANDOFFS} handoffs {way}", f"{(world.now() - began) / 60:.0f} minutes")
            for name, count in used(world.github.requests[asked:]).items():
                show(f"  {name}", f"{count:,} ({count / LIMITS[name]:.0%} of an hour's limit)")
