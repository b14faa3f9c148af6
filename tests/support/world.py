"""The whole service, a local GitHub and real tmux panes. The fixture is `world`; `tests/conftest.py` loads it.

builder = world.agent("builder")        # a scripted agent in a pane, and an agent of the rule `approved`
world.rule["confirm"] = True            # `world.policy` is the policy file; `reload()` after `start()`
world.start()                           # on threads, with a clock that a test can move; or `process=True`
ref = world.labelled("Add a flag")      # the owner opens an issue and labels it
status = world.wait_for(ref, "sent")
world.ok("accept", id=status["handoff_id"], by="builder")
"""

import hmac
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import httpx
import pytest
from sqlalchemy import NullPool, create_engine

from bot.cli.main import main
from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.flows.policy.loading import read_policy
from bot.sandbox.stage import LABEL, REPO, Stage, free_port
from bot.store import schema
from bot.store.database import DATABASE_FILE, Store
from tests.support import extras
from tests.support.waiting import eventually

COORDINATOR = [sys.executable, "-m", "bot"]
_PLAIN = {"trust_env": False, "verify": False, "timeout": 60}  # loopback has no TLS, and loading certificates is slow
BRIEF = {"scope": "Fix the export", "expected_evidence": "A pull request", "acceptance": ["Tests pass"]}


@cache
def _empty_database():
    """Migrating takes a tenth of a second, so it is done once."""
    with tempfile.TemporaryDirectory() as folder:
        with create_engine(f"sqlite:///{folder}/empty", poolclass=NullPool).begin() as connection:
            schema.upgrade(connection)
        return Path(folder, "empty").read_bytes()


