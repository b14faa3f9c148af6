"""A `World` in which nothing happens until a test lets it: the real flows, store and GitHub client, on one thread.

Its clock is its own, its panes are in memory, and its requests reach the local GitHub with no socket. `wait_for`,
`until` and `settle` give each background step its turn and move the clock, so a wait of seconds takes none.
"""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache

import httpx
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from bot.client import answered, refused
from bot.domain.errors import Refusal
from bot.flows import api, tokens
from bot.flows.background.threads import BackgroundThreads
from bot.flows.background.webhook_filter import WebhookFilter
from bot.flows.policy import loading
from bot.flows.service import Service
from bot.sandbox.github.messages import Request
from bot.sandbox.stage import REPO, ClockAhead
from bot.store.database import Store
from bot.store.scratch import scratch_copy
from bot.terminals import machines
from bot.terminals.harnesses.configured import Configured
from tests.support.memory_panes import MemoryTmux, reading_faults
from tests.support.memory_pools import MemoryWindows, memory_workspace
from tests.support.world import World

START = 1_800_000_000
_MOST_PASSES = 200
_load_key_once = cache(load_pem_private_key)  # checking an RSA key takes longer than most tests


def _at_once(pool, function, /, *arguments, **options):
    future = Future()
    try:
        future.set_result(function(*arguments, **options))
    except Exception as error:
        future.set_exception(error)
    return future


class SimulatedClock(ClockAhead):
    """It moves only when something sleeps on it."""

    def now(self):
        self.ahead += 1e-5  # no two moments are the same
        return START + self.ahead

    monotonic = now

    def sleep(self, seconds):
        self.ahead += seconds


class ByHand(BackgroundThreads):
    """Keeps the step that each thread would repeat, and the time of its next turn."""

    def __init__(self, service):
        super().__init__(service)
        self.due_at, self._failed = {}, set()

    def _run(self, name, step):
        self._threads[name] = step
        if name != "worker":
            self.due_at[name] = 0

    def take_turns(self):
        for name in [name for name, at in self.due_at.items() if at <= self.service.now()]:
            try:
                self.due_at[name] = self._threads[name]() + self.service.now()
                self._failed.discard(name)
            except Refusal:
                self.retry(name, self.service.now() + 2)

    def look_at_panes(self):
        for name in [name for name in self._threads if name.startswith("watch ")]:
            self._threads[name]()

    def retry(self, name, at):
        self.due_at[name] = at
        self._failed.add(name)

    def retries_due(self):
        """When each step that failed has its next try."""
        return [self.due_at[name] for name in self._failed]

    def work_off_jobs(self):
        for _ in range(_MOST_PASSES):
            if self._worker.start_due() > 0:
                return
        raise AssertionError("the jobs never run out")


