"""All that can happen. After each step the service has its turn, unless it is behind."""

import itertools
import tempfile
from contextlib import ExitStack
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from bot.domain.agents import ModelFault
from bot.sandbox.stage import LABEL, OWNER, REPO
from tests.state_machine.ledger import (
    ACCEPT_WITHIN,
    BOT,
    EDIT_WINDOW,
    LEAD,
    OUTSIDER,
    POOLS,
    RULE,
    TOKEN,
    TOP,
    Issue,
    Label,
    Pull,
    Question,
    Request,
    Rules,
    login_of,
)
from tests.state_machine.rig import PANES, Rig
from tests.support.authenticator import Authenticator

IN_MEMORY = Path("/dev/shm")  # where a commit waits for no disk
LOG, NO_SUCH_COMMIT = "https://example.com/log", "0badc0de" * 5


def _fail_turn(agent, fault):
    if agent.program.state == "working":
        agent.end_in(fault)


HAPPENINGS = {
    "finishes": lambda agent: (agent.finish(), agent.program.take(b"\x15") if agent.program.box else None),
    "restarts": lambda agent: (agent.restart(), agent.hold()),
    "works": lambda agent: agent.work(),
    "shows a dialog": lambda agent: agent.show_dialog(),
    "hits its limit": lambda agent: agent.hit_limit(),
    "is typed at": lambda agent: agent.program.take(b"wait") if agent.program.state == "idle" else None,
    "swallows a prompt": lambda agent: agent.swallow_next(),
    "is slow to read": lambda agent: setattr(agent, "lag", 10),
    "meets a passing fault": lambda agent: _fail_turn(agent, ModelFault.PASSING),
    "fills its context": lambda agent: _fail_turn(agent, ModelFault.FULL_CONTEXT),
    "runs out of credit": lambda agent: _fail_turn(agent, ModelFault.LASTING),
    "exits": lambda agent: agent.exit(),
}
# The steps that are worth trying in each state, the more often the more they lead to. `anyone_calls` tries the others.
AGENTS_STEPS = {
    "sent": ["accept complete", "accept complete", "accept", "accept", "ask", "ask accept", "reject"],
    "uncertain": ["accept", "reject"],
    "accepted": ["complete", "complete", "complete", "heartbeat", "ask", "fail"],
    "expired": ["complete"],
    "failed": ["complete"],
}
OWNERS_STEPS = {
    "drafted": ["confirm"] * 5 + ["cancel"],
    "queued": ["cancel"],
    "sent": ["reply", "reply", "cancel"],
    "uncertain": ["resend"] * 4 + ["cancel"],
    "accepted": ["reply", "reply", "cancel"],
    "completed": ["verify"] * 4 + ["revise"] * 3 + ["cancel"],
    **{end: ["retry", "cancel"] * 2 for end in ("rejected", "failed", "expired")},
    **{end: ["retry"] for end in ("cancelled", "superseded")},
}
VERBS = ["accept", "reject", "heartbeat", "ask", "complete", "fail", "confirm", "reply", "revise", "retry", "cancel"]
CHANGES = [("top", name, value) for name, values in TOP.items() for value in values]
CHANGES += [("rule", name, value) for name, values in RULE.items() for value in values]

OVERNIGHT = [("rule", "agents", ["crew"]), ("rule", "unattended", True)]

one_of = st.sampled_from
WHICH = one_of([0, 0, 0, 1, 1, 2])  # counted from the newest
CHOICE = one_of(range(60))
PEOPLE = one_of([OWNER, OWNER, LEAD, OUTSIDER, BOT])
CHECKS = one_of(["passed", "failed", "pending"])


STEPS = {}


def step(weight, when=lambda self: True, **strategies):
    """Not a rule each: Hypothesis has no weights, and leaves out most rules of a run, so little work would get far."""

    def register(act):
        STEPS[act.__name__] = weight, when, st.fixed_dictionaries(strategies)
        return act

    return register


def has_handoffs(self):
    return self.handoffs_in()


def has_few_waiting(self):
    return len(self.handoffs_in("drafted", "queued")) < 2


