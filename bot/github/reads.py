"""Everything that Coordinator asks GitHub. Each answer is fresh, but for the App's own description."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from bot.domain import refs
from bot.domain.errors import Kind
from bot.domain.items import Actor, Change, CheckRun, Comment, Event, Item, Label, PullRequest, Repository
from bot.github import shapes
from bot.github.connection import Connection
from bot.github.endpoint import issue_path, repo_path, segment
from bot.github.errors import GitHubError, expecting
from bot.github.items import read_item
from bot.github.pulls import read_checks, read_closing, read_pull
from bot.github.shapes import App, Hook, Installation, Issue

__all__ = ["App", "Hook", "Installation", "Issue", "Reads"]

_CHANGES_PER_PAGE = 50


class Reads:
    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._app: App | None = None

    @expecting("an App")
    def app(self) -> App:
        self._app = self._app or shapes.app(self._conn.get(None, "/app"))
        return self._app

    @expecting("a webhook's configuration")
    def hook(self) -> Hook:
        config: Any = {}
        deliveries: Any = ()
        try:
            config = self._conn.get(None, "/app/hook/config")
            deliveries = self._conn.get(None, "/app/hook/deliveries", per_page=30)
        except GitHubError as error:
            if error.kind != Kind.NOT_FOUND:
                raise
        if not config:
            return Hook(url="")
        return Hook(
            url=config.get("url") or "",
            content_type=config.get("content_type") or "form",
            has_secret=bool(config.get("secret")),
            deliveries=tuple(sorted(map(shapes.delivery, deliveries), key=lambda delivery: -delivery.at)),
        )

    @expecting("a list of installations")
    def installations(self) -> list[Installation]:
        return [shapes.installation(row) for row in self._conn.rows(None, "/app/installations")]

    @expecting("a list of repositories")
    def repositories(self) -> list[Repository]:
        """Those of every installation that is not suspended."""
        found = []
        for installation in self.installations():
            if installation.suspended:
                continue
            try:
                rows = list(self._conn.rows(installation.id, "/installation/repositories", within="repositories"))
            except GitHubError as error:
                if error.kind == Kind.NOT_FOUND and installation not in self.installations():
                    continue  # removed since it was listed
                raise
            found += [self._repository(row, installation.id) for row in rows]
        return found

    @expecting("a repository")
    def repository(self, name: str) -> Repository:
        """Under its present name, if it was renamed."""
        return self._repository(self._conn.get(name, repo_path(name)), self._conn.installation_of(name))

    def item(self, ref: str) -> Item:
        return read_item(self._conn, ref)

    def pull(self, ref: str) -> PullRequest:
        return read_pull(self._conn, ref)

    def pulls_closing(self, ref: str) -> list[PullRequest]:
        """The pull requests, open or not, that close an issue. For a pull request: itself."""
        return read_closing(self._conn, ref)

    def checks(self, repo: str, sha: str) -> tuple[CheckRun, ...]:
        """A commit's check runs and statuses, as a pull request with that head has them."""
        return read_checks(self._conn, repo, sha)

    @expecting("a commit")
    def commit_exists(self, repo: str, sha: str) -> bool:
        """By its id or a prefix of it. GitHub would take a branch's name too."""
        if not re.fullmatch(r"[0-9a-f]{7,64}", sha := sha.lower()):
            return False
        commit = self._find(repo, f"{repo_path(repo)}/commits/{sha}", absent=(404, 409, 422))
        return commit is not None and bool(commit["sha"].startswith(sha))

    @expecting("a list of issues")
    def changes(self, repo: str, since: float) -> list[Change]:
        """Newest first, from the second of `since` on. `since` stays out of the URL, so an idle repository is a 304."""
        rows = self._issues(repo, per_page=_CHANGES_PER_PAGE, state="all", sort="updated", direction="desc")
        newest: dict[str, Change] = {}
        # A page is read to its end, so that one row out of order does not hide those after it.
        while page := list(islice(rows, _CHANGES_PER_PAGE)):
            recent = [row for row in page if shapes.seconds(row["updated_at"]) >= since // 1]
            for change in map(shapes.change, recent):
                newest.setdefault(change.ref, change)  # an update during the paging pushes a row onto the next page
            if page[-1] not in recent:
                break
        return list(newest.values())

    @expecting("a list of issues")
    def labelled(self, repo: str, label: str) -> list[str]:
        """The open items that carry a label."""
        # GitHub's filter splits at commas.
        rows = self._issues(repo, state="open") if "," in label else self._issues(repo, state="open", labels=label)
        return list(dict.fromkeys(shapes.issue_ref(row) for row in rows if shapes.carries(row, label)))

    @expecting("a list of issues")
    def open_issue_titled(self, repo: str, title: str) -> Issue | None:
        """Whatever the letter case and spacing. From the list, as search lags behind."""
        words = title.casefold().split()
        for row in self._issues(repo, state="open"):
            if row["title"].casefold().split() == words and not shapes.is_pull(row):
                return shapes.issue(row)
        return None

    @expecting("a list of labels")
    def labels(self, repo: str) -> list[Label]:
        return [shapes.label(row) for row in self._conn.rows(repo, f"{repo_path(repo)}/labels")]

    @expecting("a user")
    def user(self, repo: str, login: str) -> Actor | None:
        return shapes.actor(self._find(repo, f"/users/{segment(login)}"))

    @expecting("a team membership")
    def in_team(self, repo: str, org: str, team: str, login: str) -> bool:
        """An invitation that is still pending does not count."""
        membership = self._find(repo, f"/orgs/{segment(org)}/teams/{segment(team)}/memberships/{segment(login)}")
        return membership is not None and bool(membership["state"] == "active")

    @expecting("a permission")
    def role(self, repo: str, login: str) -> tuple[str, str]:
        """The exact role, which may be a custom one, and the admin, write, read or none that it amounts to."""
        found = self._find(repo, f"{repo_path(repo)}/collaborators/{segment(login)}/permission")
        return ("", "none") if found is None else ((found.get("role_name") or "").lower(), found["permission"].lower())

    @expecting("a comment")
    def comment(self, repo: str, id: int) -> Comment:
        return shapes.comment(self._conn.get(repo, f"{repo_path(repo)}/issues/comments/{id:d}"))

    @expecting("a list of comments")
    def comments(self, ref: str) -> list[Comment]:
        return [shapes.comment(row) for row in self._conn.rows(refs.repo_of(ref), f"{issue_path(ref)}/comments")]

    @expecting("a list of comments")
    def comments_by(self, repo: str, login: str) -> list[Comment]:
        """On all of a repository's items."""
        found = map(shapes.comment, self._conn.rows(repo, f"{repo_path(repo)}/issues/comments"))
        return [comment for comment in found if comment.author and comment.author.login.lower() == login.lower()]

    @expecting("a list of events")
    def label_events(self, repo: str) -> list[tuple[str, Event]]:
        """On all of a repository's items, each with its item. GitHub lists the newest first."""
        rows = self._conn.rows(repo, f"{repo_path(repo)}/issues/events")
        labelling = (row for row in rows if row["event"] in ("labeled", "unlabeled") and row.get("issue"))
        return [(shapes.issue_ref(row["issue"]), shapes.event(row)) for row in labelling]

    def _issues(self, repo: str, per_page: int = 100, **params: str) -> Iterator[Any]:
        return self._conn.rows(repo, f"{repo_path(repo)}/issues", within=None, per_page=per_page, **params)

    def _repository(self, row: Any, installation_id: int) -> Repository:
        repository = Repository(id=row["id"], name=row["full_name"].lower(), installation_id=installation_id)
        self._conn.note_installation(repository.name, installation_id)
        return repository

    def _find(self, repo: str, path: str, absent: tuple[int, ...] = (404,)) -> Any:
        """None if GitHub has no such thing. A repository without the App stays an error."""
        try:
            return self._conn.get(repo, path)
        except GitHubError as error:
            if error.status not in absent:
                raise
        self._conn.installation_of(repo)
        return None
