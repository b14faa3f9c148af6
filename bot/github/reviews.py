"""Reading a pull request's reviews, with the place of each comment and the state of its thread."""

from collections.abc import Sequence

from bot.domain import refs
from bot.domain.items import LineComment, Review
from bot.domain.values import Value
from bot.github import queries
from bot.github.answers import Time, source
from bot.github.connection import Connection
from bot.github.queries import Visible, Who


class _Written(Value):
    body: str
    lastEditedAt: Time | None
    editor: Who


class _Numbered(Value):
    id: int = source("fullDatabaseId")


class _Comment(_Written, _Numbered):
    path: str
    startLine: int | None
    line: int | None
    originalStartLine: int | None
    originalLine: int | None


class ReviewNode(_Written, _Numbered):
    """A review as the query for its pull request gives it."""

    author: Who
    state: str
    at: Time | None = source("submittedAt")
    commit: str = source("commit", "oid", default="")
    comments: Visible[_Comment]
    total: int = source("comments", "totalCount")


class _Thread(Value):
    isResolved: bool
    diffSide: str
    comments: Visible[_Numbered]


class _ThreadPage(Value):
    threads: Visible[_Thread] = source("pullRequest", "reviewThreads")


def read_reviews(conn: Connection, ref: str, nodes: Sequence[ReviewNode]) -> list[Review]:
    """Give the reviews that have been submitted. Their threads are read only if one has a comment on a file."""
    submitted = [node for node in nodes if node.state != "PENDING"]
    threads: dict[int, _Thread] = {}
    if any(node.comments for node in submitted):
        pages = conn.query(refs.repo_of(ref), queries.THREADS, _ThreadPage, number=refs.number_of(ref))
        threads = {comment.id: thread for page in pages for thread in page.threads for comment in thread.comments}
    return [_make_review(node, threads) for node in submitted]


def _make_review(node: ReviewNode, threads: dict[int, _Thread]) -> Review:
    editors = [part.editor for part in (node, *node.comments) if part.lastEditedAt]
    return Review(
        **vars(node)
        | {
            "state": node.state.lower(),
            "comments": [_make_comment(comment, threads.get(comment.id)) for comment in node.comments],
            "unread_comments": max(node.total - len(node.comments), 0),
            "tampered": any(editor is None or editor != node.author for editor in editors),
        }
    )


def _make_comment(node: _Comment, thread: _Thread | None) -> LineComment:
    """GitHub gives no present line for a comment whose lines have changed, and no line at all for one on a file."""
    first, last = (node.startLine, node.line) if node.line else (node.originalStartLine, node.originalLine)
    return LineComment(
        body=node.body,
        path=node.path,
        lines=(first or last, last) if last else None,
        is_outdated=bool(last and not node.line),
        is_on_removed_lines=bool(thread and thread.diffSide == "LEFT"),
        is_resolved=bool(thread and thread.isResolved),
    )
