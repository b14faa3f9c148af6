"""Reports, pages, export and verification with 1,000,000 audit records; and an agent's command."""

import os
import subprocess
import sys

from tests.bench import large_store
from tests.bench.common import median_of, new_world, seconds, show
from tests.support.world import COORDINATOR

# A child's peak counts its parent's memory at the fork, so a small process starts the command.
PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"


def streamed(world, *words):
    said = []
    argv = [sys.executable, "-c", PEAK, *COORDINATOR, *words]
    took = seconds(lambda: said.append(subprocess.check_output(argv, env=world.env(), cwd=world.folder)))
    megabytes = int(said[0]) / (1e6 if os.uname().sysname == "Darwin" else 1e6 / 1024)
    show(f"`{' '.join(words[:3])}`", f"{megabytes:.0f} MB, {took:.0f} s")


def main():
    with new_world() as world:
        world.agent()
        handoff_id = large_store.grow(world)
        streamed(world, "audit", "export", "--output", "audit.jsonl")
        streamed(world, "audit", "verify")
        streamed(world, "audit", "verify", "--file", "audit.jsonl")
        streamed(world, "backup", "backup.zip")
        world.start(process=True)
        took = median_of(9, lambda: world.cli("report", "--since", "30d").check_returncode())
        show("`report` for a month, as a command", f"{took * 1000:.0f} ms")
        for path in ("/", "/handoffs", f"/handoffs/{handoff_id}", "/labels", "/packets", "/metrics"):
            took = median_of(9, lambda path=path: world.http("GET", path, by="auditor").raise_for_status())
            show(f"GET {path.replace(handoff_id, 'ID')}", f"{took * 1000:.0f} ms")
        held = world.sent()[1]
        world.ok("accept", id=held, by="builder")
        took = median_of(21, lambda: world.cli("heartbeat", held, "--agent", "builder", by=None).check_returncode())
        show("`heartbeat`, from start to exit", f"{took * 1000:.0f} ms")
