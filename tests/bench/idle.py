"""What waiting costs: 100 repositories, 50 busy agents and 1,000 queued labels."""

import time
from collections import Counter

import psutil

from bot.sandbox.stage import LABEL, OWNER
from tests.bench.common import new_world, show
from tests.support.waiting import eventually

REPOS, AGENTS, LABELS, SECONDS = 100, 50, 1000, 60


def idle(world, title):
    world.start(process=True)
    time.sleep(15)  # for the first poll, which fills the cache
    eventually(lambda: not world.read(lambda tx: tx.jobs.count()), 900)
    service = psutil.Process(world.process.pid)
    before, asked = sum(service.cpu_times()[:4]), len(world.github.requests)
    time.sleep(SECONDS)
    share = (sum(service.cpu_times()[:4]) - before) / SECONDS
    statuses = Counter(seen.status for seen in world.github.requests[asked:])
    show(title, f"{share:.1%} of a core")
    show("  GitHub's answers meanwhile, by status", str(dict(statuses)))
    world.stop()


def main():
    with new_world() as world:
        world.github.limits.quota = 100_000  # the labels of many days arrive in minutes
        repos = [f"{OWNER}/repo-{number}" for number in range(REPOS)]
        for repo in repos:
            world.add_repo(repo)
        world.policy["repos"] = repos
        del world.policy["labels"][LABEL]
        for number in range(AGENTS):
            world.agent(f"agent-{number}", in_rule=False).work()
            world.policy["labels"][f"for-{number}"] = {"agents": [f"agent-{number}"]}
        world.start(process=True)
        for number in range(LABELS):
            world.labelled(f"Task {number}", repo=repos[number % REPOS], label=f"for-{number % AGENTS}")
        eventually(lambda: world.read(lambda tx: sum(tx.queues.lengths().values())) == LABELS, 900)
        eventually(lambda: not world.read(lambda tx: tx.jobs.count()), 900)
        world.stop()
        world.variables["POLL_SECONDS"] = str(SECONDS)  # more often than by default, so that a poll is measured
        idle(world, "Idle, with webhooks and a poll a minute")
        world.variables |= {"WEBHOOK_SECRET": "", "POLL_SECONDS": "10"}
        idle(world, "Idle, polling every 10 s")
