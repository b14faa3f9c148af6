"""One night: the service as a process, its agents, GitHub's part in it, and two kills."""

import signal
import time
from pathlib import Path

from bot.sandbox.stage import REPO
from tests.night.stories import STORIES, Worker
from tests.support import clones
from tests.support.scripted_pool import ScriptedPool
from tests.support.world import Served

PLACES = 3
KILLS_AFTER = (1.5, 2.6)  # turns
QUIET = 3  # seconds for which nothing may happen before the night is over


class Night:
    def __init__(self, world, turn_seconds, *, unattended):
        self.world, self.github, self.turn_seconds = world, world.github, turn_seconds
        self.issues, self.pulls, self.stalled, self.workers = {}, {}, set(), {}
        self.kills, self.idle, self.starting = 0, 0, 0  # the last two in seconds of one place
        world.rule["fix_ci"] = 1
        if unattended:
            pool = ScriptedPool(world, "builders", 3600, size=PLACES)
            world.rule.update(agents=["builders"], unattended=True)
            self.checkout, self.agents = pool.checkout, pool.agents
        else:
            self.checkout, self.agents = clones.clone(world.folder / "app"), lambda: list(world.agents.values())
            for name in ("one", "two", "three"):
                clones.git(self.checkout, "worktree", "add", "--detach", str(cwd := world.folder / name))
                agent = world.agent(name, cwd=cwd, turn_seconds=3600, github="octo-builder")
                agent.cwd, agent.token = cwd, world.token(name)
        world.write_policy()
        world.read(lambda tx: None)  # opening the store takes a lock, which a stopped service may hold
        self.served = Served(world, [], {"PORT": world.variables["PORT"]}).start()
        world._running.callback(self.served.stop)

    def begin(self):
        for story in STORIES:
            body = f"Blocked by #{next(reversed(self.issues)).partition('#')[2]}" if story == "dependency" else ""
            self.issues[self.world.labelled(f"Work with $(no) `syntax`: {story}", body)] = story
        self.began = self._ticked_at = self._busy_at = time.monotonic()

    def tick(self):
        for agent in self.agents():
            self.workers.setdefault(agent, Worker(self, agent)).tick()
        now, doing = time.monotonic(), [worker.doing for worker in self.workers.values()]
        begun = {task for worker in self.workers.values() for task in worker.tasks}
        queued = sum(ref not in begun and story != "dependency" for ref, story in self.issues.items())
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
        waits = {"needs_merge", "question", "permission_request", "dependency_pending"}
        if time.monotonic() - self._busy_at < QUIET or self.kills < len(KILLS_AFTER):
            return False
        last = self.world.read(lambda tx: [tx.handoffs.of_task(ref)[-1] for ref in self.issues])
        is_written = not self.world.read(lambda tx: tx.writes.unfinished() or tx.jobs.count(due=True))
        return is_written and all(each.waits_on(*waits) and time.time() - each.wait.since > 1 for each in last)

    @property
    def seconds(self):
        return self._ticked_at - self.began

    def publish(self, ref, cwd, handoff_id, check):
        """Push as the agent would. GitHub then runs the checks and tries the merge."""
        branch, head = clones.git(cwd, "branch", "--show-current"), clones.git(cwd, "rev-parse", "HEAD")
        clones.git(cwd, "push", "-qu", "origin", branch)
        with self.github.lock:
            if ref not in self.pulls:
                body = f"Closes {ref}\n\nHandoff {handoff_id}"
                self.pulls[ref] = self.github.open_pull(REPO, "The work", body, by="octo-builder", branch=branch)
            self.github.push(self.pulls[ref], sha=head)
            self.github.set_check(self.pulls[ref], "tests", check)
            if self.github.pull(self.pulls[ref]).conflicts:
                clones.git(cwd, "merge-base", "--is-ancestor", "origin/main", head)
                self.github.set_conflict(self.pulls[ref], False)
        return self.github.pull(self.pulls[ref]).url

    def change_the_base(self, ref, name):
        """A colleague writes the file that the pull request adds."""
        clones.commit(Path(self.checkout), name, "A colleague's words.\n")
        clones.git(self.checkout, "push", "-q", "origin", "main")
        self.github.set_conflict(self.pulls[ref])
