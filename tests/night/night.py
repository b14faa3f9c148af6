"""One night: the service as a process, its agents, GitHub's part in it, and two kills."""

import signal
import time

from bot.domain.errors import Refusal
from bot.sandbox.login import log_in
from bot.sandbox.pool import HostedPool
from bot.sandbox.stage import REPO
from tests.night.stories import CHAIN, STORIES, Worker
from tests.support import clones
from tests.support.world import Served

PLACES = 3
KILLS_AFTER = (1.5, 2.6)  # turns
BUILDER = "octo-builder"
WAITS_FOR_A_PERSON = {"needs_merge", "question", "permission_request"}
QUIET = 3  # seconds for which nothing may happen before the night is over


class Night:
    def __init__(self, world, turn_seconds, *, unattended):
        self.world, self.github, self.turn_seconds = world, world.github, turn_seconds
        self.issues, self.pulls, self.stalled, self.workers = {}, {}, set(), {}
        self.kills, self.idle, self.starting = 0, 0, 0  # the last two in seconds of one place
        world.rule["fix_ci"] = 1
        self.served = Served(world, [], {"PORT": world.variables["PORT"]})
        if unattended:
            self._add_pool()
        else:
            self._prepare_panes()
        world.write_policy()
        world.read(lambda tx: None)  # opening the store takes a lock, which a stopped service may hold
        world._running.callback(self.served.start().stop)

    def _add_pool(self):
        """The agents are confined, and push through the guard under the owner's only account."""
        pool = HostedPool(self.world, "builders", turn_seconds=3600, size=PLACES)
        self.world.rule.update(agents=["builders"], unattended=True, stack=True, verify="merge")
        self.agents = pool.agents
        self.served.env |= pool.environment

    def _prepare_panes(self):
        """The agents hold the login of a second account."""
        world, home = self.world, self.world.tmux.folder
        self.github.host_git(REPO)
        self.github.set_role(REPO, BUILDER, "write")
        log_in(self.github, home, BUILDER)
        for name in ("one", "two", "three"):
            clones.git(home, "clone", self.github.git_url(REPO), str(cwd := world.folder / name))
            world.agent(name, cwd=cwd, turn_seconds=3600, github=BUILDER).token = world.token(name)
        self.agents = lambda: list(world.agents.values())

    def begin(self):
        for story in STORIES:
            body = f"Blocked by #{next(reversed(self.issues)).partition('#')[2]}" if story in CHAIN[1:] else ""
            self.issues[self.world.labelled(f"Work with $(no) `syntax`: {story}", body)] = story
        self.began = self._ticked_at = self._busy_at = self._unsettled_at = time.monotonic()

    def tick(self):
        for agent in self.agents():
            self.workers.setdefault(agent, Worker(self, agent)).tick()
        now, doing = time.monotonic(), [worker.doing for worker in self.workers.values()]
        begun = {task for worker in self.workers.values() for task in worker.tasks}
        queued = sum(ref not in begun and story not in CHAIN[1:] for ref, story in self.issues.items())
        starting = min(doing.count("starting"), queued)
        free = max(PLACES - doing.count("working") - starting, 0)
        self.idle += min(free, queued - starting) * (now - self._ticked_at)
        self.starting += starting * (now - self._ticked_at)
        self._ticked_at, self._busy_at = now, now if queued or any(doing) else self._busy_at
        if self.kills < len(KILLS_AFTER) and now - self.began > KILLS_AFTER[self.kills] * (self.turn_seconds + 5):
            self._kill()

    def _kill(self):
        """Not within a send: the scripted agent keeps no transcript that would settle it. `make chaos` kills there."""
        self.served.process.send_signal(signal.SIGSTOP)
        if len(self.world.audit("attempt")) > len(self.world.audit("outcome")):
            self.served.process.send_signal(signal.SIGCONT)
            return
        self.served.process.kill()
        self.served.process.wait()
        self.served.launch()
        self.kills += 1

    def is_over(self):
        """Nobody is at work, and each issue waits for a person."""
        if time.monotonic() - self._busy_at < QUIET or self.kills < len(KILLS_AFTER):
            return False
        try:
            reasons = [self.world.status(ref)["reason"] for ref in self.issues]
        except Refusal:  # the service is still starting
            return False
        if not all(reason and reason["kind"] in WAITS_FOR_A_PERSON for reason in reasons):
            self._unsettled_at = time.monotonic()
        is_written = not self.world.read(lambda tx: tx.writes.unfinished() or tx.jobs.count(due=True))
        return is_written and time.monotonic() - max(self._unsettled_at, self._busy_at + QUIET) > 1

    @property
    def seconds(self):
        return self._ticked_at - self.began
