"""What all nodes share: errors, pages, actors and edited text."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from graphql import GraphQLError

from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import Repo, Text, User
from bot.sandbox.github.routing import Call
from bot.sandbox.github.shapes import association, stamp

T = TypeVar("T")
Node = Json | GraphQLError
Field = Callable[..., Node]


def refusal(kind: str, message: str) -> GraphQLError:
    """Return an error with one of GitHub's types."""
    return GraphQLError(message, extensions={"type": kind})


def forbidden() -> GraphQLError:
    """Return the error for a permission that an App lacks."""
    return refusal("FORBIDDEN", "Resource not accessible by integration")


def find_refusal(call: Call, permission: str, repo: Repo) -> GraphQLError | None:
    """Return the refusal, if the token lacks the permission. Reading a public repository takes none."""
    return forbidden() if repo.private and permission not in call.token.permissions else None


def connection(rows: Sequence[T], node: Callable[[T], Node], **fields: object) -> Field:
    """Return a field that pages through `rows`. Its counts can be read without `first` or `last`, unlike its nodes."""

    def window(_: object, first: int | None = None, last: int | None = None, **more: Any) -> Json:
        if (size := last if first is None else first) is None:
            unbounded = refusal("MISSING_PAGINATION_BOUNDARIES", "You must provide a `first` or `last` value.")
            return {"nodes": unbounded, "pageInfo": unbounded, "totalCount": len(rows), **fields}
        if not 0 <= size <= 100:
            raise refusal("EXCESSIVE_PAGINATION", f"Requesting {size} records exceeds the limit of 100 records.")
        after, before = more.get("after"), more.get("before")
        places = range(len(rows))[int(after) + 1 if after else 0 : int(before) if before else None]
        places = places[max(len(places) - size, 0) :] if first is None else places[:size]
        info = {
            "hasNextPage": places.stop < len(rows),
            "hasPreviousPage": places.start > 0,
            "startCursor": str(places[0]) if places else None,
            "endCursor": str(places[-1]) if places else None,
        }
        nodes = [node(rows[place]) for place in places]
        return {"nodes": nodes, "pageInfo": info, "totalCount": len(rows), **fields}

    return window


def actor(user: User) -> Json | None:
    """Return the node of an account, or None if it is deleted.

    Unlike REST, GraphQL gives a bot's login without "[bot]".
    """
    if user.deleted:
        return None
    login = user.login.removesuffix("[bot]")
    return {"__typename": user.type, "id": f"U_{user.id}", "login": login, "databaseId": user.id}


def text_fields(text: Text, repo: Repo) -> Json:
    """Return the fields that everything with an author and a body has."""
    edit = text.edits[-1] if text.edits else None
    return {
        "fullDatabaseId": str(text.id),
        "author": actor(text.author),
        "authorAssociation": association(repo, text.author),
        "body": text.body,
        "reactionGroups": [],
        "createdAt": stamp(text.created_at),
        "editor": edit and actor(edit.editor),
        "lastEditedAt": edit and stamp(edit.at),
    }