class Simulation(World):
    gh_login = None  # whom `gh` is set up for, on every machine

    def __enter__(self):
        self._patches = patches = pytest.MonkeyPatch()
        self.clock = SimulatedClock()
        patches.setattr(ThreadPoolExecutor, "submit", _at_once)
        patches.setattr(httpx, "HTTPTransport", lambda **_: httpx.MockTransport(self._ask_github))
        patches.setattr("bot.github.keys.load_pem_private_key", _load_key_once)
        patches.setattr("bot.sandbox.stage.PrivateTmux", lambda: MemoryTmux(self.now))
        patches.setitem(machines._ADAPTERS, "tmux", lambda *_: self.tmux)
        patches.setattr("bot.terminals.running_agent.line_limit", lambda *_: None)  # the scripted agent is in raw mode
        patches.setattr(Configured, "classify", reading_faults(Configured.classify))
        super().__enter__()
        self.github.webhook_url, self._delivered = None, 0
        self.windows = MemoryWindows(self.tmux, self._tokens.__setitem__)
        patches.setattr(machines, "Workspace", memory_workspace(self.windows))
        patches.setattr(machines.Machines, "windows", self._on_machine(lambda: self.windows))
        patches.setattr(machines.Machines, "gh_login", self._on_machine(lambda: self.gh_login))
        patches.setattr(machines.Machines, "stop_at_next_tool", self.tmux.stop_at_next_tool)
        return self

    @staticmethod
    def _on_machine(answer):
        def method(self, machine, *_):
            self._panes(machine)  # it refuses a machine that is unknown, or another replica's
            return answer()

        return method

    def pool(self, name="builders", *, in_rule=True, repos=(REPO,), **table):
        """`table` is added to the pool's policy table."""
        checkouts = [self.windows.clone(repo) for repo in repos]
        self.policy.setdefault("pools", {})[name] = {"start": ["toy"], "checkouts": checkouts} | table
        if in_rule:
            self.rule["agents"].append(name)

    def agent_of(self, ref):
        """The agent that a pool has started for an item's newest handoff, or for the handoff with this id."""
        handoff_id = self.status(ref)["handoff_id"]
        return self.windows.agents[self.read(lambda tx: tx.handoffs.get(handoff_id).window.agent)]

    def check_log_and_keys(self):
        self.agents |= self.windows.agents
        super().check_log_and_keys()

    def __exit__(self, *_):
        try:
            super().__exit__()
        finally:
            self._patches.undo()

    def sleep(self, seconds):
        self.clock.sleep(seconds)

    @contextmanager
    def serving(self, *, dry_run=False):
        self.write_policy()
        policy = loading.read_policy(self.settings.policy)
        self._delivered = len(self.github.deliveries)  # nothing was listening
        with (
            (scratch_copy if dry_run else Store)(self.settings, self.clock) as store,
            closing(Service.open(self.settings, store, policy, dry_run=dry_run)) as service,
        ):
            loading.begin(service, policy)
            self.background, self._filter = ByHand(service).__enter__(), WebhookFilter(service)
            self.background.take_turns()
            yield service

    def token(self, who):
        if who not in self._tokens and self.service and not self.service.dry_run:  # with no second store to open
            role, agent = (who, None) if who in ("owner", "coordinator", "auditor") else ("agent", who)
            self._tokens[who] = tokens.create(self.service.store, self.settings, role, agent).secret
        return super().token(who)

    def call(self, command, /, by="owner", **fields):
        try:
            caller, operation = api.admit(self.service, self.token(by), None, command.replace(" ", "_"))
            answer = answered(api.perform(self.service, caller, operation, json.dumps(fields).encode()))
        except Refusal as refusal:
            answer = refused(refusal)
        return json.loads(json.dumps(answer))

    def run(self, seconds=0.5):
        """Webhooks arrive, the time passes, and all that is then due is done."""
        self.deliver_webhooks()
        self.background.work_off_jobs()
        self.sleep(seconds)
        self.background.take_turns()
        self.background.work_off_jobs()

    def pass_time(self, seconds, step=60):
        """Let time pass while the service is up, with a turn for it after each step."""
        for _ in range(round(seconds / step)):
            self.advance(step)
            self.run()

    def deliver_webhooks(self):
        arrived, self._delivered = self.github.deliveries[self._delivered :], len(self.github.deliveries)
        for delivery in arrived:
            if delivery.status is None and self.variables["WEBHOOK_SECRET"]:
                delivery.status = 503
                with suppress(Refusal):
                    self._filter.refresh()
                    self.service.store.add_jobs(*self._filter.jobs(delivery.event, delivery.payload))
                    delivery.status = 202

    def until(self, condition, timeout=30, explain=None):
        began = self.now()
        while not (value := condition()):
            waited = self.now() - began
            assert waited < timeout, f"still not true after {timeout} s\n{explain() if explain else ''}"
            self.run(max(0.5, waited / 4))
        return value

    def settle(self):
        self.run()
        super().settle()

    def _ask_github(self, request):
        path, query = request.url.raw_path.decode().partition("?")[0], dict(request.url.params)
        answer = self.github._answer(Request(request.method, path, "", query, dict(request.headers), request.read()))
        if not answer.status:
            raise httpx.RemoteProtocolError("Server disconnected without sending a response.")
        return httpx.Response(answer.status, headers=answer.headers, content=answer.body)
