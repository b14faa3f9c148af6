"""The service, which dies or freezes at one point: its arguments, if any, are POINT PASSES SIGNAL."""

import itertools
import os
import signal
import sys

from bot.cli.main import main
from bot.flows.pools import stops
from bot.flows.posting import outbox
from bot.flows.sending import delivery
from bot.terminals.multiplexers.tmux import Tmux
from bot.terminals.pools.windows import Windows
from tests.chaos import transcripts

# The function, and whether it has run by then.
POINTS = {
    "before the attempt commits": (delivery, "begin", True),
    "after the attempt commits": (delivery, "finish", False),
    "before the paste": (Tmux, "prompt", False),
    "after the paste": (Tmux, "prompt", True),
    "before the outcome commits": (delivery, "conclude", True),
    "after the outcome commits": (delivery, "finish", True),
    "after a pool opens a window": (Windows, "open", True),
    "before a pool closes a window": (stops, "close", False),
    "before a write to GitHub": (outbox, "_perform", False),
    "after a write to GitHub": (outbox, "_perform", True),
}


def arm(point, passes, number):
    owner, name, afterwards = POINTS[point]
    original, calls = getattr(owner, name), itertools.count()

    def armed(*arguments, **options):
        is_due = next(calls) == passes
        if is_due and not afterwards:
            os.kill(os.getpid(), number)
        result = original(*arguments, **options)
        if is_due and afterwards:
            os.kill(os.getpid(), number)
        return result

    setattr(owner, name, armed)


if __name__ == "__main__":
    transcripts.use()
    if sys.argv[1:]:
        arm(sys.argv[1], int(sys.argv[2]), signal.Signals[sys.argv[3]])
    sys.exit(main(["serve"]))
