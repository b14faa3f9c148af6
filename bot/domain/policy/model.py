"""The policy: who may approve what, for which agents."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from datetime import time
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from bot.domain import refs
from bot.domain.errors import Kind, Refusal
from bot.domain.policy import actions
from bot.domain.policy.toml_faults import describe
from bot.domain.values import canonical, sha256

HOLD_LABELS = ("needs-decision", "blocked", "needs-live")
ISSUE_LABELS = (*HOLD_LABELS, "enhancement")
MAX_MINUTES = 180  # that an agent may spend in turns on one brief or one rework, unless its rule says otherwise
ROLES = ("read", "triage", "write", "maintain", "admin")


def _repo_pattern(text: str) -> str:
    if re.fullmatch(r"[\w-]+/[\w.*-]*\*[\w.*-]*", text.strip()):
        return text.strip().lower()
    if repo := refs.find_repo(text):
        return repo
    raise ValueError(f"{text!r} is not OWNER/REPO, OWNER/* or a repository's URL")


def _login(text: str) -> str:
    return text.strip().removeprefix("@").lower()


def _approver(text: str) -> str:
    entry = _login(text)
    if not re.fullmatch(r"[\w-]+|team:[\w-]+/[\w.-]+|role:\w[\w -]*", entry):
        raise ValueError(f"{text!r} is not a person's login, team:ORG/TEAM or role:ROLE")
    return entry


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _comment_url(url: str) -> str:
    try:
        refs.parse_comment(url)
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None
    return url


def _item(text: str) -> str:
    if ref := refs.find_item(text):
        return ref
    raise ValueError(f"{text!r} is not OWNER/REPO#N or an issue's URL")


def _whole_path(path: str) -> str:
    if not re.fullmatch(r"~|~?/[^\x00-\x1f]*", path):
        raise ValueError(f"{path!r} should begin with / or ~/, and hold no control character")
    return path


def _pool_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("a pool's name should be at most 40 letters, digits, - and _, and begin with neither sign")
    return name


def _by_folded_name(tables: Any) -> Any:
    if not isinstance(tables, dict):
        return tables
    folded = {name.strip().casefold(): table for name, table in tables.items()}
    if len(folded) < len(tables):
        raise ValueError("two labels differ only in letter case, which GitHub ignores")
    return folded


Repos = tuple[Annotated[str, AfterValidator(_repo_pattern)], ...]
Approvers = tuple[Annotated[str, AfterValidator(_approver)], ...]
Actions = Annotated[tuple[str, ...], AfterValidator(actions.normalise)]
Paths = Annotated[tuple[Annotated[str, AfterValidator(_whole_path)], ...], Field(max_length=100)]
Pattern = Annotated[str, AfterValidator(_pattern)]
AnyCase = BeforeValidator(_word)


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Then(Table):
    agent: str
    allowed_actions: Actions = ("comment", "deploy:none")


class Rule(Table):
    """What one authorizing label stands for."""

    agents: tuple[str, ...] = ()
    allowed_actions: Actions = ("comment", "deploy:none")
    confirm: bool = False
    autonomy: bool = False
    next_after: Annotated[Literal["completed", "turn"], AnyCase] = "completed"
    verify: Annotated[Literal["explicit", "merge"], AnyCase] = "explicit"
    fresh: bool = False
    unattended: bool = False
    stack: bool = False
    instructions: Annotated[str, Field(max_length=4000)] = ""
    quote_agent: bool = False
    passkey: bool | None = None
    repos: Repos | None = None
    approvers: Approvers | None = None
    verifier: str | None = None
    expected_evidence: str = "A pull request that closes the issue."
    acceptance: str | tuple[str, ...] = "The work does what the issue asks, and its checks pass."
    fix_ci: int = Field(0, ge=0, le=20)
    max_minutes: float = Field(MAX_MINUTES, gt=0, le=10_000_000)
    then: Then | None = None

    def needs_passkey(self, *, shared: bool) -> bool:
        """`shared`: some agent or pool acts under an approver's login."""
        return shared if self.passkey is None else self.passkey

    def candidates(self, only: str | None, verifier: str | None) -> list[str]:
        """The agents that may implement a brief, in order. Its verifier is not one of them."""
        return [name for name in self.agents if name != verifier and only in (None, name)]


