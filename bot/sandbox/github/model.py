"""What the sandbox stores. Times are whole seconds since the epoch, as on GitHub."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bot.sandbox.github.bare import BareRepository, ChangedFile

ROLES = ("read", "triage", "write", "maintain", "admin")


@dataclass(eq=False)
class User:
    id: int
    login: str
    type: str  # "User", "Bot" or "Organization"
    deleted: bool = False


@dataclass(eq=False)
class App:
    id: int
    name: str
    owner: User
    permissions: dict[str, str] = field(default_factory=dict)
    events: list[str] = field(default_factory=list)
    setup_url: str | None = None
    public: bool = False  # a private App can be installed on its owner's account alone

    @property
    def slug(self) -> str:
        """Return the App's name as it appears in addresses."""
        return re.sub(r"[^a-z0-9]+", "-", self.name.lower()).strip("-")

    @property
    def client_id(self) -> str:
        """Return the id that may stand for the App in a JSON Web Token."""
        return f"Iv1.{self.id:016x}"


@dataclass(eq=False)
class Installation:
    id: int
    account: User
    at: int
    permissions: dict[str, str]  # those of the App's that the account has accepted
    repos: list[Repo] = field(default_factory=list)


@dataclass(eq=False)
class Label:
    id: int
    name: str
    color: str = "ededed"


@dataclass(eq=False)
class Event:
    id: int
    action: str
    actor: User
    at: int
    shows_at: float
    via_app: App | None
    commit: str | None
    details: dict[str, Any]


@dataclass(eq=False)
class CrossReference:
    id: int
    source: Item = field(repr=False)
    actor: User
    at: int


@dataclass(eq=False)
class Edit:
    editor: User
    at: int


@dataclass(eq=False, kw_only=True)
class Text:
    """Anything that has an author and a body, and can be edited."""

    id: int
    author: User
    body: str
    created_at: int
    edits: list[Edit] = field(default_factory=list)

    @property
    def by(self) -> str:
        """Return the author's login."""
        return self.author.login


@dataclass(eq=False, kw_only=True)
class Comment(Text):
    item: Item = field(repr=False)
    via_app: App | None
    hidden: bool = False

    @property
    def url(self) -> str:
        """Return the address of the comment on its item's page."""
        return f"{self.item.url}#issuecomment-{self.id}"

    @property
    def updated_at(self) -> int:
        """Return the time of the last edit, or else of its creation."""
        return self.edits[-1].at if self.edits else self.created_at


@dataclass(eq=False, kw_only=True)
class LineComment(Text):
    path: str
    line: int | None  # the last, or None for a comment on the whole file
    start_line: int | None = None
    side: str = "RIGHT"
    is_outdated: bool = False
    is_resolved: bool = False  # each comment here is a thread of its own


@dataclass(eq=False, kw_only=True)
class Review(Text):
    state: str
    commit: str
    comments: list[LineComment]


@dataclass(eq=False)
class Check:
    """A check run or a commit status; `result` is in GitHub's words."""

    id: int
    name: str
    result: str
    at: int
    updated_at: int
    log: str = ""

    @property
    def done(self) -> bool:
        """Say whether it has finished."""
        return self.result not in ("queued", "in_progress", "waiting", "pending")


def latest(checks: list[Check]) -> list[Check]:
    """Return the newest check of each name."""
    return list({check.name: check for check in checks}.values())


@dataclass(eq=False)
class Workflow:
    id: int
    name: str
    runs: list[Suite] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Suite:
    """One App's check runs on a commit. GitHub Actions makes one for each run of a workflow."""

    id: int
    app: App
    branch: str
    at: int
    workflow: Workflow | None
    event: str
    runs: list[Check] = field(default_factory=list)

    @property
    def run_id(self) -> int:
        """Return the id of the workflow's run, which differs from its suite's."""
        return self.id + 10**10

    @property
    def conclusion(self) -> str | None:
        """Return the result of the whole suite, or None while a run has not finished."""
        runs = latest(self.runs)
        if not all(run.done for run in runs):
            return None
        return next((run.result for run in runs if run.result not in ("success", "neutral", "skipped")), "success")


@dataclass
class RequiredCheck:
    name: str
    branch: str
    app: App | None  # None: from any source
    ruleset: bool  # or else by branch protection


@dataclass(eq=False)
class Attachment:
    """A file that someone has dropped into a text."""

    repo: Repo = field(repr=False)
    content: bytes
    leads_to: str | None = None  # it redirects there


