"""Reading one issue or pull request with its whole history, in one round trip."""

import math
from collections.abc import Iterable
from concurrent.futures import wait

from pydantic import AliasChoices, Field

from bot.domain import refs
from bot.domain.briefs.approver_comments import CommentHistory
from bot.domain.errors import Kind
from bot.domain.items import Edit, Event, Item
from bot.domain.values import Value
from bot.github import queries
from bot.github.answers import CommentRow, EventRow, Issue, Time, source
from bot.github.connection import Connection
from bot.github.errors import GitHubError, unless_missing
from bot.github.queries import Nodes, Visible, Who
from bot.github.transport.endpoint import issue_path

_ATTEMPTS = 3
_HISTORY = 100  # as many edits and renames as the query asks for


class PartlyRead(GitHubError):
    """GraphQL failed, so nothing says who edited a text. What REST told is enough to stop work, never to start it."""

    def __init__(self, cause: GitHubError, item: Item) -> None:
        super().__init__(cause.kind, str(cause), cause.reason.next_step)
        vars(self).update(vars(cause))
        self.item = item


class _Edit(Value):
    at: Time = Field(validation_alias=AliasChoices("editedAt", "createdAt"))
    actor: Who = Field(validation_alias=AliasChoices("editor", "actor"))


class _Comment(Value):
    fullDatabaseId: int
    lastEditedAt: Time | None
    isMinimized: bool


class _Written(Value):
    body: str
    createdAt: Time
    lastEditedAt: Time | None
    author: Who
    editor: Who
    userContentEdits: Nodes[_Edit]


class _Text(_Written):
    title: str
    timelineItems: Nodes[_Edit]
    comments: Visible[_Comment]


class _WholeComment(_Written, _Comment):
    pass


class _CommentPage(Value):
    comments: Visible[_WholeComment] = source("issueOrPullRequest", "comments")


class _Repository(Value):
    databaseId: int
    isPrivate: bool
    default_branch: str = source("defaultBranchRef", "name", default="")
    text: _Text = source("issueOrPullRequest")


def read_item(conn: Connection, ref: str) -> Item:
    """Read an issue or a pull request with its history, again if it changes meanwhile."""
    for _ in range(_ATTEMPTS):
        ref, item = _read_at(conn, ref)
        if item:
            return item
    raise GitHubError(Kind.GH_ERROR, f"GitHub's answers about {ref} disagree: it has only just changed.", "Try again.")


def read_comment_histories(conn: Connection, item: Item) -> dict[int, CommentHistory]:
    """Of people's comments. The item tells all about one that nobody has edited, which saves a request."""
    by_people = [comment for comment in item.comments if comment.author and not comment.author.is_bot]
    if not any(comment.edited or comment.hidden is None for comment in by_people):
        return {each.id: CommentHistory(body=each.body, edits=(), hidden=bool(each.hidden)) for each in by_people}
    pages = conn.query(refs.repo_of(item.ref), queries.COMMENTS, _CommentPage, number=refs.number_of(item.ref))
    return {
        node.fullDatabaseId: CommentHistory(body=node.body, edits=tuple(_body_edits(node)), hidden=node.isMinimized)
        for page in pages
        for node in page.comments
    }


def _read_at(conn: Connection, ref: str) -> tuple[str, Item | None]:
    """Where the item is, and the item if it is at `ref` and all of GitHub's answers are about one state of it."""
    repo, path = refs.repo_of(ref), issue_path(ref)
    query = conn.start(repo, lambda: conn.query(repo, queries.ITEM, _Repository, number=refs.number_of(ref)))
    history = conn.start(repo, lambda: _in_order(conn.rows(repo, f"{path}/events", EventRow)))
    talk = conn.start(repo, lambda: list(conn.rows(repo, f"{path}/comments", CommentRow)))
    try:
        issue = conn.get(repo, path, Issue)
    finally:
        wait([query, history, talk])  # type: ignore[arg-type]
    if issue.ref != ref:
        return issue.ref, None
    with unless_missing():
        events, comments = history.result(), talk.result()
        if isinstance(error := query.exception(), GitHubError) and error.kind == Kind.GH_ERROR:
            unknown = Edit(part="body", at=math.inf, actor=None)
            said = tuple(row.comment() for row in comments)
            raise PartlyRead(error, Item(**vars(issue), repo_id=0, events=events, edits=(unknown,), comments=said))
        return ref, _item(issue, query.result()[0], events, comments)
    return ref, None  # the item exists, so a part of GitHub is behind


def _item(issue: Issue, repository: _Repository, events: tuple[Event, ...], comments: list[CommentRow]) -> Item | None:
    text = repository.text
    # A text that trails the labels could be an earlier one than the approver saw.
    if (issue.title.split(), issue.body.split()) != (text.title.split(), text.body.split()):
        return None
    # REST cannot show an edit made in the second in which the comment was.
    edited = {node.fullDatabaseId for node in text.comments if node.lastEditedAt}
    hidden = {node.fullDatabaseId: node.isMinimized for node in text.comments}
    in_order = sorted(comments, key=lambda row: (row.at, row.id))
    return Item(
        **vars(issue) | {"title": text.title, "body": text.body},
        repo_id=repository.databaseId,
        is_private=repository.isPrivate,
        has_blockers=bool(issue.blockers or issue.sub_issues),
        default_branch=repository.default_branch,
        events=events,
        edits=tuple(sorted([*_body_edits(text), *_title_edits(text)], key=lambda edit: edit.at)),
        comments=tuple(row.comment(edited=row.id in edited, hidden=hidden.get(row.id)) for row in in_order),
    )


def _in_order(rows: Iterable[EventRow]) -> tuple[Event, ...]:
    return tuple(row.event() for _, row in sorted({row.id: row for row in rows}.items()))


def _body_edits(text: _Written) -> list[Edit]:
    """Where the history has a gap, an edit by nobody stands in for it, as late as the gap could be."""
    edits = [Edit(part="body", at=node.at, actor=node.actor) for node in text.userContentEdits]
    # Once a body is edited, GitHub lists its first version as an edit too.
    if len(edits) > 1 and (creation := Edit(part="body", at=text.createdAt, actor=text.author)) in edits:
        edits.remove(creation)
    if text.lastEditedAt is not None:
        last = Edit(part="body", at=text.lastEditedAt, actor=text.editor)
        if all(edit.at < last.at for edit in edits):
            edits.append(Edit(part="body", at=last.at, actor=None))
        if last not in edits:
            edits.append(last)
    if len(text.userContentEdits) >= _HISTORY:
        edits.append(Edit(part="body", at=max(edit.at for edit in edits), actor=None))
    return edits


def _title_edits(text: _Text) -> list[Edit]:
    edits = [Edit(part="title", at=node.at, actor=node.actor) for node in text.timelineItems]
    if len(edits) >= _HISTORY:  # these are the latest, so any others came before them
        edits.append(Edit(part="title", at=min(edit.at for edit in edits), actor=None))
    return edits