class Traits(NamedTuple):
    """What differs between multiplexers, outside their adapters."""

    saves_machines: bool  # it knows further machines by their labels, and reaches them itself
    example_pane: str


Via = Literal["tmux", "herdr"]
MULTIPLEXERS: dict[Via, Traits] = {"tmux": Traits(False, "work:0.0"), "herdr": Traits(True, "builder")}


class Machine(Table):
    via: Annotated[Via, AnyCase] = "tmux"
    socket: str | None = None
    ssh: Annotated[str, Field(pattern=r"^[^\s-]\S*$")] | None = None
    runs_on: str | None = None


class Agent(Table):
    machine: str = "local"
    via: Annotated[Literal["inbox"], AnyCase] | None = None
    pane: str | None = None
    github: Annotated[str, AfterValidator(_login)] | None = None
    repos: Repos | None = None
    roles: tuple[str, ...] = ()  # the packet roles that it takes, besides its own name

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if bool(self.via) == bool(self.pane):
            raise ValueError('give either a pane or via = "inbox"')
        return self


class Pool(Table):
    """Agents that Coordinator starts itself, one for each handoff."""

    machine: str = "local"
    start: Annotated[tuple[str, ...], Field(min_length=1)]
    checkouts: Annotated[tuple[str, ...], Field(min_length=1)]
    size: int = Field(3, ge=1, le=100)
    parked: int = Field(6, ge=0, le=100)
    github: Annotated[str, AfterValidator(_login)] | None = None
    prepare: tuple[str, ...] = ()
    confine: bool = True
    readable: Paths = ()
    writable: Paths = ()


class HarnessRules(Table):
    command: Pattern
    idle: Pattern
    blocked: Pattern | None = None
    limit: Pattern | None = None
    working: Pattern | None = None
    reset: str | None = None


class FinishCheck(Table):
    run: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    status: int = 200
    cwd: str | None = None
    machine: str | None = None
    timeout_seconds: float = Field(300, gt=0, le=3600)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.run) == bool(self.url):
            raise ValueError("give either run or url")
        return self

    def __str__(self) -> str:
        return f"`{shlex.join(self.run)}` exits with 0" if self.run else f"{self.url} answers with status {self.status}"


class Summary(Table):
    """Where and when the table of a day's work is posted."""

    issue: Annotated[str, AfterValidator(_item)]
    at: time = time(7, 30)
    timezone: ZoneInfo = ZoneInfo("UTC")


class Delegation(Table):
    decision: Annotated[str, AfterValidator(_comment_url)]
    labels: tuple[Annotated[str, AfterValidator(str.casefold)], ...]