@dataclass(eq=False)
class Commit:
    sha: str
    author: User
    message: str
    at: int
    parents: tuple[str, ...] = ()  # only of a real one
    suites: list[Suite] = field(default_factory=list)
    statuses: list[Check] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Item(Text):
    repo: Repo = field(repr=False)
    number: int
    title: str
    updated_at: int
    closed_at: int | None = None
    state_reason: str | None = None
    locked: bool = False
    via_app: App | None = None
    labels: list[Label] = field(default_factory=list)
    events: list[Event] = field(default_factory=list, repr=False)
    comments: list[Comment] = field(default_factory=list, repr=False)
    references: list[CrossReference] = field(default_factory=list, repr=False)
    blocked_by: list[Item] = field(default_factory=list, repr=False)
    sub_issues: list[Item] = field(default_factory=list, repr=False)

    @property
    def permission(self) -> str:
        """Return the name of the permission that covers the item."""
        return "pull_requests" if isinstance(self, Pull) else "issues"

    @property
    def ref(self) -> str:
        """Return the item's reference, as OWNER/REPO#NUMBER."""
        return f"{self.repo.full_name}#{self.number}"

    @property
    def url(self) -> str:
        """Return the address of the item's page."""
        return f"{self.repo.url}/{'pull' if isinstance(self, Pull) else 'issues'}/{self.number}"

    @property
    def state(self) -> str:
        """Return "open" or "closed", as REST does."""
        return "open" if self.closed_at is None else "closed"


@dataclass(eq=False, kw_only=True)
class Pull(Item):
    branch: str
    base: str
    draft: bool
    commits: list[Commit]
    reviews: list[Review] = field(default_factory=list)
    closes: list[Item] = field(default_factory=list, repr=False)
    merge: Commit | None = None
    base_sha: str | None = None  # only if its branches are real
    conflicts: bool = False
    is_behind: bool = False
    merge_tried: bool = False  # since its head or base last moved
    queued_by: User | None = None  # while it is in a merge queue
    auto_merge_by: User | None = None

    @property
    def merge_state(self) -> str:
        """Return what keeps it from being merged, as GraphQL names that."""
        if not self.merge_tried or self.closed_at is not None:
            return "UNKNOWN"
        must_catch_up = self.is_behind and self.base in self.repo.strict_branches
        return "DRAFT" if self.draft else "DIRTY" if self.conflicts else "BEHIND" if must_catch_up else "CLEAN"

    def mergeable(self) -> bool | None:
        """Say whether it can be merged, or None if that is not known yet.

        GitHub begins to work it out when it is asked, so the first answer after a change is that it is unknown.
        """
        known, self.merge_tried = self.merge_tried and self.closed_at is None, True
        return not self.conflicts if known else None

    @property
    def head(self) -> Commit:
        """Return the newest commit."""
        return self.commits[-1]

    def list_changes(self) -> list[ChangedFile]:
        """Return the files that it changes, which are known only if its branches are real."""
        return self.repo.bare.list_changes(self.base_sha, self.head.sha) if self.base_sha else []


class Push(NamedTuple):
    """One ref that a client moved. Forty zeros stand for a ref that did not exist, or no longer does."""

    repo: str
    login: str
    ref: str
    before: str
    after: str


@dataclass(eq=False)
class Repo:
    id: int
    owner: User
    name: str
    site: str
    private: bool
    created_at: int
    default_branch: str
    archived: bool = False
    free_plan: bool = False  # on which a private repository can have no rulesets
    last_number: int = 0
    labels: list[Label] = field(default_factory=list)
    items: dict[int, Item] = field(default_factory=dict)
    gone: dict[int, Item | None] = field(default_factory=dict)  # transferred to that item, or deleted
    commits: dict[str, Commit] = field(default_factory=dict)
    roles: dict[User, str] = field(default_factory=dict)
    workflows: dict[str, Workflow] = field(default_factory=dict)
    required: list[RequiredCheck] = field(default_factory=list)
    strict_branches: set[str] = field(default_factory=set)  # what is merged into them must be up to date
    queue_branches: set[str] = field(default_factory=set)  # those that have a merge queue
    deletes_merged_branches: bool = False
    git: BareRepository | None = None

    @property
    def bare(self) -> BareRepository:
        """Return the bare repository, which only `host_git` gives it."""
        if not self.git:
            raise LookupError(f"{self.full_name} has no real branches; call host_git first")
        return self.git

    @property
    def open_pulls(self) -> list[Pull]:
        """Return the pull requests that are open."""
        return [item for item in self.items.values() if isinstance(item, Pull) and item.closed_at is None]

    def has_role(self, user: User, least: str) -> bool:
        """Say whether the user has that role or a higher one. A custom role counts as read."""
        role = self.roles.get(user, None if self.private else "read")
        return role is not None and (ROLES.index(role) if role in ROLES else 0) >= ROLES.index(least)

    @property
    def full_name(self) -> str:
        """Return the name as OWNER/REPO."""
        return f"{self.owner.login}/{self.name}"

    @property
    def url(self) -> str:
        """Return the address of the repository's page."""
        return f"{self.site}/{self.full_name}"

    def label(self, name: str) -> Label | None:
        """Return the label of that name, in any letter case."""
        return next((label for label in self.labels if label.name.casefold() == name.casefold()), None)

    def next_number(self) -> int:
        """Give out the next number for an issue or a pull request."""
        self.last_number += 1
        return self.last_number
