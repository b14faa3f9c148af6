"""`make night`: twelve issues and no owner, with scripted agents that meet trouble or with the real programs."""

import argparse
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.night import morning
from tests.night.merging import merge_chain
from tests.night.night import Night
from tests.night.real.night import run_nights
from tests.support.new_owner import restart_offline
from tests.support.real_agents import HARNESSES
from tests.support.world import World

TURN_SECONDS = 45


def run_scripted_nights(turn_seconds):
    """Run the night, print the figures and the faults, and say whether there were no faults.

    With turns of full length, idleness is judged, and a night under a policy for 0.1.0 runs beside it for comparison.
    """
    is_full_length = turn_seconds >= TURN_SECONDS
    policies = {"Unattended pool": True} | ({"0.1.0 policy": False} if is_full_length else {})
    with ExitStack() as stack:
        nights = []
        for unattended in policies.values():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="night-")))
            nights.append(Night(stack.enter_context(World(folder)), turn_seconds, unattended=unattended))
        for night in nights:
            night.begin()
        new, deadline = nights[0], time.monotonic() + 8 * turn_seconds + 400
        while not new.is_over() and time.monotonic() < deadline:
            for night in nights:
                night.tick()
            time.sleep(0.05)
        figures = [morning.figures(night) for night in nights]
        print(f"{'':58}", *(f"{title:>16}" for title in policies))
        for name in figures[0]:
            print(f"{name:58}", *(f"{column[name]:>16}" for column in figures))
        print()
        for ref, story in new.issues.items():
            print(f"{ref:20} {story:12} {morning.outcome(new, ref)}")
        faults = list(morning.faults(new, judge_idleness=is_full_length))
        faults = faults or list(merge_chain(new))
        print(*faults, sep="\n")
    return not faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--turn", type=float, default=TURN_SECONDS, help="Seconds. Shorter ones leave idleness unjudged"
    )
    parser.add_argument("--real", action="store_true", help="Run the real programs, with a scripted model")
    parser.add_argument("--program", action="append", choices=HARNESSES, help="With --real: only this one")
    parser.add_argument("--issues", type=int, default=4, choices=range(1, 5), help="With --real: for each program")
    parser.add_argument("--herdr", action="store_true", help="With --real: under the `herdr` on PATH, with --restart")
    parser.add_argument("--restart", action="store_true", help="With --real: restart the multiplexer in mid-turn")
    arguments = parser.parse_args()
    if arguments.real:
        if arguments.herdr and not shutil.which("herdr"):
            parser.error("--herdr needs Herdr 0.8.2 or later on PATH")
        restart_offline()
        options = {"uses_herdr": arguments.herdr, "restarts": arguments.restart or arguments.herdr}
        sys.exit(not run_nights(arguments.program or HARNESSES, arguments.issues, **options))
    sys.exit(not run_scripted_nights(arguments.turn))
