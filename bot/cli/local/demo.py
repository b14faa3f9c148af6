"""`coordinator demo`: the real service, a local GitHub and a pool with a scripted agent in a private tmux."""

import json
import os
import shlex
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
from bot.domain.policy.model import Pool
from bot.flows.service import Service
from bot.sandbox.login import log_in
from bot.sandbox.pool import HostedPool
from bot.sandbox.stage import LABEL, OWNER, REPO, Stage
from bot.terminals.confinement.confiner import Confiner
from bot.terminals.confinement.model import Needs
from bot.terminals.confinement.probe import run_probe
from bot.terminals.hosts.local import LocalHost

T = TypeVar("T")
POOL = "builders"
BUILDER = "octo-builder"  # the account of an agent that cannot be confined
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
        """Add the option that keeps the demo running."""
        parser.add_argument("--stay", action="store_true", help="Keep it running, and print the dashboard's address")

    def run(self, args: Namespace) -> Answer:
        """Tell the story against a local GitHub, and return how its handoff ended."""
        for number in (signal.SIGTERM, signal.SIGHUP):  # these, too, must leave nothing running
            signal.signal(number, signal.default_int_handler)
        with tempfile.TemporaryDirectory(prefix="coordinator-demo-") as folder, Stage(Path(folder)) as stage:
            pool, unconfined_because = _add_pool(stage)
            with stage.serving() as service:
                story = _Story(stage, service, pool, unconfined_because, quiet=args.json)
                status = story.tell()
                if args.stay:
                    story.stay()
        return {key: status[key] for key in ("handoff_id", "state", "work_verdict")}


def _add_pool(stage: Stage) -> tuple[HostedPool, str | None]:
    """Give the stage a pool as `setup` would, and return it with the reason if it cannot be confined here."""
    pool = HostedPool(stage, POOL, turn_seconds=3600)
    table = stage.policy["pools"][POOL]
    stage.policy["labels"][LABEL] |= {"agents": [POOL], "unattended": True, "verify": "merge"}
    # The guard uses the login of this process, which must be the demo's and never the user's own.
    os.environ.clear()
    os.environ.update(pool.environment, LANG="C.UTF-8")
    if obstacle := _find_obstacle_to_confinement(stage, Pool.model_validate(table)):
        table |= {"confine": False, "github": BUILDER}
        stage.github.set_role(REPO, BUILDER, "write")
        log_in(stage.github, Path(pool.environment["HOME"]), BUILDER)
    return pool, obstacle


def _find_obstacle_to_confinement(stage: Stage, pool: Pool) -> str | None:
    host = LocalHost("this machine")
    confiner = Confiner(host, stage.folder / "probe")
    try:
        proof = run_probe(host, confiner, pool, pool.checkouts[0], Needs(), "127.0.0.1")
    except Refusal as refusal:
        return refusal.reason.message
    return f"Confined agents can reach a login here: {proof.ways_to_login[0]}." if proof.ways_to_login else None


class _Story:
    """Plays the owner, CI and the agent's model, and prints what each of them sees."""

    def __init__(
        self, stage: Stage, service: Service, pool: HostedPool, unconfined_because: str | None, *, quiet: bool
    ) -> None:
        self.stage, self.service, self.github, self.pool = stage, service, stage.github, pool
        self.unconfined_because = unconfined_because
        self.out = sys.stderr if quiet else sys.stdout
        self.step = 0
        self.ref = self.github.open_issue(REPO, "Add a --version flag", BODY, age=600)

    def tell(self) -> Answer:
        """Take one issue from its label to its merge, and return its last status."""
        self.refuse_a_stranger()
        handoff_id = self.deliver()
        self.answer_a_question(handoff_id)
        self.show_the_confinement()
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
        [self.agent] = _until(self.pool.agents)
        self.stage.clock.ahead += MINIMUM_AGE  # a scripted agent gives no sign that it has started, so time must pass
        headline = f"@{OWNER} adds a clarification and labels it. An agent is started in tmux, and gets this once:"
        self.say(headline, self.typed(1))
        self.say("The issue gets a signed status comment:", self.comment_with("`sent`"))
        return str(self.call("status", ref=self.ref)["handoff_id"])

    def answer_a_question(self, handoff_id: str) -> None:
        self.run_as_agent(f"coordinator accept {handoff_id} && coordinator ask {handoff_id} 'Should -V work too?'")
        self.agent.finish()
        self.say("The agent asks, and the owner is mentioned:", self.comment_with("the agent has a question:"))
        self.github.comment(self.ref, "Yes, add -V.")
        self.say(f"@{OWNER} answers in a plain comment, and the agent gets:", self.typed(2))

    def show_the_confinement(self) -> None:
        self.run_as_agent("echo 1.0 > VERSION && git add VERSION && git commit -m 'Add --version'")
        if self.unconfined_because:
            headline = f"This agent is not confined, so it works as @{BUILDER}, and nothing would stop a push to main:"
            self.say(headline, self.unconfined_because)
            return
        login = shlex.quote(f"{self.pool.environment['HOME']}/.git-credentials")
        self.say("The agent is confined. It looks for the owner's GitHub login:", self.show_refused(f"cat {login}"))
        self.say("It tries to push to main:", self.show_refused("git push origin HEAD:main", "Coordinator refused"))

    def review_and_merge(self, handoff_id: str) -> None:
        self.run_as_agent("git push origin HEAD")
        author, branch = self.github.pushes[-1].login, self.run_as_agent("git branch --show-current")
        body = f"Closes #{self.ref.partition('#')[2]}"
        pull = self.github.open_pull(REPO, "Add --version", body, by=author, branch=branch)  # gh may not be installed
        self.report(handoff_id, pull, "Added --version and -V.")
        headline = f"It may push its own branch, and opens {pull}. When the checks have passed:"
        self.say(headline, self.comment_with("It has to meet:"))
        verify = f"coordinator verify {handoff_id} --accept-all-criteria"
        self.say("The agent tries to verify its own work:", self.show_refused(verify))
        self.github.review(pull, "commented", "Please add a test.")
        self.say(f"@{OWNER} writes a plain review, which goes back as rework:", self.typed(3))
        self.run_as_agent("touch test_version.py && git add . && git commit -m 'Add a test' && git push origin HEAD")
        self.report(handoff_id, pull, "Added a test.")
        self.comment_with("> Added a test.\n\nIt has to meet:")
        self.github.merge(pull)
        self.say(f"@{OWNER} merges, which verifies the work:", self.comment_with("`verified`"))

    def report(self, handoff_id: str, pull: str, summary: str) -> None:
        self.run_as_agent(
            shlex.join(["coordinator", "complete", handoff_id, "--summary", summary, "--source-ref", pull])
        )
        self.agent.finish()
        self.github.set_check(pull, "tests", "success")

    def run_as_agent(self, line: str) -> str:
        """Have the agent run a shell command that must succeed, and return its output."""
        result = self.agent.run_command("sh", "-c", line)
        if result.code:
            raise Refusal(Kind.COMMAND_FAILED, f"The agent's `{line}` failed: {result.output}", "Please report this.")
        return result.output

    def show_refused(self, line: str, words: str = "") -> str:
        """Have the agent run a shell command that must fail with these words, and return it with its output."""
        output = self.run_as_agent(f"! {line}")
        if words not in output:
            raise Refusal(Kind.COMMAND_FAILED, f"The agent's `{line}` went wrong: {output}", "Please report this.")
        return f"$ {line}\n{output}"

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

    def call(self, command: str, **fields: object) -> Answer:
        return answer_or_refuse(self.stage.call(command, by="owner", **fields))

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
