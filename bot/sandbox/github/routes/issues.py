"""Issues, their events, labels and comments. As on GitHub, the App can write more than it should."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from bot.sandbox.github import writes
from bot.sandbox.github.messages import ApiError, Json, Response, invalid
from bot.sandbox.github.model import Comment, Item, Label
from bot.sandbox.github.routing import Call, route

Row = TypeVar("Row", Item, Comment)

_LABEL_CHARACTERS = 50


@route("GET", "{repo}/issues", "issues")
def issues(call: Call) -> list[Json]:
    """List a repository's issues and pull requests."""
    query = call.request.query
    if (state := query.get("state", "open")) not in ("open", "closed", "all"):
        raise invalid("Issue", "state", "invalid")
    labels = [call.repo.label(name.strip()) for name in query.get("labels", "").split(",") if name]
    creator = query.get("creator", "").lower()
    rows = (
        item
        for item in call.repo.items.values()
        if state in ("all", item.state) and creator in ("", item.by.lower()) and all(x in item.labels for x in labels)
    )
    return _listed(call, rows, "desc", call.shapes.issue)


@route("POST", "{repo}/issues", "issues")
def create_issue(call: Call) -> Response:
    """Open an issue."""
    fields = call.request.fields()
    made = writes.create_issue(call, call.repo, fields, _names(fields.get("labels") or []))
    return Response.json(call.shapes.issue(made), 201)


@route("GET", "{repo}/issues/{number}", "token")
def issue(call: Call) -> Json:
    """Show an item, or redirect to where it was transferred."""
    moved = call.repo.gone.get(int(call.params["number"]))
    if moved and call.can_see(moved.repo):
        raise call.redirect(f"/repositories/{moved.repo.id}/issues/{moved.number}")
    has_links = call.backend.links_issues and call.item.permission == "issues"
    return call.shapes.issue(call.item) | (call.shapes.issue_links(call.item) if has_links else {})


@route("GET", "{repo}/issues/{number}/dependencies/blocked_by", "issues")
def blocked_by(call: Call) -> list[Json]:
    """List the issues that block this one."""
    return _linked(call, call.item.blocked_by)


@route("GET", "{repo}/issues/{number}/sub_issues", "issues")
def sub_issues(call: Call) -> list[Json]:
    """List an issue's parts."""
    return _linked(call, call.item.sub_issues)


def _linked(call: Call, items: list[Item]) -> list[Json]:
    if not call.backend.links_issues:
        raise ApiError()
    return [call.shapes.issue(item) for item in call.page([item for item in items if call.can_see(item.repo)])]


@route("PATCH", "{repo}/issues/{number}", "token")
def update_issue(call: Call) -> Json:
    """Change an item's text, state or labels."""
    fields, item = call.request.fields(), call.item
    writes.update_item(call, item, fields)
    if "labels" in fields:
        writes.replace_labels(call, item, _names(fields["labels"]))
    return call.shapes.issue(call.item)


@route("GET", "{repo}/issues/{number}/events", "token")
def events(call: Call) -> list[Json]:
    """List an item's events."""
    return [call.shapes.event(call.repo, event) for event in call.page(call.world.shown_events(call.item))]


@route("GET", "{repo}/issues/events", "issues")
def repo_events(call: Call) -> list[Json]:
    """List the events of all items, newest first."""
    rows = [(event, item) for item in call.repo.items.values() for event in call.world.shown_events(item)]
    rows.sort(key=lambda row: -row[0].id)
    return [call.shapes.event(call.repo, event) | {"issue": call.shapes.issue(item)} for event, item in call.page(rows)]


@route("GET", "{repo}/issues/{number}/labels", "token")
def item_labels(call: Call) -> list[Json]:
    """List an item's labels."""
    return _labels(call, call.page(call.item.labels))


