"""Reading one issue or pull request with its whole history, in one round trip."""

from concurrent.futures import wait
from typing import Any

from bot.domain import refs
from bot.domain.errors import Kind
from bot.domain.items import Comment, Edit, Item
from bot.github import queries, shapes
from bot.github.connection import Connection
from bot.github.endpoint import issue_path
from bot.github.errors import GitHubError, expecting

_ATTEMPTS = 3
_HISTORY = 100  # as many edits and renames as the query asks for


@expecting("an issue")
def read_item(conn: Connection, ref: str) -> Item:
    for _ in range(_ATTEMPTS):
        ref, item = _read_at(conn, ref)
        if item:
            return item
    raise GitHubError(Kind.GH_ERROR, f"GitHub's answers about {ref} disagree: it has only just changed.", "Try again.")


def _read_at(conn: Connection, ref: str) -> tuple[str, Item | None]:
    """Where the item is, and the item if it is at `ref` and all of GitHub's answers are about one state of it."""
    repo, path = refs.repo_of(ref), issue_path(ref)
    parts = conn.start(
        repo,
        lambda: conn.query(repo, queries.ITEM, number=refs.number_of(ref)),
        lambda: [shapes.event(row) for row in conn.rows(repo, f"{path}/events")],
        lambda: [shapes.comment(row) for row in conn.rows(repo, f"{path}/comments")],
    )
    try:
        issue = conn.get(repo, path)
    finally:
        wait(parts)
    if (current := shapes.issue_ref(issue)) != ref:
        return current, None
    try:
        repository, events, comments = (part.result() for part in parts)
    except GitHubError as error:
        if error.kind == Kind.NOT_FOUND:  # the item exists, so this part of GitHub is behind
            return ref, None
        raise
    text = repository["issueOrPullRequest"]
    # A text that trails the labels could be an earlier one than the approver saw.
    if any((issue.get(part) or "").split() != text[part].split() for part in ("title", "body")):
        return ref, None
    return ref, Item(
        ref=ref,
        id=issue["id"],
        repo_id=repository["databaseId"],
        url=issue["html_url"],
        title=text["title"],
        body=text["body"],
        author=shapes.actor(issue["user"]),
        is_open={"open": True, "closed": False}[issue["state"]],
        is_pull=shapes.is_pull(issue),
        labels=tuple(map(shapes.label, issue["labels"])),
        events=tuple(sorted({event.id: event for event in events}.values(), key=lambda event: event.id)),
        edits=tuple(sorted([*_body_edits(text), *_title_edits(text)], key=lambda edit: edit.at)),
        comments=_with_edits(comments, text),
    )


def _body_edits(text: Any) -> list[Edit]:
    """Where the history has a gap, an edit by nobody stands in for it, as late as the gap could be."""
    nodes = (text["userContentEdits"] or {}).get("nodes") or []
    edits = [_body_edit(node["editedAt"], node["editor"]) for node in nodes]
    # Once a body is edited, GitHub lists its first version as an edit too.
    if len(edits) > 1 and (creation := _body_edit(text["createdAt"], text["author"])) in edits:
        edits.remove(creation)
    if text["lastEditedAt"] is not None:
        last = _body_edit(text["lastEditedAt"], text["editor"])
        if all(edit.at < last.at for edit in edits):
            edits.append(_body_edit(text["lastEditedAt"], None))
        if last not in edits:
            edits.append(last)
    if len(nodes) >= _HISTORY:
        edits.append(Edit(part="body", at=max(edit.at for edit in edits), actor=None))
    return edits


def _body_edit(at: str, editor: Any) -> Edit:
    return Edit(part="body", at=shapes.seconds(at), actor=shapes.graphql_actor(editor))


def _title_edits(text: Any) -> list[Edit]:
    edits = [
        Edit(part="title", at=shapes.seconds(node["createdAt"]), actor=shapes.graphql_actor(node["actor"]))
        for node in text["timelineItems"]["nodes"] or ()
        if node != {}  # an event of another type
    ]
    if len(edits) >= _HISTORY:  # these are the latest, so any others came before them
        edits.append(Edit(part="title", at=min(edit.at for edit in edits), actor=None))
    return edits


def _with_edits(comments: list[Comment], text: Any) -> tuple[Comment, ...]:
    """REST cannot show an edit made in the second in which the comment was."""
    edited = {int(node["fullDatabaseId"]) for node in shapes.nodes(text["comments"]) if node["lastEditedAt"]}
    return tuple(
        comment.model_copy(update={"edited": True}) if comment.id in edited else comment
        for comment in sorted(comments, key=lambda comment: (comment.at, comment.id))
    )
