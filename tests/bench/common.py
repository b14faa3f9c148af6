import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.world import World


@contextmanager
def new_world():
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, World(Path(folder)) as world:
        yield world


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_of(times, work):
    return statistics.median(seconds(work) for _ in range(times))


def show(measure, result):
    print(f"{measure:58} {result}", flush=True)
