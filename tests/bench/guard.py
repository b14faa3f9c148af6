"""What the guard adds to a confined agent's `git push` and `gh pr create`, and its memory during a large push."""

import shutil
import statistics
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bot.sandbox.pool import HostedPool
from tests.bench.common import new_world, seconds, show
from tests.support.world import Served

ROUND_TRIP, ROUNDS = 0.1, 7
LARGE_FILES, LARGE_FILE_BYTES = 6, 84_000_000  # GitHub refuses a file of more than 100 MiB

_COMMIT = ["sh", "-c", "head -c 2000 /dev/urandom | od > work.txt && git add . && git commit -qm Work"]
_TIMED = {
    "The first `git push` of a branch": (_COMMIT, ["git", "push", "-u", "origin", "HEAD"]),
    "`gh pr create`": (["true"], ["gh", "pr", "create", "--title", "Work", "--body", "The work."]),
    "A later `git push`": (_COMMIT, ["git", "push"]),
}


def run_as_owner(pool, argv):
    options = {"cwd": pool.checkout, "env": pool.environment, "capture_output": True, "check": True}
    return seconds(lambda: subprocess.run(argv, stdin=subprocess.DEVNULL, **options))


def run_as_agent(agent, argv):
    result = agent.run_command(*argv, seconds=600)
    assert result.code == 0, result.output
    return result.seconds


def start_handoff(world, pool):
    """Each round has a new handoff, so its guard has nothing cached and no connection open."""
    ref, _ = world.sent()
    world.wait_for_comment(ref, "`sent`")
    world.settle()
    return ref, pool.agents()[-1]


def time_one_round(world, pool, number):
    """Return the owner's and the agent's seconds for each command. They take turns at going first."""
    ref, agent = start_handoff(world, pool)
    run_as_owner(pool, ["git", "switch", "-c", f"direct-{number}", "origin/main"])
    shutil.rmtree(Path(pool.environment["HOME"], ".cache"), ignore_errors=True)  # the agent's gh has none either
    runners = {"direct": lambda argv: run_as_owner(pool, argv), "guarded": lambda argv: run_as_agent(agent, argv)}
    times = {}
    for name, (preparation, command) in _TIMED.items():
        for way in sorted(runners, reverse=number % 2):
            runners[way](preparation)
            world.github.latency = ROUND_TRIP
            times[name, way] = runners[way](command)
            world.github.latency = 0
            world.settle()
    world.ok("cancel", id=ref)
    world.until(lambda: world.status(ref)["window"]["stage"] == "done")
    return times


def sum_memory(guard):
    """Count the programs that the guard starts too, such as git."""
    total = 0
    for process in [guard, *guard.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def measure_large_push(world, pool):
    _, agent = start_handoff(world, pool)
    [pid_file] = world.settings.state_dir.glob("windows/**/guard.pid")
    guard = psutil.Process(int(pid_file.read_text()))
    write = f"for n in $(seq {LARGE_FILES}); do head -c {LARGE_FILE_BYTES} /dev/urandom > $n.bin; done"
    quickly = "git config core.compression 0 && git config core.bigFileThreshold 1m"  # for the agent's git alone
    run_as_agent(agent, ["sh", "-c", f"{quickly} && {write} && git add . && git commit -qm Large"])
    pushes, samples = len(world.github.pushes), [sum_memory(guard)]
    push = threading.Thread(target=run_as_agent, args=(agent, ["git", "push", "-u", "origin", "HEAD"]))
    push.start()
    while push.is_alive():
        samples.append(sum_memory(guard))
        time.sleep(0.02)
    assert len(world.github.pushes) == pushes + 1
    show("The guard's memory in a push of 504 MB", f"{max(samples) / 1e6:.0f} MB ({samples[0] / 1e6:.0f} MB before)")


def main():
    with new_world() as world:
        pool = HostedPool(world, "builders", turn_seconds=3600, size=1)
        world.rule["agents"] = ["builders"]
        world.write_policy()
        served = Served(world, [], {"PORT": world.variables["PORT"]})
        served.env |= pool.environment
        world._running.callback(served.start().stop)
        rounds = [time_one_round(world, pool, number) for number in range(ROUNDS)]
        for name in _TIMED:
            direct, guarded = (statistics.median(times[name, way] for times in rounds) for way in ("direct", "guarded"))
            show(name, f"{guarded / direct - 1:+.0%} ({guarded * 1000:.0f} ms; {direct * 1000:.0f} ms with no guard)")
        measure_large_push(world, pool)
