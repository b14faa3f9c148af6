"""A simulation that can be made to go wrong at any commit or look, and that notes all that leaves the service."""

import json
from contextlib import contextmanager

from sqlalchemy.exc import OperationalError

from bot.domain.authorization.agent_checks import MINIMUM_AGE
from bot.domain.values import sha256
from bot.flows.background.pane_watcher import SURVEY_SECONDS
from bot.flows.policy.loading import read_policy
from bot.sandbox.stage import REPO
from bot.store.tables.handoffs import Filter
from tests.state_machine.ledger import LEAD, POOL_LOGIN, POOLS, RULE, TOP, Ledger, Message, Rules
from tests.support.simulation import Simulation

PANES = ("builder", "second")
MOST_ROUNDS = 40
TIMER = 90  # seconds. A job that is due later than this is no work that the service has left to do
HOOK_POLL = 20


class Rig(Simulation):
    def __enter__(self):
        super().__enter__()
        self.ledger, self.records, self.handoffs = Ledger(), [], {}
        self.commits = []  # whether each of the next ones fails
        self.looks = []  # what happens to an agent just after each of the next looks that a job takes at it
        self.unrecorded_writes, self.is_broken = [], False
        self._versions = {}
        for name in PANES:
            self.agent(name, github=f"octo-{name}").hold()
        self.agent("fetcher", via="inbox", github="octo-fetcher")
        self.agent("checker", via="inbox")
        self.pool(POOLS[0], in_rule=False, size=1, parked=1, github=POOL_LOGIN)
        self.hooks, self.pool_name, self.next_lag = [], POOLS[0], 0
        self.windows.at_launch, self._close = self._at_launch, self.windows.close
        self.windows.close = self._close_window
        self.github.set_role(REPO, LEAD, "write")
        self.policy |= {name: values[0] for name, values in TOP.items()} | {"retention_days": 100_000}
        self.rule.update({name: values[0] for name, values in RULE.items() if values[0] is not None})
        self.rule.update({"verifier": "checker", "acceptance": ["One", "Two"]})
        self.tmux.after_look, self.tmux.before_paste = self._after_look, self._before_paste
        self.github.on_request = self._before_request
        return self

    def start(self, **how):
        super().start(**how)
        backend, writing = self.service.store.backend, self.service.store.backend.writing

        @contextmanager
        def unreliable(**options):
            with writing(**options) as connection:
                yield connection
                if self.commits and self.commits.pop(0):
                    raise OperationalError("COMMIT", None, Exception("database or disk is full"))

        backend.writing = unreliable

    def write_policy(self):
        super().write_policy()
        self.file_digest, self.is_broken = read_policy(self.settings.policy).digest, False
        rules = self._versions[self.file_digest] = Rules.of(self.policy)
        self.ledger.policies.append(rules)
        for label in self.ledger.labels:
            label.possible.append(rules)

    def advance(self, seconds, **how):
        planned, self.commits = self.commits, []  # its own commit is the test's
        super().advance(seconds, **how)
        if not how.get("asleep"):
            self.poll_hooks()
            self.background.look_at_panes()  # as the service has done all that time
        self.commits = planned

    def run(self, seconds=0.5):
        if seconds > HOOK_POLL:  # the service is up, and the hooks go on polling
            self.deliver_webhooks()
            self.background.work_off_jobs()
            self.advance(seconds)
        self.poll_hooks()
        super().run(seconds if seconds <= HOOK_POLL else 0)

    def poll_hooks(self):
        for hook in list(self.hooks):
            if not hook.agent.pane() or hook.agent.pid != hook.process or hook.agent.program.state != "dialog":
                self.hooks.remove(hook)
            elif self.now() - hook.polled_at >= HOOK_POLL:
                hook.polled_at, answer = self.now(), self.call("permission", **hook.fields)
                if not answer["error"] and not answer["waiting"]:
                    self.hooks.remove(hook)
                if answer.get("decision"):
                    hook.agent.work()

    def agent_called(self, name):
        """The agent of that name, if it is one with a pane and that is open."""
        pooled = self.windows.agents.get(name)
        return self.agents.get(name) or (pooled if pooled and pooled.is_open else None)

    def running_agents(self):
        return [*self.agents.values(), *self.windows.open_agents()]

    def _at_launch(self, agent):
        agent.lag, self.next_lag = self.next_lag, 0

    def _close_window(self, pool, window):
        if (agent := self.agent_called(f"{pool}/{window}")) and agent.program.state == "working":
            self.ledger.stopped_at_work.append(agent.name)
        self._close(pool, window)

    def come_to_rest(self):
        """Let the service do all that it has to. False if a fault keeps it from that, and None if it never ends."""
        if not self.variables["WEBHOOK_SECRET"]:
            self.sleep(max(0, max(self.background.due_at[name] for name in ("poll", "pulls")) - self.now()))
        wait, has_surveyed = 0.6, False
        for _ in range(MOST_ROUNDS):
            before = self.service.store.signals.generation, len(self.looks)
            self.run(wait)
            if self.github.down or any(self.commits[:1]):
                return False
            with self.service.store.read() as tx:
                jobs = tx.connection.exec_driver_sql("SELECT due_at FROM jobs").scalars().all()
                is_stranded = tx.items.refused("agent_not_found", "agent_blocked")
                is_queued = tx.queues.lengths()
            unread = [agent._unread[0] for agent in self.running_agents() if agent.pane() and agent._unread]
            due = [*(at for at in jobs if unread or at < self.now() + TIMER), *unread, *self.background.retries_due()]
            # No job stands for a look at an agent that has no work, or at one that has only just started.
            is_new = any(self.now() - each.process.started_at < 2 * MINIMUM_AGE for each in self.agents.values())
            # Nor for the time that a dialog's hook is given to start, in which the reason before it stands.
            has_dialog = any(each.fault and each.program.state == "dialog" for each in self.running_agents())
            if not due and not has_surveyed and (is_stranded or has_dialog or (is_queued and is_new)):
                due, has_surveyed = [self.now() + SURVEY_SECONDS], True
            if not due and before == (self.service.store.signals.generation, len(self.looks)):
                return True
            wait = max(0.6, min(due, default=0) - self.now())
        return None

    def deliver_webhooks(self):
        """GitHub does not repeat one that was refused, but the next poll finds what it was about."""
        first = self._delivered
        super().deliver_webhooks()
        if any(delivery.status == 503 for delivery in self.github.deliveries[first:]):
            self.background.retry("poll", self.now())

    def catch_up(self):
        """Read what the service has stored since the last time."""
        with self.service.store.read() as tx:
            self._read_audit(tx)
            self.handoffs = {each.id: each for each in reversed(tx.handoffs.newest(Filter(), None))}

    def _read_audit(self, tx):
        for line, _ in tx.audit.rows(len(self.records)):
            self.records.append(record := json.loads(line))
            if (record["phase"], record.get("step")) == ("policy", "load"):
                self.recorded_digest = record["policy_hash"]
                for label in self.ledger.labels:
                    replaced = label.in_force if self.now() - label.at < 1 else ()
                    label.in_force = [*label.in_force[len(replaced) :], self.rules]

    @property
    def rules(self):
        """The policy that the audit log names last."""
        return self._versions[self.recorded_digest]

    def note_message(self, name, text, process=None, obstacle=None):
        with self.service.store.read() as tx:
            self._read_audit(tx)
        last = next(record for record in reversed(self.records) if record["phase"] in ("attempt", "outcome", "key"))
        is_on_disk = process is None or (last["phase"], last.get("text_hash")) == ("attempt", sha256(text))
        self.ledger.messages.append(Message(text, name, process, self.rules, obstacle, is_on_disk, self.github.down))

    def _before_paste(self, agent, text):
        program, age = agent.program, self.now() - agent.process.started_at
        obstacles = {program.state: program.state != "idle", "half-typed": program.box, "new": age < MINIMUM_AGE}
        obstacle = next((name for name, holds in obstacles.items() if holds), None)
        if text != "/clear" or obstacle:
            self.note_message(getattr(agent, "name", agent.target.partition(":")[0]), text, agent.pid, obstacle)

    def _after_look(self, agent):
        if (
            self.looks
            and agent in self.agents.values()
            and self.service.store.leases.held()
            and (happening := self.looks.pop(0))
        ):
            happening(agent)

    def _before_request(self, request):
        if request.method != "GET" and request.path.startswith("/repos/"):
            with self.service.store.read() as tx:
                self._read_audit(tx)
            if (self.records[-1]["phase"], self.records[-1].get("stage")) != ("gh", "attempt"):
                self.unrecorded_writes.append((request.method, request.path))
