"""GraphQL, executed by graphql-core. A field that fails is null, and the rest of the data comes beside its error."""

import functools
from importlib.resources import files
from typing import Any

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    build_schema,
    default_field_resolver,
    execute_sync,
    parse,
    validate,
)

from bot.sandbox.github.graph import Graph, forbidden, refusal
from bot.sandbox.github.messages import Json
from bot.sandbox.github.routing import Call, route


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
        resolve = functools.partial(_resolve, call.backend.failing_fields)
        result = execute_sync(schema(), _document(query), root, variable_values=variables, field_resolver=resolve)
    except GraphQLError as error:
        return {"errors": [_error(error)]}
    return {"data": result.data, **({"errors": [_error(each) for each in result.errors]} if result.errors else {})}


def _resolve(failing: dict[str, str], node: object, info: Any, /, **arguments: Any) -> object:
    if kind := failing.get(info.field_name):
        raise forbidden() if kind == "FORBIDDEN" else refusal(kind, "Something went wrong while executing your query.")
    return default_field_resolver(node, info, **arguments)


def _error(error: GraphQLError) -> Json:
    shown: Json = dict(error.formatted)
    return {**shown.pop("extensions", {}), **shown}  # GitHub puts `type` at the top
