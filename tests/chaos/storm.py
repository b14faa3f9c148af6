"""What goes wrong in a chaos run. The seed fixes the choices; the scheduler still varies their timing."""

import signal
import sys
import time
from collections import Counter

import psutil

from bot.sandbox.stage import LABEL, REPO, free_port
from tests.chaos.victim import POINTS
from tests.support.world import Served

POOL_LABEL = "pooled"
APPROVED = ("approved", POOL_LABEL)
KINDS = {"approved": 71, POOL_LABEL: 5, "stranger's": 8, "bot's": 4, "edited": 6, "withdrawn": 6}


class Storm:
    def __init__(self, world, dice, replicas, postgres):
        self.world, self.dice, self.postgres = world, dice, postgres
        self.issues, self.kills, self.faults = {}, Counter(), Counter()
        self.services = [Served(world, [], {"PORT": str(free_port())}) for _ in range(replicas)]
        self._fates, self._undo = {}, []
        world.github.webhook_url = [served.webhook for served in self.services]

    def label(self):
        """All of an issue's story happens at once, so only an approved one may ever be typed."""
        github, [kind] = self.world.github, self.dice.choices(list(KINDS), list(KINDS.values()))
        kind = kind if self.issues else POOL_LABEL
        with github.lock:
            ref = github.open_issue(REPO, "Task", f"This one is {kind}.", age=600)
            github.label(
                ref,
                POOL_LABEL if kind == POOL_LABEL else LABEL,
                by={"stranger's": "outsider", "bot's": "other[bot]"}.get(kind),
            )
            if kind == "edited":
                github.edit(ref, body="This one was changed.", by="outsider")
            elif kind == "withdrawn":
                github.unlabel(ref, LABEL)
        self.issues[ref] = kind

    def keep_running(self, *, lethal):
        """Start whatever has died. While `lethal`, each new process has its death planned."""
        now = time.monotonic()
        for served in self.services:
            fate, deadline = self._fates.get(served, (None, 0))
            if not fate or served.process.poll() is not None:
                if fate and served.process.returncode == -signal.SIGKILL:
                    self.kills[fate] += 1
                self._launch(served, lethal)
            elif psutil.Process(served.process.pid).status() == psutil.STATUS_STOPPED:
                if fate != "frozen":  # for longer than a lease
                    self._fates[served] = "frozen", now + 20
                    self.faults["replica frozen mid-send"] += 1
                elif now > deadline:
                    served.process.send_signal(signal.SIGCONT)
                    self._fates[served] = "at random", now + 5
            elif now > deadline:
                self._fates[served] = "at random", deadline
                served.process.kill()
        for entry in [entry for entry in self._undo if entry[0] < now]:
            self._undo.remove(entry)
            entry[1]()

    def _launch(self, served, lethal):
        point = self.dice.choice([*POINTS, "at random"])
        freezes = self.postgres and "paste" in point and self.dice.random() < 0.25
        served.argv = [sys.executable, "-m", "tests.chaos.victim"]
        if lethal and point in POINTS:
            how = [point, str(0 if "pool" in point else self.dice.randrange(4)), "SIGSTOP" if freezes else "SIGKILL"]
            served.argv += how
        served.launch()
        # A replica must outlast the leases of those that died before it, or it would seldom get to a send.
        life = (45 if self.postgres else 8) if point in POINTS else self.dice.uniform(1, 6)
        self._fates[served] = point, time.monotonic() + (life if lethal else float("inf"))

    def strike(self, turn):
        faults = [self._full_disk, self._restart_tmux, self._rate_limit, self._late_events, self._hang]
        if self.postgres:
            faults[0] = self._restart_postgres
        faults[turn % len(faults)]()

    def calm(self):
        for _, undo in self._undo:
            undo()
        self._undo.clear()
        self.world.github.heal()

    def _for(self, seconds, name, undo):
        self.faults[name] += 1
        self._undo.append((time.monotonic() + seconds, undo))

    def _full_disk(self):
        """No file can be written past its first byte, the service's log included."""
        popen = self.services[0].process

        def limit(size):
            if popen.poll() is None:
                psutil.Process(popen.pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

        limit(1)
        self._for(2, "full disk", lambda: limit(psutil.RLIM_INFINITY))

    def _restart_postgres(self):
        if all(undo != self.postgres.start for _, undo in self._undo):
            self.postgres.crash()
            self._for(1, "PostgreSQL crash", self.postgres.start)

    def _restart_tmux(self):
        self.world.tmux.stop()
        for name, agent in self.world.agents.items():
            starts = len(agent.events("started"))
            agent.pane_id = self.world.tmux.start(name, agent.argv)
            agent.wait_for_start(starts)
        self.faults["tmux restart"] += 1

    def _rate_limit(self):
        self.world.github.rate_limit(2, secondary=self.dice.random() < 0.5)
        self.faults["rate limit"] += 1

    def _late_events(self):
        self.world.github.late_events(2)
        self._for(5, "late events", lambda: self.world.github.late_events(0))

    def _hang(self):
        self.world.github.hang("*", "/issues/", 16, times=2, after_storing=True)
        self.faults["time-out"] += 1
