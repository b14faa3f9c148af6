"""GraphQL, executed by graphql-core. A field that fails is null, and the rest of the data comes beside its error."""

import functools
from importlib.resources import files
from typing import Any

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    OperationType,
    build_schema,
    default_field_resolver,
    execute_sync,
    get_operation_ast,
    parse,
    validate,
)

from bot.sandbox.github.graph import Mutations, Queries, forbidden, refusal
from bot.sandbox.github.messages import ApiError, Json
from bot.sandbox.github.routing import Call, route


@functools.cache
def schema() -> GraphQLSchema:
    """Return the part of GitHub's schema that the sandbox answers."""
    parts = [files("bot.sandbox.github").joinpath(name).read_text() for name in ("schema.graphql", "mutations.graphql")]
    return build_schema("\n".join(parts))


@functools.lru_cache(maxsize=64)
def _document(query: str) -> DocumentNode:
    document = parse(query)
    # GitHub lets the members of a union give one field different types, and gh relies on that.
    if errors := [error for error in validate(schema(), document) if "return conflicting types" not in error.message]:
        raise errors[0]
    return document


@route("POST", "/graphql", "token")
def graphql(call: Call) -> Json:
    """Execute a query or a mutation."""
    fields = call.request.fields()
    query, variables = fields.get("query"), fields.get("variables") or {}
    try:
        if not isinstance(query, str) or not isinstance(variables, dict):
            raise GraphQLError("A query attribute must be specified and must be a string.")
        document, name = _document(query), fields.get("operationName")
        if not (operation := get_operation_ast(document, name)):
            raise GraphQLError("An operation name is required")
        root = Mutations(call) if operation.operation is OperationType.MUTATION else Queries(call)
        resolve = functools.partial(_resolve, call.backend.failing_fields)
        result = execute_sync(
            schema(), document, root, variable_values=variables, operation_name=name, field_resolver=resolve
        )
    except GraphQLError as error:
        return {"errors": [_error(error)]}
    return {"data": result.data, **({"errors": [_error(each) for each in result.errors]} if result.errors else {})}


def _resolve(failing: dict[str, str], node: object, info: Any, /, **arguments: Any) -> object:
    if kind := failing.get(info.field_name):
        raise forbidden() if kind == "FORBIDDEN" else refusal(kind, "Something went wrong while executing your query.")
    try:
        return default_field_resolver(node, info, **arguments)
    except ApiError as error:
        kind = {403: "FORBIDDEN", 404: "NOT_FOUND"}.get(error.response.status, "UNPROCESSABLE")
        raise refusal(kind, error.reason) from None


def _error(error: GraphQLError) -> Json:
    shown: Json = dict(error.formatted)
    return {**shown.pop("extensions", {}), **shown}  # GitHub puts `type` at the top
