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
            stage.policy["labels"][LABEL]["agents"] = ["builder"]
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
        self.ref = self.github.open_issue(REPO, "Add a --version flag", BODY, age=600)

    def tell(self) -> Answer:
        self.refuse_a_stranger()
        handoff_id = self.deliver()
        self.close_the_loop(handoff_id)
        self.show_the_audit()
        return self.call("status", ref=handoff_id)

    def refuse_a_stranger(self) -> None:
        self.github.set_role(REPO, "passer-by", "triage")
        self.github.label(self.ref, LABEL, by="passer-by")
        reason = _until(lambda: self.call("status", ref=self.ref)["reason"])
        self.say(f"@passer-by labels {self.ref} `{LABEL}`. Nothing is sent:", _told(reason))

    def deliver(self) -> str:
        self.github.unlabel(self.ref, LABEL)
        self.github.label(self.ref, LABEL)
        _until(lambda: self.call("status", ref=self.ref)["state"] == "sent")
        [brief] = self.stage.agents["builder"].messages()
        self.say(f"@{OWNER} labels it. The gate passes, and the agent's tmux pane gets this, once:", brief)
        comment = _until(lambda: next((body for body in self.comments() if "`sent`" in body), None))
        self.say("The issue gets a signed status comment:", comment)
        return str(self.call("status", ref=self.ref)["handoff_id"])

    def close_the_loop(self, handoff_id: str) -> None:
        accepted = self.call("accept", by="builder", id=handoff_id)
        pull = self.github.open_pull(REPO, "Add --version", f"Closes #{self.ref.partition('#')[2]}", by="octo-builder")
        self.github.set_check(pull, "tests", "success")
        completed = self.call("complete", by="builder", id=handoff_id, summary="Added.", source_refs=[pull])
        self.stage.agents["builder"].release()
        self.say(f"The agent accepts, opens {pull} and reports:", f"{accepted['state']}, then {completed['state']}")
        own = self.stage.call("verify", by="builder", id=handoff_id, accept_all_criteria=True)
        self.say("The agent tries to verify its own work:", _told(own["error"]))
        self.github.merge(pull)
        self.call("verify", id=handoff_id, accept_all_criteria=True)
        status = self.call("status", ref=handoff_id)
        self.say(f"@{OWNER} merges and verifies:", f"{status['work_verdict']}, on {status['evidence_ref']}")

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
