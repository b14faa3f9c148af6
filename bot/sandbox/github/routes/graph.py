"""GraphQL, executed by graphql-core. A node is a dict, whose costly fields are functions."""

import functools
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any, TypeVar

from graphql import DocumentNode, GraphQLError, GraphQLSchema, build_schema, execute_sync, parse, validate

from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import Edit, Event, Item, LineComment, Pull, Repo, Review, Text, User
from bot.sandbox.github.routing import Call, route
from bot.sandbox.github.shapes import stamp

T = TypeVar("T")
Field = Callable[..., Json]


@functools.cache
def schema() -> GraphQLSchema:
    return build_schema(files("bot.sandbox.github").joinpath("schema.graphql").read_text())


@functools.lru_cache(maxsize=64)
def _document(query: str) -> DocumentNode:
    document = parse(query)
    if errors := validate(schema(), document):
        raise errors[0]
    return document


@route("POST", "/graphql", "token")
def graphql(call: Call) -> Json:
    fields = call.request.fields()
    query, variables = fields.get("query"), fields.get("variables") or {}
    try:
        if not isinstance(query, str) or not isinstance(variables, dict):
            raise GraphQLError("A query attribute must be specified and must be a string.")
        root = {"repository": Graph(call).find_repo}
        result = execute_sync(schema(), _document(query), root, variable_values=variables)
    except GraphQLError as error:
        return {"errors": [_error(error)]}
    return {"data": result.data, **({"errors": [_error(each) for each in result.errors]} if result.errors else {})}


def _error(error: GraphQLError) -> Json:
    shown: Json = dict(error.formatted)
    return {**shown.pop("extensions", {}), **shown}  # GitHub puts `type` at the top


def _refusal(kind: str, message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"type": kind})


class Graph:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._world = call.world

    def find_repo(self, _: object, owner: str, name: str) -> Json:
        repo = self._world.repos.get(f"{owner}/{name}".lower())
        if not repo or not self._call.can_read(repo):
            raise _refusal("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return self._repo(repo)

    def _repo(self, repo: Repo) -> Json:
        def finder(what: str, *kinds: type[Item]) -> Field:
            def find(_: object, number: int) -> Json:
                if not (item := repo.items.get(number)) or type(item) not in kinds:
                    raise _refusal("NOT_FOUND", f"Could not resolve to {what} with the number of {number}.")
                if ("pull_requests" if isinstance(item, Pull) else "issues") not in self._call.token.permissions:
                    raise _refusal("FORBIDDEN", "Resource not accessible by integration")
                return self._item(item)

            return find

        return {
            "databaseId": repo.id,
            "nameWithOwner": repo.full_name,
            "issue": finder("an Issue", Item),
            "pullRequest": finder("a PullRequest", Pull),
            "issueOrPullRequest": finder("an issue or pull request", Item, Pull),
        }

    def _item(self, item: Item) -> Json:
        # Once there is an edit, GitHub lists the creation as one too. The newest comes first.
        edits = [*reversed(item.edits), Edit(item.author, item.created_at)] if item.edits else []
        renames = [event for event in self._world.shown_events(item) if event.action == "renamed"]
        return {
            **_text(item),
            "__typename": "Issue",
            "number": item.number,
            "title": item.title,
            "url": item.url,
            "state": item.state.upper(),
            "repository": lambda _: self._repo(item.repo),
            "comments": _connection(item.comments, _text),
            "userContentEdits": _connection(edits, lambda e: {"editedAt": stamp(e.at), "editor": _actor(e.editor)}),
            "timelineItems": _connection(renames, _rename),
            "closedByPullRequestsReferences": functools.partial(self._closing_pulls, item),
            **(self._pull(item) if isinstance(item, Pull) else {}),
        }

    def _pull(self, pull: Pull) -> Json:
        merge = pull.merge
        return {
            "__typename": "PullRequest",
            "state": "MERGED" if merge else pull.state.upper(),
            "isDraft": pull.draft,
            "headRefName": pull.branch,
            "headRefOid": pull.head.sha,
            "mergedAt": merge and stamp(merge.at),
            "mergedBy": merge and _actor(merge.author),
            "mergeCommit": merge and {"oid": merge.sha},
            "closingIssuesReferences": _connection(self._closes(pull), self._item),
            "reviews": _connection(pull.reviews, _review),
        }

    def _closes(self, pull: Pull) -> list[Item]:
        issues = (self._world.find(linked.ref) for linked in pull.closes)
        return [issue for issue in issues if issue and self._call.can_read(issue.repo)]

    def _closing_pulls(self, issue: Item, info: object, includeClosedPrs: bool, **window: Any) -> Json:
        pulls = [
            pull
            for repo in dict.fromkeys(self._world.repos.values())
            for pull in repo.items.values()
            if isinstance(pull, Pull) and issue in self._closes(pull) and self._call.can_read(repo)
        ]
        shown = [pull for pull in pulls if includeClosedPrs or pull.closed_at is None]
        return _connection(shown, self._item)(info, **window)


def _connection(rows: Sequence[T], node: Callable[[T], Json]) -> Field:
    def window(_: object, first: int | None = None, last: int | None = None, **more: Any) -> Json:
        if (size := last if first is None else first) is None:
            raise _refusal("MISSING_PAGINATION_BOUNDARIES", "You must provide a `first` or `last` value.")
        if not 0 <= size <= 100:
            raise _refusal("EXCESSIVE_PAGINATION", f"Requesting {size} records exceeds the limit of 100 records.")
        after, before = more.get("after"), more.get("before")
        places = range(len(rows))[int(after) + 1 if after else 0 : int(before) if before else None]
        places = places[max(len(places) - size, 0) :] if first is None else places[:size]
        info = {
            "hasNextPage": places.stop < len(rows),
            "hasPreviousPage": places.start > 0,
            "startCursor": str(places[0]) if places else None,
            "endCursor": str(places[-1]) if places else None,
        }
        return {"nodes": [node(rows[place]) for place in places], "pageInfo": info, "totalCount": len(rows)}

    return window


def _actor(user: User) -> Json | None:
    """Unlike REST, GraphQL gives a bot's login without "[bot]"."""
    if user.deleted:
        return None
    return {"__typename": user.type, "login": user.login.removesuffix("[bot]"), "databaseId": user.id}


def _text(text: Text) -> Json:
    edit = text.edits[-1] if text.edits else None
    return {
        "fullDatabaseId": str(text.id),
        "author": _actor(text.author),
        "body": text.body,
        "createdAt": stamp(text.created_at),
        "editor": edit and _actor(edit.editor),
        "lastEditedAt": edit and stamp(edit.at),
    }


def _rename(event: Event) -> Json:
    titles = {"previousTitle": event.details["rename"]["from"], "currentTitle": event.details["rename"]["to"]}
    return {"__typename": "RenamedTitleEvent", "actor": _actor(event.actor), "createdAt": stamp(event.at), **titles}


def _review(review: Review) -> Json:
    return {
        **_text(review),
        "state": review.state.upper(),
        "submittedAt": stamp(review.created_at),
        "commit": {"oid": review.commit},
        "comments": _connection(review.comments, _line_comment),
    }


def _line_comment(comment: LineComment) -> Json:
    return {**_text(comment), "path": comment.path, "line": comment.line, "originalLine": comment.line}
