"""`coordinator demo`: the real service, a local GitHub and a scripted agent in a private tmux server."""

import json
import signal
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from bot.cli.command import Command
from bot.cli.text import indented, table
from bot.client import Answer, answer_or_refuse
from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.domain.errors import Kind, Refusal
from bot.flows.service import Service
from bot.sandbox.stage import LABEL, OWNER, REPO, Stage

T = TypeVar("T")
BUILDER = "octo-builder"
BODY = """\
### Scope
Print the version when `--version` is given. <!-- Hidden from the owner, so it is never sent. -->

### Acceptance
- `app --version` prints the version
"""


class Demo(Command):
    example = "--stay"
    sentence = "\nThe demo has ended and left nothing running. For your own repository: coordinator setup"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--stay", action="store_true", help="Keep it running, and print the dashboard's address")

    def run(self, args: Namespace) -> Answer:
        for number in (signal.SIGTERM, signal.SIGHUP):  # these, too, must leave nothing running
            signal.signal(number, signal.default_int_handler)
        with tempfile.TemporaryDirectory(prefix="coordinator-demo-") as folder, Stage(Path(folder)) as stage:
            stage.add_agent("builder", turn_seconds=0.2).hold()
            stage.policy["agents"]["builder"]["github"] = BUILDER
            stage.policy["labels"][LABEL] |= {"agents": ["builder"], "unattended": True, "verify": "merge"}
            stage.ahead = MINIMUM_AGE  # so that the agent counts as started
            with stage.serving() as service:
                story = _Story(stage, service, quiet=args.json)
                status = story.tell()
                if args.stay:
                    story.stay()
        return {key: status[key] for key in ("handoff_id", "state", "work_verdict")}


class _Story:
    def __init__(self, stage: Stage, service: Service, *, quiet: bool) -> None:
        self.stage, self.service, self.github = stage, service, stage.github
        self.out = sys.stderr if quiet else sys.stdout
        self.step = 0
        self.agent = stage.agents["builder"]
        self.ref = self.github.open_issue(REPO, "Add a --version flag", BODY, age=600)

    def tell(self) -> Answer:
        self.refuse_a_stranger()
        handoff_id = self.deliver()
        self.answer_a_question(handoff_id)
        self.review_and_merge(handoff_id)
        self.show_the_audit()
        return self.call("status", ref=handoff_id)

    def refuse_a_stranger(self) -> None:
        self.github.set_role(REPO, "passer-by", "triage")
        self.github.label(self.ref, LABEL, by="passer-by")
        reason = _until(lambda: self.call("status", ref=self.ref)["reason"])
        self.say(f"@passer-by labels {self.ref} `{LABEL}`. Nothing is sent:", _told(reason))

    def deliver(self) -> str:
        self.github.unlabel(self.ref, LABEL)
        self.github.comment(self.ref, "Print only the number, with no name before it.")
        self.github.label(self.ref, LABEL)
        brief = self.typed(1)
        self.say(f"@{OWNER} adds a clarification and labels it. The agent's tmux pane gets this, once:", brief)
        self.say("The issue gets a signed status comment:", self.comment_with("`sent`"))
        return str(self.call("status", ref=self.ref)["handoff_id"])

    def answer_a_question(self, handoff_id: str) -> None:
        self.call("accept", by="builder", id=handoff_id)
        self.call("ask", by="builder", id=handoff_id, text="Should -V work too?")
        self.agent.finish()
        self.say("The agent asks, and the owner is mentioned:", self.comment_with("the agent has a question:"))
        self.github.comment(self.ref, "Yes, add -V.")
        self.say(f"@{OWNER} answers in a plain comment, and the agent gets:", self.typed(2))

    def review_and_merge(self, handoff_id: str) -> None:
        pull = self.github.open_pull(REPO, "Add --version", f"Closes #{self.ref.partition('#')[2]}", by=BUILDER)
        self.report(handoff_id, pull, "Added --version and -V.")
        self.say(f"The agent opens {pull}. When its checks have passed:", self.comment_with("It has to meet:"))
        own = self.stage.call("verify", by="builder", id=handoff_id, accept_all_criteria=True)
        self.say("The agent tries to verify its own work:", _told(own["error"]))
        self.github.review(pull, "commented", "Please add a test.")
        self.say(f"@{OWNER} writes a plain review, which goes back as rework:", self.typed(3))
        self.github.push(pull)
        self.report(handoff_id, pull, "Added a test.")
        self.comment_with("> Added a test.\n\nIt has to meet:")
        self.github.merge(pull)
        self.say(f"@{OWNER} merges, which verifies the work:", self.comment_with("`verified`"))

    def report(self, handoff_id: str, pull: str, summary: str) -> None:
        self.call("complete", by="builder", id=handoff_id, summary=summary, source_refs=[pull])
        self.agent.finish()
        self.github.set_check(pull, "tests", "success")

    def typed(self, count: int) -> str:
        """The agent's newest message, once it has that many and the delivery is on record."""
        _until(
            lambda: (
                sum(bool(each["outcome"]) for each in self.call("status", ref=self.ref).get("attempts", ())) == count
            )
        )
        return self.agent.messages()[-1]

    def comment_with(self, words: str) -> str:
        return _until(lambda: next((body for body in self.comments() if words in body), None))

    def show_the_audit(self) -> None:
        with self.service.store.read() as tx:
            records, fault = [json.loads(line) for line, _ in tx.audit.rows()], tx.audit.fault(whole=True)
        if fault:
            raise Refusal(Kind.AUDIT_CORRUPT, f"The demo's audit log is unsound: {fault}.", "Please report this.")
        rows = [(record["seq"], record["phase"], _gist(record)) for record in records]
        self.say("Each step is in the audit log, whose chain and signature hold:", table(None, rows))

    def stay(self) -> None:
        lines = f"{self.stage.settings.url}/\nToken: {self.stage.token('auditor')}"
        self.say("The dashboard is up. Ctrl-C ends the demo.", lines)
        with suppress(KeyboardInterrupt):
            while not self.service.stopping.wait(0.2):  # a signal that another thread gets does not end a wait
                pass

    def call(self, command: str, by: str = "owner", **fields: object) -> Answer:
        return answer_or_refuse(self.stage.call(command, by=by, **fields))

    def comments(self) -> list[str]:
        return [comment.body for comment in self.github.comments(self.ref, by=self.github.bot_login)]

    def say(self, headline: str, detail: str) -> None:
        self.step += 1
        print(f"\n{self.step}. {headline}\n\n{indented(detail, 5)}", file=self.out, flush=True)


def _told(reason: Answer) -> str:
    return f"{reason['kind']}: {reason['message']}\nNext: {reason['next_step']}"


def _gist(record: Answer) -> str:
    names = ("action", "step", "stage", "write", "label", "verdict", "outcome", "receipt", "kind", "agent", "actor")
    return " ".join(str(record[name]) for name in names if isinstance(record.get(name), str))


def _until(condition: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + 30
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise Refusal(Kind.TIMEOUT, "A step of the demo did not happen in 30 s.", "Try again on a quieter machine.")
        time.sleep(0.05)
    return found
