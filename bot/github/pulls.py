"""Reading pull requests: their state, checks, reviews and the issues that they close."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from bot.domain import refs
from bot.domain.errors import Kind
from bot.domain.items import Actor, CheckRun, PullRequest, Review
from bot.domain.values import Value
from bot.github import queries
from bot.github.answers import Time, actor, source
from bot.github.connection import Connection
from bot.github.errors import GitHubError
from bot.github.queries import Visible, Who
from bot.github.transport.endpoint import repo_path, segment

_Ref = Annotated[str, BeforeValidator(lambda node: refs.item_ref(node["repository"]["nameWithOwner"], node["number"]))]


class _Written(Value):
    body: str
    lastEditedAt: Time | None
    editor: Who


class _LineComment(_Written):
    path: str
    line: int | None
    originalLine: int | None


class _Review(_Written):
    id: int = source("fullDatabaseId")
    author: Who
    state: str
    at: Time | None = source("submittedAt")
    commit: str = source("commit", "oid", default="")
    comments: Visible[_LineComment]
    total: int = source("comments", "totalCount")


class _Pull(Value):
    url: str
    state: str
    author: Who
    created_at: Time = source("createdAt")
    head: str = source("headRefOid")
    branch: str = source("headRefName")
    is_draft: bool = source("isDraft")
    merged_at: Time | None = source("mergedAt")
    merged_by: Who = source("mergedBy")
    closes: Visible[_Ref] = source("closingIssuesReferences")
    reviews: Visible[_Review]


class _PullPage(Value):
    nameWithOwner: str
    pull: _Pull = source("pullRequest")


class _ClosingPage(Value):
    type: str = source("issueOrPullRequest", "__typename")
    pulls: Visible[_Ref] = source("issueOrPullRequest", "closedByPullRequestsReferences", default=[])


class _Commit(Value):
    author: Annotated[Actor | None, BeforeValidator(lambda user: actor(user or None))]  # {} for an unknown address


class _Run(Value):
    id: int
    name: str
    status: str
    conclusion: str | None
    app: int | None = source("app", "id", default=None)


class _Status(Value):
    id: int
    context: str
    state: str


def read_pull(conn: Connection, ref: str) -> PullRequest:
    pages = conn.query(refs.repo_of(ref), queries.PULL, _PullPage, number=(number := refs.number_of(ref)))
    repo, pull = pages[-1].nameWithOwner.lower(), pages[-1].pull
    checks = conn.start(repo, lambda: read_checks(conn, repo, pull.head))
    commits = conn.rows(repo, f"{repo_path(repo)}/pulls/{number}/commits", _Commit)
    reviews = [_review(node) for page in pages for node in page.pull.reviews if node.state != "PENDING"]
    return PullRequest(
        **vars(pull) | {"reviews": reviews},
        ref=refs.item_ref(repo, number),
        is_open=pull.state == "OPEN",
        committers=tuple(dict.fromkeys(commit.author.login for commit in commits if commit.author)),
        checks=checks.result(),
    )


def read_closing(conn: Connection, ref: str) -> list[PullRequest]:
    pages = conn.query(refs.repo_of(ref), queries.CLOSING_PULLS, _ClosingPage, number=refs.number_of(ref))
    if pages[0].type == "PullRequest":
        return [read_pull(conn, ref)]
    pulls = []
    for pull in (pull for page in pages for pull in page.pulls):
        try:
            pulls.append(read_pull(conn, pull))
        except GitHubError as error:
            # Anyone can write "Fixes" in a repository of their own, where the App is not installed.
            if error.kind != Kind.NOT_FOUND or refs.repo_of(pull) == refs.repo_of(ref):
                raise
    return pulls


def read_checks(conn: Connection, repo: str, sha: str) -> tuple[CheckRun, ...]:
    """Kept apart by source: anyone who can push can post a status, and it must not hide a failed run of its name."""
    commit = f"{repo_path(repo)}/commits/{segment(sha)}"
    results: dict[tuple[object, str], str | None] = {}
    for run in sorted(conn.rows(repo, f"{commit}/check-runs", _Run, "check_runs"), key=lambda run: run.id):
        results[run.app, run.name] = run.conclusion if run.status == "completed" else "pending"
    for status in sorted(conn.rows(repo, f"{commit}/status", _Status, "statuses"), key=lambda status: status.id):
        results["status", status.context] = status.state
    return tuple(CheckRun(name=name, result=_result(word)) for (_, name), word in results.items())


def _result(word: str | None) -> Literal["passed", "failed", "pending"]:
    if word in ("success", "neutral", "skipped"):
        return "passed"
    return "pending" if word == "pending" else "failed"


def _review(node: _Review) -> Review:
    comments = [f"{note.path}:{note.line or note.originalLine or 0}: {note.body}" for note in node.comments]
    if (unread := node.total - len(comments)) > 0:
        comments.append(f"({unread} more line comments are on the pull request.)")
    editors = [part.editor for part in (node, *node.comments) if part.lastEditedAt]
    tampered = any(editor is None or editor != node.author for editor in editors)
    return Review(**vars(node) | {"state": node.state.lower(), "comments": comments, "tampered": tampered})
