"""Reading pull requests: their state, checks, reviews and the issues that they close."""

from collections.abc import Iterator
from typing import Any, Literal

from bot.domain import refs
from bot.domain.errors import Kind
from bot.domain.items import CheckRun, PullRequest, Review
from bot.github import queries, shapes
from bot.github.connection import MAX_PAGES, Connection
from bot.github.endpoint import repo_path, segment
from bot.github.errors import GitHubError, expecting


@expecting("a pull request")
def read_pull(conn: Connection, ref: str) -> PullRequest:
    pages = list(_pages(conn, ref, queries.PULL, "pullRequest", "reviews"))
    repo, number, pull = pages[-1]["nameWithOwner"].lower(), refs.number_of(ref), pages[-1]["pullRequest"]
    checks, commits = conn.start(
        repo,
        lambda: read_checks(conn, repo, pull["headRefOid"]),
        lambda: [
            shapes.actor(row["author"] or None) for row in conn.rows(repo, f"{repo_path(repo)}/pulls/{number}/commits")
        ],
    )
    reviews = [node for page in pages for node in shapes.nodes(page["pullRequest"]["reviews"])]
    return PullRequest(
        ref=refs.item_ref(repo, number),
        url=pull["url"],
        author=shapes.graphql_actor(pull["author"]),
        created_at=shapes.seconds(pull["createdAt"]),
        head=pull["headRefOid"],
        branch=pull["headRefName"],
        is_open=pull["state"] == "OPEN",
        is_draft=pull["isDraft"],
        merged_at=pull["mergedAt"] and shapes.seconds(pull["mergedAt"]),
        merged_by=shapes.graphql_actor(pull["mergedBy"]),
        closes=tuple(_refs(pull["closingIssuesReferences"])),
        checks=checks.result(),
        committers=tuple(dict.fromkeys(author.login for author in commits.result() if author)),
        reviews=tuple(_review(node) for node in reviews if node["state"] != "PENDING"),
    )


@expecting("a list of pull requests")
def read_closing(conn: Connection, ref: str) -> list[PullRequest]:
    found: list[str] = []
    for page in _pages(conn, ref, queries.CLOSING_PULLS, "issueOrPullRequest", "closedByPullRequestsReferences"):
        if page["issueOrPullRequest"]["__typename"] == "PullRequest":
            return [read_pull(conn, ref)]
        found += _refs(page["issueOrPullRequest"]["closedByPullRequestsReferences"])
    pulls = []
    for pull in found:
        try:
            pulls.append(read_pull(conn, pull))
        except GitHubError as error:
            # Anyone can write "Fixes" in a repository of their own, where the App is not installed.
            if error.kind != Kind.NOT_FOUND or refs.repo_of(pull) == refs.repo_of(ref):
                raise
    return pulls


def _pages(conn: Connection, ref: str, document: str, item: str, paged: str) -> Iterator[Any]:
    after = None
    for _ in range(MAX_PAGES):
        repository = conn.query(refs.repo_of(ref), document, number=refs.number_of(ref), after=after)
        yield repository
        page = repository[item][paged]
        if page is None or not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]
    raise ValueError("the pages do not end")


def _refs(linked: Any) -> list[str]:
    return [refs.item_ref(node["repository"]["nameWithOwner"], int(node["number"])) for node in shapes.nodes(linked)]


@expecting("a list of checks")
def read_checks(conn: Connection, repo: str, sha: str) -> tuple[CheckRun, ...]:
    """Kept apart by source: anyone who can push can post a status, and it must not hide a failed run of its name."""
    commit = f"{repo_path(repo)}/commits/{segment(sha)}"
    runs = conn.rows(repo, f"{commit}/check-runs", within="check_runs")
    statuses = conn.rows(repo, f"{commit}/status", within="statuses")
    results: dict[tuple[object, str], str] = {}
    for run in sorted(runs, key=lambda run: run["id"]):
        source = (run.get("app") or {}).get("id")
        results[source, run["name"]] = run["conclusion"] if run["status"] == "completed" else "pending"
    for status in sorted(statuses, key=lambda status: status["id"]):
        results["status", status["context"]] = status["state"]
    return tuple(CheckRun(name=name, result=_result(word)) for (_, name), word in results.items())


def _result(word: str) -> Literal["passed", "failed", "pending"]:
    if word in ("success", "neutral", "skipped"):
        return "passed"
    return "pending" if word == "pending" else "failed"


def _review(node: Any) -> Review:
    author, notes = shapes.graphql_actor(node["author"]), shapes.nodes(node["comments"])
    comments = [f"{note['path']}:{note['line'] or note['originalLine'] or 0}: {note['body']}" for note in notes]
    if (unread := node["comments"]["totalCount"] - len(notes)) > 0:
        comments.append(f"({unread} more line comments are on the pull request.)")
    editors = [shapes.graphql_actor(part["editor"]) for part in (node, *notes) if part["lastEditedAt"]]
    return Review(
        id=int(node["fullDatabaseId"]),
        author=author,
        state=node["state"].lower(),
        at=shapes.seconds(node["submittedAt"]),
        commit=node["commit"]["oid"] if node["commit"] else "",
        body=node["body"],
        comments=tuple(comments),
        tampered=any(editor is None or editor != author for editor in editors),
    )