def has_moves(steps):
    return lambda self: self.moves(steps)


def uses_the_pool(self):
    return self.world.pool_name in self.world.rule["agents"]


def has_open_pulls(self):
    return [pull for pull in self.ledger.pulls if pull.is_open]


def pick(things, which):
    things = list(things)
    return things[-1 - which % len(things)]


class Steps(RuleBasedStateMachine):
    taken = 0

    def __init__(self):
        super().__init__()
        self._stack, self._numbers = ExitStack(), itertools.count(1)
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(dir=IN_MEMORY if IN_MEMORY.is_dir() else None))
        self.world = self._stack.enter_context(Rig(Path(folder)))
        self.github, self.ledger = self.world.github, self.world.ledger
        self.behind = self.outage = 0  # for how many more steps the service does nothing, and GitHub is down
        self.at_rest = self.has_failed = False

    def teardown(self):
        self._stack.close()

    @rule(data=st.data())
    def next_step(self, data):
        possible = [name for name, (weight, when, _) in STEPS.items() if when(self) for _ in range(weight)]
        if name := data.draw(one_of([None, *possible])):  # Hypothesis pads many a run with its simplest choice
            self.take(name, data.draw(STEPS[name][2]))

    def take(self, name, arguments):
        self.has_failed = True  # until the step has passed
        getattr(self, name)(**arguments)
        self.let_the_service_work()
        self.has_failed = False

    def let_the_service_work(self):
        Steps.taken += 1
        self.github.down = self.outage > 0
        self.at_rest = False if self.behind else self.world.come_to_rest()
        self.behind, self.outage = max(0, self.behind - 1), max(0, self.outage - 1)
        self.world.catch_up()

    def handoffs_in(self, *states):
        return [handoff for handoff in self.world.handoffs.values() if not states or handoff.state in states]

    def remark(self):
        return f"Remark {next(self._numbers)}."

    @initialize(
        webhooks=st.booleans(),
        changes=st.lists(one_of(CHANGES), max_size=3),
        busy=one_of([False, False, True]),
        overnight=st.booleans(),
    )
    def begin(self, webhooks, changes, busy, overnight):
        changes = [*(OVERNIGHT if overnight else ()), *changes]
        if not webhooks:
            self.world.variables |= {"WEBHOOK_SECRET": "", "POLL_SECONDS": "2"}
        for change in changes:
            self._change(*change)
        if busy:
            self.world.agents["builder"].work()
        self.world.start()
        for who in ("owner", "coordinator", *self.world.policy["agents"]):
            self.world.token(who)  # while commits still succeed
        self.key = Authenticator(self.world)
        self.world.catch_up()
        self._label(self._open(), OWNER)
        self.let_the_service_work()

    # People, on an issue

    def _open(self):
        ref = self.github.open_issue(REPO, "Task", "Version 0.", by=OUTSIDER, age=600)
        self.ledger.issues[ref] = Issue(ref)
        return self.ledger.issues[ref]

    def _label(self, issue, by, via_app=None):
        world = self.world
        self.github.label(issue.ref, LABEL, by=by, via_app=via_app)
        event = self.github.item(issue.ref).events[-1]
        recent = [who for at, who in issue.edits if int(world.now()) - int(at) <= EDIT_WINDOW]
        in_its_second = bool(issue.edits) and int(issue.edits[-1][0]) == int(world.now())
        label = Label(
            event.id,
            f"{by} through an App" if via_app else by,
            world.now(),
            issue.version,
            may_be_stale=in_its_second or any(who != by for who in recent),
            is_stale=any(who in (OUTSIDER, BOT) for who in recent),
            in_force=[world.rules],
            possible=[world.rules, Rules.of(world.policy)],
            was_closed=not issue.is_open,
        )
        issue.labels.append(label)

    def _unlabel(self, issue, by):
        if issue.label:
            self.github.unlabel(issue.ref, LABEL, by=by)
            issue.label.removed = True

    def _closed(self, issue):
        issue.is_open = False
        for label in issue.labels:
            label.was_closed = True

    @step(7, has_few_waiting, by=one_of([OWNER, LEAD]))
    def a_new_issue_is_approved(self, by):
        self._label(self._open(), by)

    @step(3, which=WHICH, by=PEOPLE, via_app=one_of([None] * 7 + ["helper"]))
    def the_label_is_added_anew(self, which, by, via_app):
        issue = pick(self.ledger.issues.values(), which)
        if not self.world.variables["WEBHOOK_SECRET"]:
            self.world.next_second()  # within the second of the last change, a poll cannot see this one
        self._unlabel(issue, by)
        self._label(issue, by, via_app)

    @step(3, which=WHICH, by=PEOPLE, act=one_of(["unlabel", "title", "body", "close or reopen"]))
    def an_issue_is_changed(self, which, by, act):
        issue = pick(self.ledger.issues.values(), which)
        if act == "unlabel":
            self._unlabel(issue, by)
        elif act in ("title", "body"):
            issue.version += 1
            self.github.edit(issue.ref, **{act: f"Version {issue.version}."}, by=by)
            issue.edits.append((self.world.now(), by))
        elif issue.is_open:
            self.github.close(issue.ref, by=by)
            self._closed(issue)
        else:
            self.github.reopen(issue.ref, by=by)
            issue.is_open = True

    @step(2, which=WHICH, name=one_of(["blocked", "needs-decision"]))
    def a_hold_is_placed_or_lifted(self, which, name):
        issue = pick(self.ledger.issues.values(), which)
        if name in self.github.labels(issue.ref):
            self.github.unlabel(issue.ref, name)
            issue.holds.discard(name)
        else:
            self.github.label(issue.ref, name)
            issue.holds.add(name)

    # Commands and calls

    def _fields(self, verb, handoff, choice):
        match verb:
            case "confirm":
                return {
                    "target": handoff.confirm_target if handoff.confirm_target and choice % 7 < 6 else "elsewhere/%9"
                }
            case "ask" | "reply" | "revise":
                return {"text": self.remark()}
            case "complete":
                pulls = [pull.ref for pull in self.ledger.pulls if pull.task == handoff.task]
                return {"source_refs": [[LOG], pulls[-1:] or [LOG], [LOG], [NO_SUCH_COMMIT], []][choice % 5]}
            case "verify":
                return [{"accept_all_criteria": True}, {"criteria": [1, 2]}, {"criteria": [1]}][choice % 3]
        return {}

    def _note(self, verb, handoff, by, fields):
        agent = self.world.agents.get(handoff.agent)
        self.ledger.requests.append(Request(verb, handoff.id, by, fields, agent and agent.pid))
        for question in self.ledger.questions if verb == "reply" else ():
            question.is_untouched = question.is_untouched and question.task != handoff.task

    def _call(self, verb, handoff, by, choice):
        fields = self._fields(verb, handoff, choice)
        if by == "fetcher":
            self._fetch()
        answer = self.world.call(verb, by=by, id=handoff.id, **fields)
        if not answer["error"] or (verb == "resend" and "held" not in answer):  # a delivery in doubt is an error
            self._note(verb, handoff, TOKEN if by == "owner" else by, fields)
        if not answer["error"] and verb == "ask":
            asked = answer["open_questions"][-1]
            self.ledger.questions.append(Question(asked["text"], asked["id"], handoff.id, handoff.task))

    def moves(self, steps):
        recent = self.handoffs_in()[-4:]
        own = [each for each in recent if each.written or steps is OWNERS_STEPS]
        return [(handoff, verb) for handoff in own for verb in steps.get(handoff.state, ())]

    def _fetch(self):
        self.world.call("inbox", by="fetcher")
        self.world.catch_up()
        noted = [message.id for message in self.ledger.messages]
        for handoff in self.world.handoffs.values():
            for attempt in handoff.written if handoff.agent == "fetcher" else ():
                if attempt.message_id in noted:
                    noted.remove(attempt.message_id)
                else:
                    self.world.note_message("fetcher", handoff.message(attempt.message_id))

    @step(7, has_moves(OWNERS_STEPS), move=CHOICE, choice=CHOICE, by=one_of([OWNER, OWNER, LEAD, LEAD, OUTSIDER]))
    def someone_comments_a_command(self, move, choice, by):
        handoff, verb = pick(self.moves(OWNERS_STEPS), move)
        fields = self._fields(verb, handoff, choice)
        words = {"accept_all_criteria": "all", "criteria": " ".join(map(str, fields.get("criteria", ())))}
        argument = " ".join(words.get(name, value) for name, value in fields.items())
        self.github.comment(handoff.task, f"/handoff {verb} {handoff.id} {argument}", by=by)
        self._note(verb, handoff, by, fields)

    @step(5, has_moves(OWNERS_STEPS), move=CHOICE, choice=CHOICE)
    def the_owner_calls(self, move, choice):
        handoff, verb = pick(self.moves(OWNERS_STEPS), move)
        self._call(verb, handoff, "owner", choice)

    @step(10, has_moves(AGENTS_STEPS), move=CHOICE, choice=CHOICE, ends_turn=one_of([True, True, False]))
    def an_agent_reports(self, move, choice, ends_turn):
        handoff, verbs = pick(self.moves(AGENTS_STEPS), move)
        for verb in verbs.split():
            self._call(verb, handoff, handoff.agent, choice)
        if ends_turn and (agent := self.world.agent_called(handoff.agent)):
            self._happen(agent, "finishes")

    @step(
        3,
        has_handoffs,
        which=WHICH,
        verb=one_of(["verify"] * 4 + VERBS),
        choice=CHOICE,
        by=one_of(["checker", "coordinator", "owner", *PANES]),
    )
    def anyone_calls(self, which, verb, choice, by):
        self._call(verb, pick(self.handoffs_in(), which), by, choice)

    @step(8, lambda self: any("fetcher" in each.target.waiting_for for each in self.handoffs_in()))
    def an_agent_fetches_its_work(self):
        self._fetch()

    @step(2, has_few_waiting, which=WHICH, by=one_of(["coordinator", "checker"]), agent=one_of(PANES))
    def work_is_offered(self, which, by, agent):
        brief = {"scope": self.remark(), "expected_evidence": "A log", "acceptance": ["One", "Two"]}
        ref = pick(self.ledger.issues, which)
        answer = self.world.call("offer", by=by, task_ref=ref, agent=agent, allowed_actions=["comment"], **brief)
        self.ledger.requests.append(Request("offer", answer.get("handoff_id"), by, brief | {"agent": agent}))

    # Pull requests

    @step(
        5,
        lambda self: any(each.id for each in self.ledger.messages),
        which=WHICH,
        by_its_agent=one_of([True] * 4 + [False]),
        check=CHECKS,
    )
    def a_pull_request_is_opened(self, which, by_its_agent, check):
        brief = self.ledger.brief(pick([each for each in self.ledger.messages if each.id], which).handoff_id)
        by = login_of(brief.agent) if by_its_agent else OUTSIDER
        self.ledger.pulls.append(Pull(self.world.pull(brief.task, by=by, check=check), brief.task, by, check))

    @step(4, has_open_pulls, which=WHICH, pushed=st.booleans(), check=CHECKS)
    def a_check_runs(self, which, pushed, check):
        pull = pick(has_open_pulls(self), which)
        if pushed:
            self.github.push(pull.ref)
        self.github.set_check(pull.ref, "tests", check)
        pull.check = check

    @step(
        6,
        has_open_pulls,
        which=WHICH,
        by=one_of([OWNER, LEAD, OUTSIDER]),
        act=one_of(["merge", "review", "merge", "close"]),
    )
    def a_pull_request_is_judged(self, which, by, act):
        pull = pick(has_open_pulls(self), which)
        if act == "review":
            self.github.review(pull.ref, "changes_requested", text := self.remark(), by=LEAD if by == pull.by else by)
            self.ledger.requests.append(Request("review", pull.task, LEAD if by == pull.by else by, {"text": text}))
        elif act == "merge":
            pull.is_open, pull.merged_by = False, pull.by if by == OUTSIDER else by
            self.github.merge(pull.ref, by=pull.merged_by)
            self._closed(self.ledger.issues[pull.task])
        else:
            self.github.close(pull.ref, by=by)
            pull.is_open = False

    # Agents

    def _happen(self, agent, what):
        if what == "restarts" and agent not in self.world.agents.values():
            what = "exits"  # nothing starts a program again in a pool's window
        if agent.program.state != "exit" or what == "restarts":
            HAPPENINGS[what](agent)

    @step(4, name=one_of(["builder", *PANES]), what=one_of(["restarts", *HAPPENINGS]))
    def an_agent(self, name, what):
        self._happen(self.world.agents[name], what)

    @step(5, lambda self: self.world.windows.open_agents(), which=WHICH, what=one_of(list(HAPPENINGS)))
    def a_pools_agent(self, which, what):
        self._happen(pick(self.world.windows.open_agents(), which), what)

    @step(3, uses_the_pool, seconds=one_of([10, 400, 400]))
    def the_pools_next_agent_will_be_slow_to_read(self, seconds):
        self.world.next_lag = seconds

    @step(5, lambda self: any(agent.program.state != "idle" for agent in self.world.running_agents()))
    def the_agents_end_their_turns(self):
        for agent in self.world.running_agents():
            self._happen(agent, "restarts" if agent.program.state == "exit" else "finishes")

    @step(3, looks=st.integers(0, 2), what=one_of(["restarts", "restarts", *HAPPENINGS]))
    def just_after_a_coming_look_an_agent(self, looks, what):
        self.world.looks = [None] * looks + [lambda agent: self._happen(agent, what)]

    # The policy, time and faults

    def _change(self, table, name, value):
        settings = self.world.policy if table == "top" else self.world.rule
        settings[name] = [self.world.pool_name if it in POOLS else it for it in value] if name == "agents" else value
        if value is None:
            del settings[name]

    @step(6, change=one_of(CHANGES))
    def the_policy_is_changed(self, change):
        table, name, value = change
        current = Rules.of(self.world.policy)
        if getattr(current, table)[name] == value:  # then the next one
            values = (TOP if table == "top" else RULE)[name]
            value = values[values.index(value) - 1]
        self._change(table, name, value)
        self.world.write_policy()

    @step(2)
    def the_policy_is_put_back(self):
        for table, settings in (("top", TOP), ("rule", RULE)):
            for name in settings.keys() & {"repos", "approvers", "agents", "confirm"}:
                self._change(table, name, settings[name][0])
        self.world.write_policy()

    @step(2, uses_the_pool)
    def the_pool_is_renamed(self):
        world = self.world
        old, world.pool_name = world.pool_name, POOLS[POOLS.index(world.pool_name) - 1]
        world.policy["pools"] = {world.pool_name: world.policy["pools"][old]}
        self._change("rule", "agents", world.rule["agents"])
        world.write_policy()

    @step(3, lambda self: self.world.read(lambda tx: tx.meta.pool_troubles.get()))
    def the_owner_lets_the_pool_try_again(self):
        self.world.call("pause", off=True)

    @step(4, seconds=one_of([EDIT_WINDOW + 1, 3601, ACCEPT_WITHIN + 1]), asleep=one_of([False, False, False, True]))
    def time_passes(self, seconds, asleep):
        self.world.advance(seconds, asleep=asleep)

    @step(4, after=one_of([0, 0, 0, 1, 2, 3, 4, 5, 6, 8]), count=one_of([1, 1, 2, 6]))
    def coming_commits_fail(self, after, count):
        self.world.commits = [False] * after + [True] * count
        self.behind = max(self.behind, 1)  # so that they fall on what the next step brings

    @step(
        3,
        what=one_of(["falls behind", "falls behind", "restarts", "loses GitHub", "finds its policy broken"]),
        steps=st.integers(2, 4),
        down_for=one_of([0, 70, 7200]),
    )
    def the_service(self, what, steps, down_for):
        if what == "falls behind":
            self.behind = steps
        elif what == "loses GitHub":
            self.outage = steps
        elif what == "restarts":
            self.world.commits = []
            self.world.stop()
            self.world.sleep(down_for)
            self.world.start()
        else:
            self.world.settings.policy.write_text("approvers = [")
            self.world.is_broken = True