class Served:
    """`coordinator serve` as a process."""

    def __init__(self, world, flags, variables):
        self.world, self.argv = world, [*COORDINATOR, "serve", *flags]
        self.env = world.env() | {f"COORDINATOR_{name}": value for name, value in variables.items()}
        self.env["PYTHONPATH"] = str(Path(__file__).parents[2])
        self.url = f"http://127.0.0.1:{variables['PORT']}"
        self.webhook = f"{self.url}/webhook"

    def launch(self):
        with self.world.log_path.open("a") as log:
            self.process = subprocess.Popen(self.argv, env=self.env, cwd=self.world.folder, stdout=log, stderr=log)

    def start(self):
        self.launch()
        eventually(lambda: self.process.poll() is not None or self.is_up(), 60)
        assert self.process.poll() is None, self.world.log_path.read_text()
        return self

    def is_up(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", **_PLAIN).is_success

    def stop(self):
        self.process.terminate()
        self.process.wait(60)


class World(Stage):
    service = None  # while it runs on threads
    process = None  # while it runs as a process

    def __enter__(self):
        self._running, self._store = ExitStack(), None
        return super().__enter__()

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            if self._store:
                self._store.close()
            super().__exit__()

    @property
    def rule(self):
        return self.policy["labels"][LABEL]

    def token(self, who):
        self.prepare_store()
        return super().token(who)

    def prepare_store(self):
        folder = Path(self.variables["STATE_DIR"])
        if not self.variables.get("DATABASE_URL") and not folder.exists():
            folder.mkdir(mode=0o700)
            (folder / DATABASE_FILE).touch(mode=0o600)
            (folder / DATABASE_FILE).write_bytes(_empty_database())

    def agent(self, name="builder", *, in_rule=True, cwd=None, turn_seconds=0.5, **table):
        """`table` is added to the agent's policy table. With `via="inbox"` it has no pane."""
        agent = None if "via" in table else self.add_agent(name, cwd=cwd, turn_seconds=turn_seconds)
        self.policy["agents"].setdefault(name, {}).update(table)
        if in_rule:
            self.rule["agents"].append(name)
        return agent

    def poll_only(self):
        self.variables |= {"WEBHOOK_SECRET": "", "POLL_SECONDS": "0.2"}
        self.github.webhook_url = None

    def start(self, *, process=False, dry_run=False):
        """On threads, the clock is ahead by enough for any agent to count as started. A process waits for that."""
        if not process:
            self.prepare_store()
            self.clock.ahead = max(self.clock.ahead, MINIMUM_AGE + 1)
            self.service = self._running.enter_context(self.serving(dry_run=dry_run))
            return
        self.process = self.replica(*["--dry-run"] * dry_run, PORT=self.variables["PORT"]).process

    def replica(self, *flags, **variables):
        """One more `coordinator serve`, on a port of its own."""
        self.write_policy()
        served = Served(self, flags, {"PORT": str(free_port())} | variables)
        self._running.callback(served.stop)
        return served.start()

    def use_database(self, url):
        if self._store:
            self._store.close()
        self.variables["DATABASE_URL"], self._store = url, None

    def stop(self):
        self._running.close()
        self.service = self.process = None

    def kill(self):
        self.process.kill()
        self.stop()

    def restart(self):
        process = self.process is not None
        self.stop()
        self.start(process=process)

    def reload(self):
        self.write_policy()
        digest = read_policy(self.settings.policy).digest
        self.until(lambda: self.read(lambda tx: tx.meta.policy_digest.get()) == digest)

    def advance(self, seconds, *, asleep=False):
        """Move the clock. Unless `asleep`, the service was up all that time."""
        with self.service.store.write() as tx:
            self.clock.ahead += seconds
            if not asleep:
                tx.meta.alive_at.set(self.now())
        self.service.store.signals.job_added.set()

    def env(self, by=None):
        outside = {name: value for name, value in os.environ.items() if not name.startswith("COORDINATOR_")}
        return outside | self.environ | ({"COORDINATOR_TOKEN": self.token(by)} if by else {})

    def cli(self, *arguments, by="owner", **options):
        """Run the real command."""
        options = {"cwd": self.folder, "timeout": 120} | options
        return subprocess.run([*COORDINATOR, *arguments], env=self.env(by), capture_output=True, text=True, **options)

    def ok(self, command, /, **fields):
        answer = self.call(command, **fields)
        assert answer["error"] is None, answer["error"]
        return answer

    def refused(self, command, /, **fields):
        """The kind of the refusal."""
        error = self.call(command, **fields)["error"]
        assert error and error["message"] and error["next_step"], error
        return error["kind"]

    def labelled(self, title="Add a --version flag", body="", *, repo=REPO, label=LABEL, by=None):
        ref = self.github.open_issue(repo, title, body, age=600)
        self.github.label(ref, label, by=by)
        return ref

    def sent(self, *text, **options):
        """A labelled issue that has reached its agent, and its handoff's id."""
        ref = self.labelled(*text, **options)
        return ref, self.wait_for(ref, "sent")["handoff_id"]

    def queued(self, *text, **options):
        """The same for one that waits, once no pass over it is under way."""
        ref = self.labelled(*text, **options)
        handoff_id = self.wait_for(ref, "queued")["handoff_id"]
        self.wait_for_comment(ref, "**Next:**")
        self.settle()
        return ref, handoff_id

    def draft(self, ref, command="draft", **fields):
        return self.ok(command, **(BRIEF | {"task_ref": ref, "agent": "builder"} | fields))

    def pull(self, ref, *, by="octo-builder", check="passed"):
        """A pull request that closes the issue."""
        repo, _, number = ref.partition("#")
        pull = self.github.open_pull(repo, "The work", f"Closes #{number}", by=by)
        if check:
            self.github.set_check(pull, "tests", check)
        return pull

    def completed(self, handoff_id, by="builder", **evidence):
        self.ok("accept", id=handoff_id, by=by)
        return self.ok("complete", id=handoff_id, by=by, **(evidence or {"source_refs": ["https://example.com/log"]}))

    def sql(self, statement):
        """Change the store behind the service's back."""
        self.read(lambda tx: None)
        with self._store.backend.writing() as connection:
            connection.exec_driver_sql(statement.replace("%", "%%" if self._store.backend.shared else "%"))

    def post_webhook(self, event, body, *, secret=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        signature = hmac.digest((secret or self.github.webhook_secret).encode(), body, "sha256").hex()
        headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"}
        return self.http("POST", "/webhook", content=body, headers=headers)

    def http(self, method, path, *, by=None, headers=(), **options):
        headers = dict(headers) | ({"Authorization": f"Bearer {self.token(by)}"} if by else {})
        return httpx.request(method, self.settings.url + path, headers=headers, **_PLAIN, **options)

    def status(self, ref):
        return self.ok("status", ref=ref)

    def until(self, condition, timeout=30, explain=None):
        """The value of `condition()`, once it is true."""
        return eventually(condition, timeout, explain)

    def wait_for(self, ref, state=..., reason=..., timeout=30):
        """The status of an item or handoff, once it has this state and this kind of reason. None means none."""

        def reached():
            status = self.status(ref)
            kind = status["reason"] and status["reason"]["kind"]
            return state in (..., status["state"]) and reason in (..., kind) and status

        def explain():
            status = self.status(ref)
            return f"wanted {state}, {reason}; got {status['state']}, {status['reason']}"

        return self.until(reached, timeout, explain)

    def comments(self, ref):
        """The bodies of Coordinator's comments."""
        return [comment.body for comment in self.github.comments(ref, by=self.github.bot_login)]

    def wait_for_comment(self, ref, words):
        def found():
            return next((body for body in self.comments(ref) if words in body), None)

        return self.until(found, explain=lambda: "\n---\n".join(self.comments(ref)))

    def settle(self):
        """Wait until the service has dealt with all that has happened on GitHub, so that a test can say "nothing"."""
        self.github.flush()
        if not self.variables["WEBHOOK_SECRET"]:
            self.wait_for_polls(2)
        soon = "SELECT kind, key FROM jobs WHERE tries = 0 AND due_at < {} LIMIT 10"

        def cues():
            return self.read(lambda tx: tx.connection.exec_driver_sql(soon.format(tx.now + 0.5)).all())

        self.until(lambda: not cues(), explain=cues)

    def next_second(self):
        """GitHub's times are whole seconds."""
        self.clock.ahead += 1

    def wait_for_polls(self, count):
        before = len(self.github.requests)
        self.until(lambda: sum(seen.path == "/app/installations" for seen in self.github.requests[before:]) >= count)

    def read(self, look):
        self._store = self._store or Store(self.settings, self.clock)
        with self._store.read() as tx:
            return look(tx)

    def check_log_and_keys(self):
        print(log := self.log_path.read_text().replace("\\n", "\n"))
        assert "Traceback" not in log
        strays = {name: keys for name, agent in self.agents.items() if (keys := agent.stray_keys())}
        assert not strays, "keys were pressed in an agent that was not idle"

    def audit(self, phase=None, **fields):
        """The audit records with these values."""
        wanted = fields | ({"phase": phase} if phase else {})
        records = self.read(lambda tx: [json.loads(line) for line, _ in tx.audit.rows()])
        return [record for record in records if wanted.items() <= record.items()]


@pytest.fixture
def world(tmp_path, database_url):
    extras.program("tmux")
    with World(tmp_path) as made:
        made.variables["DATABASE_URL"] = database_url
        yield made
        made.stop()
        made.check_log_and_keys()


@pytest.fixture
def builder(world):
    """The rule's one agent. Its turns last until a test ends them."""
    agent = world.agent(github="octo-builder")
    agent.hold()
    return agent


@pytest.fixture
def local(world, monkeypatch, capsys):
    """Runs a command in this process, as the owner, and gives its JSON answer."""
    monkeypatch.chdir(world.folder)

    def run(*words):
        for name, value in world.environ.items():
            monkeypatch.setenv(name, value)
        capsys.readouterr()
        code = main([*map(str, words), "--json"])
        answer = json.loads(capsys.readouterr().out)
        assert code == bool(answer["error"]), answer
        return answer

    monkeypatch.setenv("COORDINATOR_TOKEN", world.token("owner"))
    return run


@pytest.fixture(params=["webhook", "polling"])
def either_world(request, world):
    """The same test by webhook and by polling alone."""
    if request.param == "polling":
        world.poll_only()
    return world
