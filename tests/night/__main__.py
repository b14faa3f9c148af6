"""`make night`: twelve issues, three agents and no owner, under today's policy and beside it under one for 0.1.0."""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.night import morning
from tests.night.night import Night
from tests.support.world import World


def main(turn_seconds):
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="night-"))) for _ in range(2)]
        new, old = (
            Night(stack.enter_context(World(folder)), turn_seconds, unattended=unattended)
            for folder, unattended in zip(folders, (True, False), strict=True)
        )
        for night in (new, old):
            night.begin()
        deadline = time.monotonic() + 8 * turn_seconds + 400
        while not new.is_over() and time.monotonic() < deadline:
            for night in (new, old):
                night.tick()
            time.sleep(0.05)
        figures = morning.figures(new), morning.figures(old)
        print(f"{'':58} {'Unattended pool':>16} {'0.1.0 policy':>16}")
        for name in figures[0]:
            print(f"{name:58} {figures[0][name]:>16} {figures[1][name]:>16}")
        print()
        for ref, story in new.issues.items():
            print(f"{ref:20} {story:12} {morning.outcome(new, ref)}")
        faults = list(morning.faults(new, judge_idleness=turn_seconds >= TURN_SECONDS))
        print(*faults, sep="\n")
    return not faults


TURN_SECONDS = 45

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--turn", type=float, default=TURN_SECONDS, help="Seconds. Shorter ones leave idleness unjudged"
    )
    sys.exit(not main(parser.parse_args().turn))