@route("POST", "{repo}/issues/{number}/labels", "token")
def add_labels(call: Call) -> list[Json]:
    """Put labels on an item."""
    item, asked = call.item, call.request.json()
    writes.change_labels(call, item, add=_names(asked.get("labels") if isinstance(asked, dict) else asked))
    return _labels(call, item.labels)


@route("DELETE", "{repo}/issues/{number}/labels/{name}", "token")
def remove_label(call: Call) -> list[Json]:
    """Take a label off an item."""
    if call.repo.label(call.params["name"]) not in call.item.labels:
        raise ApiError(404, "Label does not exist")
    writes.change_labels(call, call.item, remove=[call.params["name"]])
    return _labels(call, call.item.labels)


@route("GET", "{repo}/labels", "issues")
def repo_labels(call: Call) -> list[Json]:
    """List a repository's labels."""
    return _labels(call, call.page(sorted(call.repo.labels, key=lambda label: label.name.casefold())))


@route("POST", "{repo}/labels", "issues")
def create_label(call: Call) -> Response:
    """Create a label."""
    [name] = _names([call.request.fields().get("name")])
    if call.repo.label(name):
        raise invalid("Label", "name", "already_exists")
    call.authorize_write(call.repo, "issues", "write")
    label = call.world.create_label(call.repo.full_name, name, by=call.login)
    return Response.json(call.shapes.label(call.repo, label), 201)


@route("GET", "{repo}/labels/{name}", "issues")
def repo_label(call: Call) -> Json:
    """Show one label."""
    if not (label := call.repo.label(call.params["name"])):
        raise ApiError()
    return call.shapes.label(call.repo, label)


@route("GET", "{repo}/issues/{number}/comments", "token")
def comments(call: Call) -> list[Json]:
    """List an item's comments."""
    since = call.since()
    return [call.shapes.comment(row) for row in call.page([c for c in call.item.comments if c.updated_at >= since])]


@route("GET", "{repo}/issues/comments", "issues")
def repo_comments(call: Call) -> list[Json]:
    """List the comments on all items."""
    rows = (comment for item in call.repo.items.values() for comment in item.comments)
    return _listed(call, rows, "asc", call.shapes.comment)


@route("POST", "{repo}/issues/{number}/comments", "token")
def create_comment(call: Call) -> Response:
    """Comment on an item."""
    made = writes.add_comment(call, call.item, call.request.fields())
    return Response.json(call.shapes.comment(made), 201)


@route("GET", "{repo}/issues/comments/{id}", "token")
def comment(call: Call) -> Json:
    """Show one comment."""
    return call.shapes.comment(_comment(call))


@route("PATCH", "{repo}/issues/comments/{id}", "token")
def update_comment(call: Call) -> Json:
    """Replace a comment's text."""
    writes.update_comment(call, _comment(call), call.request.fields())
    return call.shapes.comment(_comment(call))


@route("DELETE", "{repo}/issues/comments/{id}", "token")
def delete_comment(call: Call) -> Response:
    """Delete a comment."""
    writes.delete_comment(call, _comment(call))
    return Response(204)


def _listed(call: Call, rows: Iterable[Row], direction: str, shape: Callable[[Row], Json]) -> list[Json]:
    query, since = call.request.query, call.since()
    ordered = sorted(
        (row for row in rows if row.updated_at >= since),
        key=lambda row: (row.updated_at if query.get("sort") == "updated" else row.created_at, row.id),
        reverse=query.get("direction", direction) == "desc",
    )
    return [shape(row) for row in call.page(ordered)]


def _labels(call: Call, labels: Iterable[Label]) -> list[Json]:
    return [call.shapes.label(call.repo, label) for label in labels]


def _comment(call: Call) -> Comment:
    repo, found = call.repo, call.world.comments_by_id.get(int(call.params["id"]))
    if not found or found.item.repo is not repo:
        raise ApiError()
    call.permitted(found.item)
    return found


def _names(names: object) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(n, str) and 0 < len(n) <= _LABEL_CHARACTERS for n in names):
        raise invalid("Label", "name", "invalid")
    return names
