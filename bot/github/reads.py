"""Everything that Coordinator asks GitHub. Each answer is fresh, but for the App's own description."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from bot.domain import refs
from bot.domain.briefs.approver_comments import CommentHistory
from bot.domain.errors import Kind
from bot.domain.guard.record import ItemActs
from bot.domain.items import (
    Actor,
    Blocker,
    Blockers,
    Change,
    CheckRun,
    Comment,
    Event,
    Item,
    Label,
    PullRequest,
    Repository,
)
from bot.domain.values import iso
from bot.github import answers
from bot.github.answers import App, CommentRow, Delivery, EventRow, Hook, Installation, Issue, RepositoryRow
from bot.github.checks import read_checks, read_required
from bot.github.connection import Connection
from bot.github.errors import GitHubError, unless_missing
from bot.github.guard_reads import GuardReads
from bot.github.items import read_comment_histories, read_item
from bot.github.pictures import fetch_pictures
from bot.github.pull_events import MERGING_EVENTS
from bot.github.pulls import read_closing, read_outlines, read_pull
from bot.github.transport.endpoint import issue_path, repo_path, segment

__all__ = ["App", "Hook", "Reads"]

T = TypeVar("T")
_CHANGES_PER_PAGE = 50


class Reads:
    """GitHub shows what passed a guard as the owner's. Here it gets its true actor, which no flow takes for a person.

    `agents_acts` tells what has passed on an item. It is asked after GitHub, as an act is stored before it happens.
    """

    def __init__(self, conn: Connection, agents_acts: Callable[[str], ItemActs] = lambda ref: ItemActs()) -> None:
        self._conn = conn
        self._agents_acts = agents_acts
        self.for_guard = GuardReads(conn)
        self._app: App | None = None

    def app(self) -> App:
        """Read the App's own description, once."""
        self._app = self._app or self._conn.get(None, "/app", App)
        return self._app

    def hook(self) -> Hook:
        """Read the App's webhook, with its latest deliveries."""
        hook = self._find(None, "/app/hook/config", Hook)
        deliveries = hook and self._find(None, "/app/hook/deliveries?per_page=30", list[Delivery])
        newest_first = tuple(sorted(deliveries or (), key=lambda delivery: -delivery.at))
        return (hook or Hook()).model_copy(update={"deliveries": newest_first})

    def installations(self) -> list[Installation]:
        """List the App's installations."""
        return list(self._conn.rows(None, "/app/installations", Installation))

    def repositories(self) -> list[Repository]:
        """Those of every installation that is not suspended."""
        found = []
        for installation in self.installations():
            if installation.suspended:
                continue
            try:
                rows = self._conn.rows(installation.id, "/installation/repositories", RepositoryRow, "repositories")
                found += [self._repository(row, installation.id) for row in rows]
            except GitHubError as error:
                if error.kind != Kind.NOT_FOUND or installation in self.installations():  # or else it was just removed
                    raise
        return found

    def repository(self, name: str) -> Repository:
        """Under its present name, if it was renamed."""
        return self._repository(self._conn.get(name, repo_path(name), RepositoryRow), self._conn.installation_of(name))

    def item(self, ref: str) -> Item:
        """Read an issue or pull request with its whole history."""
        item = read_item(self._conn, ref)
        return self._agents_acts(item.ref).attribute_item(item)

    def pull(self, ref: str) -> PullRequest:
        """Read a pull request with its checks and reviews."""
        return self._attribute(read_pull(self._conn, ref))

    def pulls_closing(self, ref: str) -> list[PullRequest]:
        """Read the pull requests, open or not, that close an issue or were opened for it through a guard.

        For a pull request, that is itself.
        """
        pulls = {pull.ref: pull for pull in read_closing(self._conn, ref)}
        for opened, handoff_id in self._agents_acts(ref).opened.items():
            with unless_missing():
                pull = pulls.get(opened) or read_pull(self._conn, opened)
                pulls[pull.ref] = pull.model_copy(update={"opened_for": handoff_id})
        return list(map(self._attribute, pulls.values()))

    def _attribute(self, pull: PullRequest) -> PullRequest:
        return self._agents_acts(pull.ref).attribute_pull(pull) if pull.merged_at else pull

    def pull_outlines(self, pulls: Sequence[str]) -> dict[str, str]:
        """For up to 50 of one repository: a text that changes with the head, a conflict, or the counts of checks."""
        return read_outlines(self._conn, pulls)

    def checks(self, repo: str, sha: str) -> tuple[CheckRun, ...]:
        """A commit's check runs and statuses, as a pull request with that head has them."""
        return read_checks(self._conn, repo, sha)

    def required_checks(self, repo: str, branch: str) -> list[str]:
        """List the names of the checks that a branch requires."""
        return read_required(self._conn, repo, branch)[0]

    def needs_update(self, ref: str) -> bool | None:
        """Tell whether a pull request conflicts with its base, or must catch up with it. None if that is not known yet.

        It costs no quota while the pull request has not changed.
        """
        path = f"{repo_path(refs.repo_of(ref))}/pulls/{refs.number_of(ref)}"
        pull = self._conn.get(refs.repo_of(ref), path, answers.Mergeable)
        return None if pull.mergeable is None else not pull.mergeable or pull.mergeable_state == "behind"

    def last_merging_event_at(self, ref: str) -> float:
        """Give the time at which a pull request last entered or left a merge queue or auto-merge, or 0.

        It costs no quota while that has not changed.
        """
        events = self._conn.rows(refs.repo_of(ref), f"{issue_path(ref)}/events", EventRow)
        return max((event.at for event in events if event.action in MERGING_EVENTS), default=0)

    def contains(self, repo: str, head: str, commit: str) -> bool:
        """Tell whether a commit is in the history of another, or is that one."""
        path = f"{repo_path(repo)}/compare/{segment(commit)}...{segment(head)}?per_page=1"
        return head == commit or self._find(repo, path, str, "status") in ("ahead", "identical")

    def pictures(self, ref: str, addresses: Sequence[str]) -> Iterator[tuple[str, bytes | str]]:
        """Fetch pictures that an item shows. Yields each address with its content, or with why it is left out."""
        return fetch_pictures(self._conn, ref, addresses)

    def blocker(self, ref: str) -> Blocker:
        """Read whether an item is open, completed or dropped."""
        return self._conn.get(refs.repo_of(ref), issue_path(ref), Issue).blocker()

    def blockers(self, ref: str) -> Blockers:
        """Read the items that block an issue, and its sub-issues."""
        repo, path = refs.repo_of(ref), issue_path(ref)
        issue = self._conn.get(repo, path, Issue)
        lists = {"dependencies/blocked_by": issue.blockers, "sub_issues": issue.sub_issues}
        rows = [row for name, count in lists.items() if count for row in self._conn.rows(repo, f"{path}/{name}", Issue)]
        unseen = issue.open_blockers + issue.sub_issues - issue.closed_sub_issues - sum(row.is_open for row in rows)
        return Blockers(shown=tuple(dict.fromkeys(row.blocker() for row in rows)), unseen=max(unseen, 0))

    def commit_exists(self, repo: str, sha: str) -> bool:
        """By its id or a prefix of it. GitHub would take a branch's name too."""
        if not re.fullmatch(r"[0-9a-f]{7,64}", sha := sha.lower()):
            return False
        return (self._find(repo, f"{repo_path(repo)}/commits/{sha}", str, "sha", (404, 409, 422)) or "").startswith(sha)

    def changes(self, repo: str, since: float) -> list[Change]:
        """Newest first, from the second of `since` on. `since` stays out of the URL, so an idle repository is a 304."""
        rows = self._issues(repo, per_page=_CHANGES_PER_PAGE, state="all", sort="updated", direction="desc")
        newest: dict[str, Change] = {}
        # A page is read to its end, so that one row out of order does not hide those after it.
        while page := list(islice(rows, _CHANGES_PER_PAGE)):
            recent = [row for row in page if row.updated_at >= since // 1]
            for change in map(Issue.change, recent):
                newest.setdefault(change.ref, change)  # an update during the paging pushes a row onto the next page
            if page[-1] not in recent:
                break
        return list(newest.values())

    def labelled(self, repo: str, label: str) -> list[str]:
        """The open items that carry a label."""
        # GitHub's filter splits at commas.
        rows = self._issues(repo, state="open") if "," in label else self._issues(repo, state="open", labels=label)
        return list(dict.fromkeys(row.ref for row in rows if row.carries(label)))

    def open_issue_titled(self, repo: str, title: str) -> Issue | None:
        """Whatever the letter case and spacing. From the list, as search lags behind."""
        words = title.casefold().split()
        issues = (row for row in self._issues(repo, state="open") if not row.is_pull)
        return next((issue for issue in issues if issue.title.casefold().split() == words), None)

    def labels(self, repo: str) -> list[Label]:
        """List a repository's labels."""
        return list(self._conn.rows(repo, f"{repo_path(repo)}/labels", Label))

    def user(self, repo: str, login: str) -> Actor | None:
        """Look up a login, and give None if there is no such user."""
        return self._find(repo, f"/users/{segment(login)}", answers.User)  # type: ignore[arg-type]

    def in_team(self, repo: str, org: str, team: str, login: str) -> bool:
        """An invitation that is still pending does not count."""
        path = f"/orgs/{segment(org)}/teams/{segment(team)}/memberships/{segment(login)}"
        return self._find(repo, path, str, "state") == "active"

    def team_members(self, repo: str, org: str, team: str) -> list[Actor]:
        """List a team's members. A team that cannot be seen has none."""
        with unless_missing():
            path = f"/orgs/{segment(org)}/teams/{segment(team)}/members"
            return [row.actor() for row in self._conn.rows(repo, path, answers.Member)]
        return []

    def collaborators(self, repo: str) -> list[tuple[Actor, str, str]]:
        """Each with what `role` gives."""
        return [
            (row.actor(), row.role_name.lower(), "admin" if row.admin else "write" if row.push else "read")
            for row in self._conn.rows(repo, f"{repo_path(repo)}/collaborators", answers.Member)
        ]

    def role(self, repo: str, login: str) -> tuple[str, str]:
        """The exact role, which may be a custom one, and the admin, write, read or none that it amounts to."""
        found = self._find(repo, f"{repo_path(repo)}/collaborators/{segment(login)}/permission", answers.Permission)
        return ("", "none") if found is None else (found.role_name.lower(), found.permission.lower())

    def comment(self, repo: str, id: int) -> Comment:
        """Read one comment."""
        return self._conn.get(repo, f"{repo_path(repo)}/issues/comments/{id:d}", CommentRow).comment()

    def comments(self, ref: str) -> list[Comment]:
        """List an item's comments, oldest first."""
        return [row.comment() for row in self._conn.rows(refs.repo_of(ref), f"{issue_path(ref)}/comments", CommentRow)]

    def comment_histories(self, item: Item) -> dict[int, CommentHistory]:
        """Read who has edited the comments of an item."""
        return read_comment_histories(self._conn, item)

    def recent_comments(self, repo: str, since: float) -> list[Comment]:
        """On all of a repository's items: those made or edited from the second of `since` on."""
        rows = self._conn.rows(repo, f"{repo_path(repo)}/issues/comments", CommentRow, since=iso(since - 1))
        return [row.comment() for row in rows]

    def comments_by(self, repo: str, login: str) -> list[Comment]:
        """On all of a repository's items."""
        rows = self._conn.rows(repo, f"{repo_path(repo)}/issues/comments", CommentRow)
        return [row.comment() for row in rows if row.author and row.author.login.lower() == login.lower()]

    def label_events(self, repo: str) -> list[tuple[str, Event]]:
        """On all of a repository's items, each with its item. GitHub lists the newest first."""
        rows = self._conn.rows(repo, f"{repo_path(repo)}/issues/events", EventRow)
        return [(row.item, row.event()) for row in rows if row.action in ("labeled", "unlabeled") and row.item]

    def _issues(self, repo: str, per_page: int = 100, **params: str) -> Iterator[Issue]:
        return self._conn.rows(repo, f"{repo_path(repo)}/issues", Issue, None, per_page, **params)

    def _repository(self, row: RepositoryRow, installation_id: int) -> Repository:
        self._conn.installed[row.full_name.lower()] = installation_id
        return Repository(**vars(row), name=row.full_name.lower(), installation_id=installation_id)

    def _find(
        self, repo: str | None, path: str, shape: type[T], within: str | None = None, absent: tuple[int, ...] = (404,)
    ) -> T | None:
        """None if GitHub has no such thing. A repository without the App stays an error."""
        try:
            return self._conn.get(repo, path, shape, within)
        except GitHubError as error:
            if error.status not in absent:
                raise
        if repo:
            self._conn.installation_of(repo)
        return None
