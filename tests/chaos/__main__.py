"""`make chaos`: labels arrive while services are killed and everything around them fails."""

import argparse
import random
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from bot.client import Client
from bot.domain.errors import Refusal
from bot.domain.operations.looking import List
from bot.domain.operations.steps import Cancel
from tests.chaos import promises
from tests.chaos.storm import APPROVED, POOL_LABEL, Storm
from tests.support.postgres import Postgres
from tests.support.scripted_pool import ScriptedPool
from tests.support.world import World

AGENTS = 8
LABELS_A_FAULT = 25


def act_as_the_owner(world, served):
    """An unknown delivery holds its agent until the owner settles it. This owner never resends, and ends no pause."""
    client = Client(replace(world.settings.for_client(world.token("owner")), url=served.url))
    with suppress(Refusal):
        for row in client.call(List, {"state": "uncertain"}, seconds=2).get("handoffs", ()):
            client.call(Cancel, {"id": row["handoff_id"]}, seconds=2)


def weather(world, storm, labels, kills):
    began = acted = time.monotonic()
    while len(storm.issues) < labels or storm.kills.total() < kills:
        storm.keep_running(lethal=True)
        while len(storm.issues) < min(labels, labels * (storm.kills.total() + 1) / kills):
            storm.label()
            if len(storm.issues) % min(LABELS_A_FAULT, labels // 6) == 0:
                storm.strike(storm.faults.total() - storm.faults["replica frozen mid-send"])
            if len(storm.issues) % 100 == 0:
                print(f"  {len(storm.issues)} labels, {time.monotonic() - began:.0f} s", flush=True)
        if time.monotonic() > acted + 0.5:
            act_as_the_owner(world, storm.dice.choice(storm.services))
            acted = time.monotonic()
        time.sleep(0.05)


def recover(world, storm):
    """Until no work is left, or none of it has moved for longer than the longest back-off."""
    storm.calm()
    least, deadline = sys.maxsize, 0
    while True:
        storm.keep_running(lethal=False)
        act_as_the_owner(world, storm.dice.choice(storm.services))
        with suppress(Refusal):
            left = len(promises.unsettled(world, storm.issues)) + world.read(lambda tx: tx.jobs.count())
            if left < least:
                if left // 100 != least // 100:
                    print(f"  {left} labels and jobs left", flush=True)
                least, deadline = left, time.monotonic() + 330
            if not left or time.monotonic() > deadline:
                return promises.unsettled(world, storm.issues)
        time.sleep(1)


def run(seed, labels, kills, replicas):
    print(f"Seed {seed}, on {f'PostgreSQL with {replicas} replicas' if replicas else 'SQLite'}", flush=True)
    began = time.monotonic()
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if replicas else None
        world = stack.enter_context(World(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chaos-")))))
        world.variables |= {"DATABASE_URL": postgres.new_database() if postgres else "", "POLL_SECONDS": "5"}
        world.github.limits.quota = 1_000_000  # weeks of labels arrive in minutes; the storm imposes limits itself
        world.rule["next_after"] = "turn"
        for number in range(AGENTS):
            world.agent(f"agent-{number}", turn_seconds=0.05)
        # Its agents never report, so each is nudged and parked, and most windows are closed to make room.
        world.pool = ScriptedPool(world, "pool", 0.05, size=4, parked=2)
        world.policy["labels"][POOL_LABEL] = {"agents": ["pool"], "unattended": True}
        world.start(process=True)  # labels count only from the first run
        world.token("owner")
        world.stop()
        storm = Storm(world, random.Random(seed), replicas or 1, postgres)
        world.github.chaos(seed, errors=0.03, timeouts=0.005, dropped=0.1, doubled=0.1, reordered=0.1)
        try:
            weather(world, storm, labels, kills)
            print(f"  {len(promises.typed(world))} briefs were typed during the storm", flush=True)
            stuck = recover(world, storm)
        finally:
            for served in storm.services:
                served.process.kill()
                served.process.wait()
        broken = promises.broken(world, storm.issues) | {"still waiting": stuck}
        log = world.log_path.read_text(errors="replace").splitlines()
        broken["tracebacks"] = [line[-700:] for line in log if "Traceback" in line]
        broken["paused pools"] = list(world.read(lambda tx: tx.meta.pool_troubles.get()).values())
        approved, counts = sum(kind in APPROVED for kind in storm.issues.values()), promises.typed(world)
        unknown, parked = promises.left_unknown(world), len(world.audit("lifecycle", step="park"))
        print(f"  {labels} labels: {approved} approved, {len(counts)} typed, {parked} parked, {unknown} left unknown")
        print(f"  {storm.kills.total()} kills: {dict(storm.kills)}\n  Other faults: {dict(storm.faults)}")
        for promise, items in broken.items():
            print(f"  {len(items):4} {promise} {items[:3] or ''}")
            for ref in (item for item in items[:3] if item in list(storm.issues)):
                print(f"{ref} is {storm.issues[ref]}:", *world.audit(item=ref), sep="\n")
    print(f"  {time.monotonic() - began:.0f} s")
    return not any(broken.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--labels", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--replicas", type=int, nargs="+", default=[0, 3], help="A run for each; 0 is SQLite")
    args = parser.parse_args()
    results = [run(args.seed, args.labels, args.kills, replicas) for replicas in args.replicas]
    sys.exit(not all(results))
