"""What GitHub says about an issue or pull request. References are canonical (see `refs`)."""

from collections.abc import Sequence
from typing import Literal

from bot.domain.values import Value, canonical, sha256


class Actor(Value):
    id: int
    login: str  # a bot's login ends in "[bot]"
    is_bot: bool = False


class Label(Value):
    id: int
    name: str


class Event(Value):
    """One entry of an item's history: labeled, unlabeled, closed, reopened, transferred, merged and so on."""

    id: int
    action: str
    at: float
    actor: Actor | None  # None for a deleted account
    label: str | None = None  # the label's name at the time
    via_app: str | None = None  # the slug of the App through which the actor acted
    commit: str | None = None


class Edit(Value):
    """A change of title or body. The item's creation is not one."""

    part: Literal["title", "body"]
    at: float
    actor: Actor | None


class Comment(Value):
    id: int
    item: str
    url: str
    author: Actor | None
    body: str
    at: float
    edited: bool = False
    hidden: bool | None = None  # None where GitHub was not asked
    via_app: str | None = None


class Item(Value):
    ref: str  # where the item is now: not the reference asked for if its repository was renamed or it was transferred
    id: int
    repo_id: int
    url: str
    title: str
    body: str
    author: Actor | None
    is_open: bool
    is_pull: bool
    is_private: bool = True  # its repository is private or internal
    is_locked: bool = False
    has_blockers: bool = False  # or sub-issues, by GitHub's own links
    default_branch: str = ""  # empty in a repository with no commit
    labels: tuple[Label, ...] = ()
    events: tuple[Event, ...] = ()  # all of them, by ascending id
    edits: tuple[Edit, ...] = ()  # read in one query with title and body, so that they describe that very text
    comments: tuple[Comment, ...] = ()  # all of them, oldest first

    @property
    def content_digest(self) -> str:
        """The hash of its title and body, which any edit changes."""
        return sha256(canonical([self.title, self.body]))

    def label(self, name: str) -> Label | None:
        """Find one of its labels by name, in any letter case."""
        return next((label for label in self.labels if label.name.casefold() == name.casefold()), None)

    def label_events(self, name: str) -> list[Event]:
        """List the events of one label, oldest first."""
        return [event for event in self.events if event.label and event.label.casefold() == name.casefold()]


CheckResult = Literal["passed", "failed", "pending", "stopped"]


class CheckRun(Value):
    """A check run or a commit status.

    Neutral and skipped runs count as passed. One that is `stopped` has not judged the work, and will not by itself.
    """

    name: str
    result: CheckResult
    awaits_approval: bool = False  # or else one that is stopped was cancelled


class LineComment(Value):
    """A reviewer's comment on a file, or on some of its lines."""

    body: str
    path: str
    lines: tuple[int, int] | None = None  # the first and the last
    is_outdated: bool = False  # its lines have changed since, and are numbered as at the review's commit
    is_on_removed_lines: bool = False  # they are numbered as in the base
    is_resolved: bool = False


class Merging(Value):
    """The last thing that happened to a pull request in a merge queue, or under auto-merge."""

    how: Literal["queue", "auto"]
    step: Literal["queued", "withdrawn", "dropped"]  # a person withdraws it, and GitHub drops it
    at: float
    by: Actor | None = None  # who queued it
    reason: str = ""  # for which it was dropped, in GitHub's words


class Review(Value):
    id: int
    author: Actor | None
    state: str  # "approved", "changes_requested", "commented" or "dismissed"
    at: float
    commit: str
    body: str
    comments: tuple[LineComment, ...] = ()
    unread_comments: int = 0  # beyond the 100 that are read
    tampered: bool = False  # someone other than its author edited the review or one of those comments


class PullRequest(Value):
    ref: str
    url: str
    author: Actor | None
    created_at: float
    head: str
    branch: str
    base: str = ""
    is_open: bool
    is_draft: bool = False
    ready_at: float = 0  # when it was opened, or last marked as ready for review
    is_from_fork: bool = False
    lost_its_base: bool = False  # GitHub closed it because its base branch was deleted
    is_behind: bool = False  # its base requires branches to be up to date, and it is not
    conflicts: bool | None = None  # with its base; None until GitHub has worked it out
    merged_at: float | None = None
    merged_by: Actor | None = None  # for a merge queue, who queued it
    merge_commit: str = ""
    has_merge_queue: bool = False  # its base has
    merging: Merging | None = None
    additions: int | None = None
    deletions: int | None = None
    changed_files: int | None = None
    closes: tuple[str, ...] = ()
    names_handoffs: tuple[str, ...] = ()  # the handoff ids in its branch's name and its description
    opened_for: str | None = None  # the handoff whose guard it passed
    committers: tuple[str, ...] = ()  # the logins of its commits' authors
    has_merge_commits: bool = False
    checks: tuple[CheckRun, ...] = ()  # at `head`, without those that a newer run replaced
    required: tuple[str, ...] = ()  # the names of the checks that its base branch requires
    reviews: tuple[Review, ...] = ()

    @property
    def is_dropped(self) -> bool:
        """Whether it was closed without being merged."""
        return not self.is_open and self.merged_at is None

    @property
    def is_queued(self) -> bool:
        """Whether it is in a merge queue, or has auto-merge turned on."""
        return self.is_open and self.merging is not None and self.merging.step == "queued"

    @property
    def needs_update(self) -> bool:
        """Whether its base must be merged into it before it can be merged."""
        return bool(self.conflicts) or self.is_behind

    @property
    def absent_checks(self) -> list[str]:
        """The required checks that have not reported at all."""
        reported = {check.name for check in self.checks}
        return [name for name in self.required if name not in reported]

    @property
    def outcome_of_checks(self) -> str:
        """What its checks come to: `failed`, `stopped`, `pending`, `passed` or `none`."""
        found = (result for result in ("failed", "stopped", "pending") if self.deciding_checks(result))
        return next(found, "passed" if self.checks else "none")

    def has_news_in(self, checks: Sequence[CheckRun]) -> bool:
        """Whether these checks would change what is done or said. That one more of many has passed does not."""

        def gist(pull: PullRequest) -> object:
            running = bool(pull.checks_that("pending")), bool(pull.deciding_checks("pending"))
            return bool(pull.checks), sorted(pull.checks_that("failed")), sorted(pull.checks_that("stopped")), running

        return gist(self.model_copy(update={"checks": tuple(checks)})) != gist(self)

    def checks_that(self, result: str) -> list[str]:
        """List the names of its checks that have this result."""
        return [check.name for check in self.checks if check.result == result]

    def deciding_checks(self, result: str) -> list[str]:
        """Where checks are required, only those decide, and one that has not run is pending."""
        absent = self.absent_checks if result == "pending" else []
        return [name for name in self.checks_that(result) if not self.required or name in self.required] + absent


class Blocker(Value):
    """An item that another one waits for."""

    ref: str
    state: Literal["open", "completed", "dropped"]  # a merged pull request is completed


class Blockers(Value):
    """What GitHub links to an issue as blocking it, and its sub-issues."""

    shown: tuple[Blocker, ...] = ()
    unseen: int = 0  # open ones in repositories that the App cannot read


class Repository(Value):
    id: int
    name: str
    installation_id: int
    is_private: bool = True
    is_archived: bool = False


class Change(Value):
    """One row of a repository's recently updated items."""

    ref: str
    updated_at: float
    is_pull: bool
    labels: tuple[str, ...]
    fingerprint: str  # of the whole row, since two changes can share a second
