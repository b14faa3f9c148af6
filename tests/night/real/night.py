"""The real night: each real agent program takes its issues to pull requests, and in the morning the owner merges."""

import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from bot.domain.policy.model import Pool
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.night.real import project
from tests.night.real.model import ANSWER, QUESTION, WorkingModel
from tests.support.new_owner import NewOwner
from tests.support.waiting import eventually

SECONDS_FOR_AN_ISSUE = 100  # at most
SECONDS_AWAY = 2  # of a Herdr that restarts
POOL_SIZE = Pool.model_fields["size"].default


class Figures(NamedTuple):
    issues: int
    pull_requests: int
    verified: int
    permission_requests: int
    turns_cut_off: int
    seconds: int


def run_nights(programs, issue_count, *, uses_herdr=False, restarts=False):
    """Run one night for each program, print the figures and the faults, and say whether there were no faults."""
    print(f"{'':10}", *(f"{name.replace('_', ' ').capitalize():>20}" for name in Figures._fields), flush=True)
    faults = []
    for program in programs:
        with WorkingModel() as model, NewOwner(program, model.url, project.FILES, uses_herdr=uses_herdr) as owner:
            model.awaits_restart = restarts
            night = RealNight(owner, model)
            print(f"{program:10}", *(f"{figure:>20}" for figure in night.run(issue_count)), flush=True)
            if found := list(night.find_faults()):
                faults += [f"\n{program}: {fault}" for fault in [*found, *night.describe_state()]]
    print(*faults, sep="\n")
    return not faults


class RealNight:
    """The owner does nothing but label, answer one question in a comment, and merge."""

    def __init__(self, owner, model):
        self.owner, self.model, self.github = owner, model, owner.github
        self.pages, self.statuses, self.permission_requests = {}, {}, set()  # the first two by issue
        self._strays = []
        model.owners_home = owner.home

    def run(self, issue_count):
        for name, text in project.IGNORED_FILES.items():
            (self.owner.clone / name).write_text(text)
        self.set_up = self.owner.set_up()
        self.owner.serve()
        began = time.monotonic()
        self._deadline = began + SECONDS_FOR_AN_ISSUE * (issue_count + 1)
        for page in project.PAGES[:issue_count]:
            self.pages[ref := self.github.open_issue(REPO, f"Write the {page} page", age=600)] = page
            self.github.label(ref, LABEL)
        is_ready = self._wait_until(lambda status: (status.get("reason") or {}).get("kind") == "needs_merge")
        self.pulls = self.github.repo(REPO).open_pulls
        if is_ready:
            for pull in self.pulls:
                self.owner.run("gh", "pr", "merge", str(pull.number), "--squash")
            self._wait_until(lambda status: status["state"] == "verified")
        verified = sum(status["state"] == "verified" for status in self.statuses.values())
        seconds = round(time.monotonic() - began)
        asked, cut_off = len(self.permission_requests), len(self.model.stopped)
        return Figures(issue_count, len(self.pulls), verified, asked, cut_off, seconds)

    def find_faults(self):
        yield from self.model.surprises
        if self.set_up["needs_passkey"]:
            yield "Setup asked for a passkey."
        if f'github = "{OWNER}"' not in (self.owner.settings_folder / "coordinator.toml").read_text():
            yield "Setup did not find the login of gh, so the night does not show that one account is enough."
        if self.permission_requests:
            yield f"The agents asked for permission: {self.permission_requests}"
        for ref, page in self.pages.items():
            if (status := self.statuses[ref])["state"] != "verified":
                yield f"{ref} is {status['state']}: {status['reason']}"
            elif project.write_page(page) not in self.github.repo(REPO).bare.run("show", f"main:pages/{page}.txt"):
                yield f"The main branch lacks the work for {ref}."
        branches = {f"refs/heads/{pull.branch}" for pull in self.pulls}
        if strays := [push for push in self.github.pushes if push.ref not in branches or push.login != OWNER]:
            yield f"These pushes belong to no pull request: {strays}"
        secrets = {
            "the owner's GitHub token": "gho_",
            "a token of the App": "ghs_",
            "the App's key": "PRIVATE KEY",
            "the owner's token for Coordinator": self.owner.token,
        }
        for name, words in secrets.items():
            if any(request.mentions(words) for request in self.model.requests):
                yield f"An agent could read {name}."
        yield from self._find_needless_calls()
        if self.owner.herdr:
            yield from self._find_leftovers_in_herdr()
        if "Traceback" in self.owner.log_path.read_text():
            yield "The service's log has a traceback."

    def _find_needless_calls(self):
        for ref in self.pages:
            calls = [comment.body for comment in self.github.comments(ref) if "this needs you" in comment.body]
            yield from (f"The owner was called on {ref}: {call}" for call in calls)

    def _find_leftovers_in_herdr(self):
        with suppress(AssertionError):  # the last windows are closed after their merges
            eventually(lambda: not self.owner.herdr.list_panes())
        if panes := self.owner.herdr.list_panes():
            yield f"Herdr still has these panes: {panes}"
        if (history := self.owner.home / ".bash_history").exists() and history.read_text().strip():
            yield f"The owner's shell history has: {history.read_text()}"
        if self._strays:
            yield f"After its restart, Herdr ran these in a handoff's folder: {self._strays}"

    def _restart_multiplexer_when_due(self):
        """That is when each place in the pool has an agent in the middle of a command."""
        if not self.model.awaits_restart or len(self.model.stopped) < min(POOL_SIZE, len(self.pages)):
            return
        commands = [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"][:2] == ["node", "-e"]]
        if len(commands) < len(self.model.stopped):
            return
        if herdr := self.owner.herdr:
            herdr.stop()
            time.sleep(SECONDS_AWAY)
            self.model.awaits_restart = False
            herdr.start()
            self._strays = [pane for pane in herdr.list_panes() if pane["cwd"] != "/" or "agent_session" in pane]
        else:
            self.model.awaits_restart = False
            self.owner.tmux.run("kill-server")

    def describe_state(self):
        yield from (f"A pane shows:\n{screen}" for screen in self.owner.capture_screens())
        yield "The service's log ends:\n" + self.owner.log_path.read_text()[-3000:].replace("\\n", "\n")

    def _wait_until(self, is_reached):
        """Play CI and the owner until every issue's status passes. Give up early on a night that cannot end well."""
        while time.monotonic() < self._deadline and not self.model.surprises and not self.permission_requests:
            self._run_checks()
            self._restart_multiplexer_when_due()
            for ref in self.pages:
                self._answer_question(ref)
                status = self.statuses[ref] = self.owner.call("status", ref=ref)
                self.permission_requests |= {request["text"] for request in status.get("permission_requests", ())}
            if all(map(is_reached, self.statuses.values())):
                return True
            if any(status["state"] in ("failed", "rejected", "cancelled") for status in self.statuses.values()):
                break
            time.sleep(0.5)
        return False

    def _run_checks(self):
        with self.github.lock:
            for pull in self.github.repo(REPO).open_pulls:
                if not pull.head.suites:
                    self.github.set_check(pull.ref, "test", "passed")

    def _answer_question(self, ref):
        comments = self.github.comments(ref)
        asked = [comment for comment in comments if QUESTION in comment.body and f"@{OWNER}" in comment.body]
        if asked and all(comment.by != OWNER for comment in comments):
            self.github.comment(ref, ANSWER)
