"""Times the screen readers on screens made to be slow: `python -m tests.bench.screens`.

Each flood is read at two sizes. Time in proportion to size makes the growth 4, and quadratic time 16.
Exits 1 if it is over 8.
"""

import sys
import time

from bot.terminals.programs import PROGRAMS
from tests.support.screens import FLOODS, flooded

SIZES = (1 << 17, 1 << 19)
MOST_GROWTH = 8
NOISE = 0.02  # seconds, below which a ratio says nothing


def seconds(harness, screen):
    began = time.process_time()
    PROGRAMS[harness].harness.classify(screen)
    return time.process_time() - began


def main():
    steepest = 0
    print(f"{'flood':16} {SIZES[0]:>9,} {SIZES[1]:>9,}  growth")
    for flood in FLOODS:
        small, large = (max(seconds(*case) for case in flooded(flood, size)) for size in SIZES)
        growth = large / max(small, NOISE)
        steepest = max(steepest, growth)
        print(f"{flood!a:16} {small:8.3f}s {large:8.3f}s  {growth:6.1f}")
    return steepest > MOST_GROWTH


if __name__ == "__main__":
    sys.exit(main())
