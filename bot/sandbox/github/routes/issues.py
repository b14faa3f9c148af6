"""Issues, their events, labels and comments. As on GitHub, the App can write more than it should."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from bot.sandbox.github.messages import ApiError, Json, Response, invalid
from bot.sandbox.github.model import Comment, Item, Label
from bot.sandbox.github.routing import Call, route

Row = TypeVar("Row", Item, Comment)

_BODY_BYTES = 262_144
_TITLE_CHARACTERS = 256
_LABEL_CHARACTERS = 50


@route("GET", "{repo}/issues", "issues")
def issues(call: Call) -> list[Json]:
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
    fields, world = call.request.fields(), call.world
    title, body, labels = _title(fields), _body(fields, "Issue"), _names(fields.get("labels") or [])
    ref = world.open_issue(call.repo.full_name, title, body, by=world.bot_login, labels=labels)
    return Response.json(call.shapes.issue(world.item(ref)), 201)


@route("GET", "{repo}/issues/{number}", "token")
def issue(call: Call) -> Json:
    moved = call.repo.gone.get(int(call.params["number"]))
    if moved and call.can_see(moved.repo):
        raise call.redirect(f"/repositories/{moved.repo.id}/issues/{moved.number}")
    has_links = call.backend.links_issues and call.item.permission == "issues"
    return call.shapes.issue(call.item) | (call.shapes.issue_links(call.item) if has_links else {})


@route("GET", "{repo}/issues/{number}/dependencies/blocked_by", "issues")
def blocked_by(call: Call) -> list[Json]:
    return _linked(call, call.item.blocked_by)


@route("GET", "{repo}/issues/{number}/sub_issues", "issues")
def sub_issues(call: Call) -> list[Json]:
    return _linked(call, call.item.sub_issues)


def _linked(call: Call, items: list[Item]) -> list[Json]:
    if not call.backend.links_issues:
        raise ApiError()
    return [call.shapes.issue(item) for item in call.page([item for item in items if call.can_see(item.repo)])]


@route("PATCH", "{repo}/issues/{number}", "token")
def update_issue(call: Call) -> Json:
    fields, world, ref = call.request.fields(), call.world, call.item.ref
    title = _title(fields) if "title" in fields else None
    world.edit(ref, title=title, body=_body(fields, "Issue") if "body" in fields else None, by=world.bot_login)
    if fields.get("state") == "closed":
        world.close(ref, by=world.bot_login)
    elif fields.get("state") == "open":
        world.reopen(ref, by=world.bot_login)
    return call.shapes.issue(call.item)


@route("GET", "{repo}/issues/{number}/events", "token")
def events(call: Call) -> list[Json]:
    return [call.shapes.event(call.repo, event) for event in call.page(call.world.shown_events(call.item))]


@route("GET", "{repo}/issues/events", "issues")
def repo_events(call: Call) -> list[Json]:
    rows = [(event, item) for item in call.repo.items.values() for event in call.world.shown_events(item)]
    rows.sort(key=lambda row: -row[0].id)
    return [call.shapes.event(call.repo, event) | {"issue": call.shapes.issue(item)} for event, item in call.page(rows)]


@route("GET", "{repo}/issues/{number}/labels", "token")
def item_labels(call: Call) -> list[Json]:
    return _labels(call, call.page(call.item.labels))


@route("POST", "{repo}/issues/{number}/labels", "token")
def add_labels(call: Call) -> list[Json]:
    item, asked = call.item, call.request.json()
    for name in _names(asked.get("labels") if isinstance(asked, dict) else asked):
        call.world.label(item.ref, name, by=call.world.bot_login)
    return _labels(call, item.labels)


@route("DELETE", "{repo}/issues/{number}/labels/{name}", "token")
def remove_label(call: Call) -> list[Json]:
    if call.repo.label(call.params["name"]) not in call.item.labels:
        raise ApiError(404, "Label does not exist")
    call.world.unlabel(call.item.ref, call.params["name"], by=call.world.bot_login)
    return _labels(call, call.item.labels)


@route("GET", "{repo}/labels", "issues")
def repo_labels(call: Call) -> list[Json]:
    return _labels(call, call.page(sorted(call.repo.labels, key=lambda label: label.name.casefold())))


@route("POST", "{repo}/labels", "issues")
def create_label(call: Call) -> Response:
    [name] = _names([call.request.fields().get("name")])
    if call.repo.label(name):
        raise invalid("Label", "name", "already_exists")
    label = call.world.create_label(call.repo.full_name, name, by=call.world.bot_login)
    return Response.json(call.shapes.label(call.repo, label), 201)


@route("GET", "{repo}/labels/{name}", "issues")
def repo_label(call: Call) -> Json:
    if not (label := call.repo.label(call.params["name"])):
        raise ApiError()
    return call.shapes.label(call.repo, label)


@route("GET", "{repo}/issues/{number}/comments", "token")
def comments(call: Call) -> list[Json]:
    since = call.since()
    return [call.shapes.comment(row) for row in call.page([c for c in call.item.comments if c.updated_at >= since])]


@route("GET", "{repo}/issues/comments", "issues")
def repo_comments(call: Call) -> list[Json]:
    rows = (comment for item in call.repo.items.values() for comment in item.comments)
    return _listed(call, rows, "asc", call.shapes.comment)


@route("POST", "{repo}/issues/{number}/comments", "token")
def create_comment(call: Call) -> Response:
    made = call.world.comment(_unlocked(call, call.item).ref, _comment_body(call), by=call.world.bot_login)
    return Response.json(call.shapes.comment(made), 201)


@route("GET", "{repo}/issues/comments/{id}", "token")
def comment(call: Call) -> Json:
    return call.shapes.comment(_comment(call))


@route("PATCH", "{repo}/issues/comments/{id}", "token")
def update_comment(call: Call) -> Json:
    call.world.edit_comment(_comment(call), _comment_body(call), by=call.world.bot_login)
    return call.shapes.comment(_comment(call))


@route("DELETE", "{repo}/issues/comments/{id}", "token")
def delete_comment(call: Call) -> Response:
    call.world.delete_comment(_comment(call), by=call.world.bot_login)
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
    _unlocked(call, call.permitted(found.item))
    return found


def _unlocked(call: Call, item: Item) -> Item:
    """An App is no collaborator, so a lock stops its writing of comments whatever its permissions."""
    if item.locked and call.request.method != "GET":
        raise ApiError(403, "Unable to create comment because issue is locked.")
    return item


def _title(fields: Json) -> str:
    if not isinstance(title := fields.get("title"), str) or not title.strip():
        raise invalid("Issue", "title", "missing_field")
    if len(title) > _TITLE_CHARACTERS:
        raise invalid("Issue", "title", "invalid", "title is too long (maximum is 256 characters)")
    return title.strip()


def _body(fields: Json, resource: str) -> str:
    if not isinstance(body := fields.get("body") or "", str):
        raise invalid(resource, "body", "invalid")
    if len(body.encode(errors="replace")) > _BODY_BYTES:  # the message is GitHub's, and understates its limit
        raise invalid(resource, "body", "unprocessable", "Body is too long (maximum is 65536 characters)")
    return body


def _comment_body(call: Call) -> str:
    if not (body := _body(call.request.fields(), "IssueComment")).strip():
        raise invalid("IssueComment", "body", "unprocessable", "Body cannot be blank")
    return body


def _names(names: object) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(n, str) and 0 < len(n) <= _LABEL_CHARACTERS for n in names):
        raise invalid("Label", "name", "invalid")
    return names
