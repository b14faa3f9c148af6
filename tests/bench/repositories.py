"""The time and disk that a handoff's own repository takes beside a long history, against `git worktree add`.

Both sides fetch first, and check out the same files with the same number of workers.
"""

import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from bot.domain.policy.model import Pool
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.hosts.local import LocalHost
from bot.terminals.pools.worktrees import Worktrees
from tests.bench.common import seconds, show
from tests.support.clones import clone, git

COMMITS, FILES, TAGS, RUNS = 50_000, 10_000, 500, 5
REPO = "octo-owner/app"


def write_history(stream):
    """Write a fast-import stream: one commit with every file, of 8 kB on average, and then commits that change one."""
    chance = random.Random(1)
    lines = [f"{chance.randbytes(20).hex()} = {number}\n" for number in range(50_000)]
    for number in range(1, COMMITS + 1):
        stream.write(f"commit refs/heads/main\nmark :{number}\n")
        stream.write(f"committer Test <test@example.com> {1_000_000_000 + number} +0000\ndata 4\nWork\n")
        for file in range(FILES) if number == 1 else [chance.randrange(FILES)]:
            text = "".join(chance.choices(lines, k=chance.randint(10, 320)))
            stream.write(f"M 644 inline src/{file % 40}/{file % 1000}/{file}.py\ndata {len(text)}\n{text}\n")
        if number % (COMMITS // TAGS) == 0:
            stream.write(f"reset refs/tags/v{number}\nfrom :{number}\n")


def make_checkout(folder):
    git(folder, "init", "-q", "-b", "main", "app")
    checkout = folder / "app"
    importing = ["git", "-C", checkout, "fast-import", "--quiet"]
    with subprocess.Popen(importing, stdin=subprocess.PIPE, text=True) as importer:
        write_history(importer.stdin)
    git(checkout, "pack-refs", "--all")
    git(folder, "clone", "-q", "--bare", "app", "app.git")
    return clone(checkout)


def count_kilobytes(folder):
    """A file with several hard links is counted once."""
    return int(subprocess.run(["du", "-sk", folder], capture_output=True, check=True).stdout.split()[0])


def measure(folder, work):
    before = count_kilobytes(folder)
    os.sync()
    return seconds(work), count_kilobytes(folder) - before


def main():
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        folder, host = Path(name), LocalHost("desk")
        checkout = make_checkout(folder)
        worktrees = Worktrees("local", host, Confiner(host, folder / "state"))
        pool = Pool(start=["agent"], checkouts=[str(checkout)])

        def add_worktree(run):
            git(checkout, "fetch", "-q")
            git(checkout, "-c", "checkout.workers=0", "worktree", "add", "-qb", f"b{run}", f"../b{run}", "origin/main")

        def make_repository(run):
            worktrees.make(pool, REPO, f"handoff/{run}", ours=False, commit=None)

        theirs, ours = [], []
        for run in range(RUNS):
            theirs.append(measure(folder, lambda run=run: add_worktree(run)))
            ours.append(measure(folder, lambda run=run: make_repository(run)))
        show(
            f"A clone of {COMMITS:,} commits and {FILES:,} files",
            f"{count_kilobytes(checkout / '.git') / 1024:.0f} MiB",
        )
        for index, (what, unit, scale) in enumerate([("time", "s", 1), ("disk", "MiB", 1024)]):
            base, own = (statistics.median(each[index] for each in side) / scale for side in (theirs, ours))
            figures = f"{own:.2f} {unit}, {own / base:.2f} times `git worktree add` ({base:.2f} {unit})"
            show(f"A handoff's own repository, {what}", figures)
