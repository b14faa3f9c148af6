"""What a scripted agent does with each message. A turn is a generator, which yields while it waits."""

import json
import re
import subprocess
import time

import psutil

from bot.client import Client
from bot.domain.errors import Refusal
from bot.domain.operations import OPERATIONS
from bot.sandbox.stage import REPO
from tests.support.world import COORDINATOR

# The issues in the order of their labels. Each link of the chain depends on the one before it.
STORIES = [
    *("permission", "question", "bottom", "middle", "top", "silence"),
    *("limit", "crash", "untracked", "conflict", "red check", "plain"),
]
CHAIN = ("bottom", "middle", "top")
CHAINS_FILE = "chain.txt"  # each link adds a line to it, so one that misses a change of its base conflicts
NEED_AN_ANSWER = ("permission", "question")


class Worker:
    def __init__(self, night, agent):
        self.night, self.agent = night, agent
        self.tasks, self._turn = [], None

    @property
    def doing(self):
        if self._turn:
            return "working"
        is_own_window = self.agent not in self.night.world.agents.values()
        is_alive = psutil.pid_exists(self.agent.pid)
        return "starting" if is_own_window and not self.tasks and is_alive else None

    def tick(self):
        if not self._turn and (unread := self.agent.messages()[len(self.tasks) :]):
            self.tasks.append(re.search(r"^Task: (\S+)", unread[0], re.MULTILINE)[1])
            self._turn = self._take(unread[0], self.tasks[-1])
        if self._turn and next(self._turn, "over") == "over":
            self._turn = None

    def _take(self, text, ref):
        night, story, name = self.night, self.night.issues[ref], f"work-{ref.partition('#')[2]}.txt"
        self.handoff_id = re.search(r"handoff (\w{16})", text)[1]
        is_first = ref not in night.stalled
        night.stalled.add(ref)
        if "Move your own commits" in text:
            yield from self._restack(text, ref)
            return
        if text.startswith("Coordinator handoff"):
            yield from self._call("accept")
            branch = yield from self._run("git", "branch", "--show-current")
            if not branch.startswith(f"handoff/{ref.partition('#')[2]}-"):
                yield from self._run("git", "switch", "-qc", f"handoff/{self.handoff_id}", "origin/main")
        yield from self._work(night.turn_seconds * (1 if is_first else 0.3))
        if "These checks failed" in text:
            yield from self._read_log(text)
        if "conflicts with its base" in text:
            yield from self._run("git", "fetch")
            yield from self._run("git", "merge", "-X", "ours", "-m", "Merge main", "origin/main")
        elif story in CHAIN:
            yield from self._run("sh", "-c", f"echo {story} >> {CHAINS_FILE} && git add . && git commit -m Work")
        else:
            yield from self._run("sh", "-c", f"echo {time.time()} > {name} && git add {name} && git commit -m Work")
        if is_first and (stall := getattr(self, f"_{story}", None)):
            yield from stall() or ()
            return
        if story == "untracked":
            yield from self._run("touch", "notes.tmp")
        yield from self._run("git", "push", "-u", "origin", "HEAD")
        if ref not in night.pulls:
            body = f"Closes {ref}\n\nHandoff {self.handoff_id}"
            base = named[1] if (named := re.search(r"base branch.*\n> (\S+)", text)) else "main"
            url = yield from self._run("gh", "pr", "create", "--base", base, "--title", "The work", "--body", body)
            night.pulls[ref] = f"{REPO}#{re.search(r'/pull/([0-9]+)', url)[1]}"
        yield from self._report(ref, "failed" if is_first and story == "red check" else "passed")
        if is_first and story == "conflict":
            night.github.commit_files(REPO, {name: "A colleague's words.\n"}, by="colleague")

    def _report(self, ref, check):
        github, pull = self.night.github, self.night.pulls[ref]
        github.set_check(pull, "tests", check, log=f"The tests have {check}.\n")
        yield from self._call("complete", source_refs=[github.url_of(pull)])
        self.agent.finish()

    def _restack(self, text, ref):
        """It runs the very commands of the message."""
        for command in re.findall(r"^  (g.*)", text, re.MULTILINE):
            yield from self._run("sh", "-c", command)
        yield from self._report(ref, "passed")

    def _read_log(self, text):
        list_checks, show_log = re.findall(r"`(gh .*?)`", text)
        run = re.search(r"/runs/(\d+)", (yield from self._run("sh", "-c", f"{list_checks} || true")))[1]
        assert "The tests have failed." in (yield from self._run(*show_log.replace("RUN", run).split()))

    def _run(self, *argv):
        """Have the agent run a command. It tries again if its guard says so, as while the service is down."""
        for _ in range(3):
            read_result = self.agent.start_command(*argv)
            while not (result := read_result()):
                yield
            if result.code == 0:
                return result.output
            assert "again" in result.output, result.output
            yield from self._work(3)
        raise AssertionError(result.output)

    def _permission(self):
        world = self.night.world
        env = world.env() | {"COORDINATOR_TOKEN": self.agent.token}
        argv, quiet = [*COORDINATOR, "permission", "--hook"], subprocess.DEVNULL
        hook = subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, text=True)
        world._running.callback(lambda: (hook.kill(), hook.wait()))
        with hook.stdin:
            json.dump({"tool_name": "Bash", "tool_input": {"command": "npm install left-pad"}}, hook.stdin)
        self.agent.show_dialog()

    def _question(self):
        yield from self._call("ask", text="Should the flag be on by default?")
        self.agent.finish()

    def _silence(self):
        self.agent.finish()

    def _limit(self):
        """The limit is the account's, so no other agent of the pool could work in its place."""
        self.agent.hit_limit()
        yield from self._work(max(self.night.turn_seconds * 0.2, 4))
        self.agent.finish()

    def _crash(self):
        self.agent.kill()

    def _work(self, seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            yield

    def _call(self, verb, **fields):
        """An agent tries again while the service is down."""
        client = Client(self.night.world.settings.for_client(self.agent.token))
        while True:
            try:
                error = client.call(OPERATIONS[verb], {"id": self.handoff_id, **fields})["error"]
            except Refusal as refusal:
                error = refusal.reason.as_error()
            if not error or error["kind"] != "service_unavailable":
                break
            yield from self._work(0.3)
        assert not error, error