class Policy(Table):
    repos: Repos
    approvers: Approvers
    edit_window_seconds: int = Field(60, ge=0)
    lease_seconds: float = Field(3600, gt=0)
    accept_seconds: float = Field(7 * 86400, gt=0)
    retention_days: float | None = Field(None, gt=0)  # unset: nothing is deleted
    coordinator_writes: Annotated[Literal["confirm", "autonomous"], AnyCase] = "confirm"
    labels: Annotated[dict[str, Rule], BeforeValidator(_by_folded_name)] = {}
    machines: dict[str, Machine] = {"local": Machine()}
    agents: dict[str, Agent] = {}
    pools: dict[Annotated[str, AfterValidator(_pool_name)], Pool] = {}
    harnesses: dict[str, HarnessRules] = {}
    checks: dict[str, FinishCheck] = {}
    delegation: Delegation | None = None
    summary: Summary | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if faults := [*self._rule_faults(), *self._name_faults()]:
            raise ValueError("; ".join(faults))
        return self

    def _rule_faults(self) -> Iterator[str]:
        for label, rule in self.labels.items():
            if label in ISSUE_LABELS:
                yield f"labels.{label}: Coordinator can write this label, so it cannot authorize"
            for name in (*rule.agents, rule.verifier, rule.then and rule.then.agent):
                if name and name not in self.agents and name not in self.pools:
                    yield f"labels.{label}: there is no [agents.{name}] or [pools.{name}]"
            if rule.verifier in self.pools:
                yield f"labels.{label}: a pool has no agent that waits to verify; name it under `then`"
            if rule.agents and not rule.candidates(None, rule.then.agent if rule.then else rule.verifier):
                yield f"labels.{label}: an agent cannot verify its own work"

    def _name_faults(self) -> Iterator[str]:
        for name in self.pools.keys() & {*self.agents, *self.machines, "local", "inbox"}:
            yield f"pools.{name}: an agent or a machine has that name"
        if self.summary and not self.covers(refs.repo_of(self.summary.issue)):
            yield "summary.issue: its repository is not in `repos`"
        places = {f"agents.{name}": agent.machine for name, agent in self.agents.items() if agent.pane}
        places |= {f"pools.{name}": pool.machine for name, pool in self.pools.items()}
        places |= {f"checks.{name}": check.machine for name, check in self.checks.items() if check.machine}
        for place, machine in places.items():
            if machine not in self.machines and machine != "local" and not self._with_saved_machines():
                yield f"{place}: there is no [machines.{machine}]"
        for label in self.delegation.labels if self.delegation else ():
            if label not in self.labels:
                yield f"delegation.labels: there is no [labels.{label}]"

    @property
    def digest(self) -> str:
        """The hash of what it says, whatever its layout and comments."""
        return sha256(canonical(self.model_dump(mode="json", exclude_defaults=True)))

    @property
    def conditions(self) -> dict[str, str]:
        """Each of its checks in words, by name."""
        return {name: str(check) for name, check in self.checks.items()}

    def _with_saved_machines(self) -> str | None:
        return next((name for name, table in self.machines.items() if MULTIPLEXERS[table.via].saves_machines), None)

    def full_name(self, machine: str) -> str:
        """`MACHINE`, or `MACHINE/LABEL` for a saved one. A label alone is that of the first machine that saves any."""
        known = machine in self.machines or machine.partition("/")[0] in (*self.machines, "local")
        return machine if known or not (first := self._with_saved_machines()) else f"{first}/{machine}"

    def reached_through(self, machine: str) -> Machine:
        """Give a machine's table or, for a saved machine, that of the machine which saves it."""
        return self.machines.get(self.full_name(machine).partition("/")[0], Machine())

    def is_local(self, machine: str) -> bool:
        """Tell whether a machine is the service's own host, and neither behind ssh nor saved in a multiplexer."""
        return "/" not in self.full_name(machine) and not self.reached_through(machine).ssh

    @property
    def local_pools(self) -> list[Pool]:
        """The pools whose agents run on the service's own host."""
        return [pool for pool in self.pools.values() if self.is_local(pool.machine)]

    @property
    def workers(self) -> list[Agent | Pool]:
        """The tables of all its agents and pools."""
        return [*self.agents.values(), *self.pools.values()]

    @property
    def approver_logins(self) -> list[str]:
        """The approvers that are named in person, and not as a team or a role."""
        return [entry for entry in self.approvers if ":" not in entry]

    def pool_of(self, agent: str | None) -> Pool | None:
        """The pool of that name, or the one whose agent this is. Those are named `POOL/WINDOW`."""
        return self.pools.get((agent or "").partition("/")[0])

    def table_of(self, agent: str | None) -> Agent | Pool | None:
        """Find an agent's table, or that of its pool."""
        return self.agents.get(agent or "") or self.pool_of(agent)

    def login_of(self, agent: str | None) -> str | None:
        """Give the GitHub login that an agent works under, if the policy names one."""
        return table.github if (table := self.table_of(agent)) else None

    def covers(self, repo: str) -> bool:
        """Tell whether a repository is among its `repos`."""
        return bool(matching(self.repos, repo))

    def rule(self, label: str, repo: str) -> Rule | None:
        """The label's rule, if the label authorizes in that repository."""
        rule = self.labels.get(label.casefold())
        applies = rule and self.covers(repo) and (rule.repos is None or matching(rule.repos, repo))
        return rule if applies else None


@lru_cache(4096)
def matching(patterns: tuple[str, ...], repo: str) -> tuple[str, ...]:
    """Give the patterns that a repository's name matches."""
    return tuple(pattern for pattern in patterns if fnmatchcase(repo, pattern))


def parse_policy(text: str, source: str = "coordinator.toml") -> Policy:
    """Read a policy from its text, or refuse it with the faults that it has."""
    try:
        return Policy.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        faults = [f"not valid TOML: {error}"]
    except ValidationError as error:
        faults = describe(error, text, Policy, Table.__subclasses__())
    message = f"{source}: {'; '.join(faults)}"
    raise Refusal(Kind.INVALID_POLICY, message, f"Correct {source}; docs/configuration.md lists every key.")
