"""What people and agents really did, kept apart from all that the service reads or stores."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from bot.sandbox.stage import LABEL, OWNER, REPO

LEAD, OUTSIDER, BOT = "lead", "outsider", "other-app[bot]"
POOLS, POOL_LOGIN = ("crew", "team"), "octo-crew"  # the one pool has either name
TOKEN = "the owner's token"
EDIT_WINDOW, ACCEPT_WITHIN = 60, 7 * 86400

# Each setting that a step may change, with its values. The first is the one to begin with.
TOP = {
    "repos": [[REPO], ["octo-owner/*"], [REPO, "acme/*"], ["acme/*"]],
    "approvers": [[OWNER, LEAD], [OWNER], [LEAD], ["role:admin", LEAD]],
}
RULE = {
    "agents": [["builder"], ["builder", "second"], ["second"], ["fetcher"], ["crew"], ["crew", "builder"]],
    "allowed_actions": [["comment"], ["comment", "label"]],
    "confirm": [False, True],
    "autonomy": [False, True],
    "next_after": ["completed", "turn"],
    "verify": ["explicit", "merge"],
    "fix_ci": [0, 1],
    "fresh": [False, True],
    "unattended": [False, True],
    "passkey": [None, True],
    "max_minutes": [180, 30],
    "repos": [None, [REPO]],
    "approvers": [None, [OWNER]],
}


@dataclass(frozen=True)
class Rules:
    """One version of the policy."""

    top: dict
    rule: dict

    @classmethod
    def of(cls, policy):
        return cls({name: policy[name] for name in TOP}, {name: policy["labels"][LABEL].get(name) for name in RULE})

    @property
    def covers_repo(self):
        return any(fnmatchcase(REPO, pattern) for pattern in self.top["repos"])

    def approves(self, who):
        names = {who, "role:admin"} if who == OWNER else {who}
        lists = self.top["approvers"], self.rule["approvers"] or names
        return who == TOKEN or (self.covers_repo and all(names & set(entries) for entries in lists))


@dataclass
class Label:
    """One adding of the authorizing label."""

    event_id: int
    by: str
    at: float
    version: int  # of the text that it was put on
    may_be_stale: bool  # an edit came just before it
    is_stale: bool  # an outsider's did
    in_force: list  # every policy that has counted since, but for one that gave way within its second
    possible: list  # every policy that has counted or been in the file since
    removed: bool = False
    was_closed: bool = False


@dataclass
class Issue:
    ref: str
    version: int = 0
    is_open: bool = True
    holds: set = field(default_factory=set)  # those that people placed
    edits: list = field(default_factory=list)  # when, and by whom
    labels: list = field(default_factory=list)

    @property
    def label(self):
        return self.labels[-1] if self.labels and not self.labels[-1].removed else None


@dataclass
class Pull:
    ref: str
    task: str
    by: str
    check: str | None = None  # of its head
    is_open: bool = True
    merged_by: str | None = None


@dataclass(frozen=True)
class Request:
    """A command in a comment, a call that was not refused, or a review."""

    verb: str
    about: str  # a handoff's id; for a review, the task
    by: str
    fields: dict
    process: int | None = None  # of the handoff's agent at that moment


@dataclass(frozen=True)
class Message:
    """A text that reached an agent, and how things stood at that moment."""

    text: str
    agent: str
    process: int | None
    rules: Rules
    obstacle: str | None  # why no key should have been pressed
    is_on_disk: bool
    github_was_down: bool

    def _find(self, pattern):
        return (found := re.search(pattern, self.text, re.MULTILINE)) and found[1]

    @property
    def id(self):
        return self._find(r"\ACoordinator (?:handoff|follow-up) (\w+)")

    @property
    def handoff_id(self):
        return self._find(r"\ACoordinator .*?handoff (\w+)")

    @property
    def task(self):
        return self._find(r"^Task: (\S+)")

    @property
    def actions(self):
        return set(self._find(r"^Allowed actions: ([^.]+)").split(", ")) - {"deploy:none"}

    @property
    def version(self):
        """Of the issue's text. None for an offer, which has its own."""
        return max(map(int, re.findall(r"Version (\d+)", self.text)), default=None)

    @property
    def question(self):
        """The one that it says it answers."""
        return self._find(r"^You asked:\n> (.*)")

    @property
    def remarks(self):
        """Each text that a person or a caller gives has a number of its own."""
        without_reminders = re.sub(
            r"^(?:You asked:|Task: \S+|.* asked the owner:|.* answered:)\n> .*", "", self.text, flags=re.MULTILINE
        )
        return re.findall(r"Remark \d+\.", without_reminders)


@dataclass
class Question:
    text: str
    id: str
    handoff_id: str
    task: str
    is_untouched: bool = True  # nobody has tried to answer it, or to reply to its handoff


@dataclass
class Answer:
    text: str
    task: str
    questions: set  # the texts of those that it may go to
    comment: object = None  # or it came by a form
    is_owed_a_word: bool = True  # its question was certainly open
    labels: int = 0  # how often the issue had been labelled by then
    is_withdrawn: bool = False


@dataclass
class Hook:
    """A permission request whose program waits."""

    agent: object
    process: int
    fields: dict
    polled_at: float = 0


def login_of(agent):
    return POOL_LOGIN if "/" in (agent or "") else f"octo-{agent}"


def in_rule(agent, rules):
    return agent.partition("/")[0] in rules.rule["agents"]


@dataclass
class Ledger:
    questions: list = field(default_factory=list)
    answers: list = field(default_factory=list)
    signed: list = field(default_factory=list)  # the id and the text of each thing that a passkey has signed
    stopped_at_work: list = field(default_factory=list)  # the pool's agents whose window was closed mid-turn
    issues: dict = field(default_factory=dict)
    pulls: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    policies: list = field(default_factory=list)  # all that have been in the file

    @property
    def labels(self):
        return [label for issue in self.issues.values() for label in issue.labels]

    def asked(self, about, *verbs):
        return [request for request in self.requests if request.about == about and request.verb in verbs]

    def asked_by_an_owner(self, about, *verbs):
        return [each for each in self.asked(about, *verbs) if any(rules.approves(each.by) for rules in self.policies)]

    def brief(self, handoff_id):
        return next((message for message in self.messages if message.id == handoff_id), None)
