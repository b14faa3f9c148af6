"""`make bench`, or `make bench ARGS=receiver` for one part. docs/performance.md has the method and the figures."""

import sys

from tests.bench import hooks, idle, latency, limits, polls, receiver, records, start
from tests.bench.common import show

PARTS = {"receiver": receiver, "latency": latency, "records": records, "idle": idle}
PARTS |= {"limits": limits, "polls": polls, "hooks": hooks, "start": start}

show("Measure", "Result")
for name in sys.argv[1:] or PARTS:
    PARTS[name].main()
