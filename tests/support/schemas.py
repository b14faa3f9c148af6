"""GitHub's official schemas, for holding replies and queries against."""

import json
import re
from functools import cache

from graphql import build_schema
from jsonschema import Draft4Validator

from tests.support import extras


def _with_nulls(node):
    """OpenAPI 3.0 says `nullable` where JSON Schema has a null type."""
    if isinstance(node, list):
        return [_with_nulls(each) for each in node]
    if not isinstance(node, dict):
        return node
    schema = {key: _with_nulls(value) for key, value in node.items()}
    return {"anyOf": [{"type": "null"}, schema]} if schema.get("nullable") is True else schema


@cache
def openapi():
    document = json.loads(extras.third_party("github-openapi-subset.json").read_text())
    # As published, an installation's account must be a user and an enterprise at once. Real ones are either.
    account = document["components"]["schemas"]["installation"]["properties"]["account"]
    account["anyOf"] = account.pop("allOf")
    return _with_nulls(document)


@cache
def graphql_schema():
    return build_schema(extras.third_party("github-schema.graphql").read_text(), assume_valid=True)


def operation(method, path):
    """The operation that serves a concrete path, or None. `/issues/events` wins over `/issues/{issue_number}`."""
    for template in sorted(openapi()["paths"], key=lambda template: template.count("{")):
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            return openapi()["paths"][template].get(method.lower())
    return None


def errors(schema, value):
    """How `value` departs from a schema, or from the component of that name."""
    schema = {"$ref": f"#/components/schemas/{schema}"} if isinstance(schema, str) else schema
    validator = Draft4Validator({**schema, "components": openapi()["components"]})
    return [f"{error.json_path}: {error.message[-300:]}" for error in validator.iter_errors(value)]


def reply_errors(response):
    """How an httpx response departs from what GitHub documents for its request and status."""
    request = response.request
    path = request.url.raw_path.decode().partition("?")[0]
    documented = operation(request.method, path)["responses"][str(response.status_code)]
    if "$ref" in documented:
        documented = openapi()["components"]["responses"][documented["$ref"].rpartition("/")[2]]
    if "content" not in documented:
        return ["a body where none is documented"] if response.content else []
    return errors(documented["content"]["application/json"]["schema"], response.json())
