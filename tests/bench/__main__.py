"""`make bench`, or `make bench ARGS=receiver` for one part. docs/performance.md has the method and the figures."""

import argparse
from importlib import import_module

from tests.bench.common import show

PARTS = (
    "receiver",
    "latency",
    "start",
    "guard",
    "repositories",
    "records",
    "pages",
    "idle",
    "limits",
    "polls",
    "hooks",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of: {', '.join(PARTS)} (default: all)")
chosen = parser.parse_args().parts or PARTS
if unknown := set(chosen) - set(PARTS):
    parser.error(f"{', '.join(sorted(unknown))} is none of: {', '.join(PARTS)}")

show("Measure", "Result")
for name in chosen:
    import_module(f"tests.bench.{name}").main()
