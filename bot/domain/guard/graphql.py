"""Reading a GraphQL request: a query, or one mutation from a table.

A query is not bounded by its text, as it goes out under a token that can only read one repository. A mutation goes
out under the owner's, so what it may ask back is bounded too: it could otherwise walk to any private repository.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from graphql import (
    DocumentNode,
    FieldNode,
    GraphQLError,
    OperationDefinitionNode,
    OperationType,
    SelectionNode,
    parse,
    value_from_ast_untyped,
)

from bot.domain.guard.requests import ApiWrite, Fields, NotAllowedError, check_fields, name_head, read_object, show
from bot.domain.operations.guarding import Act, Action

PATH = "/graphql"
MOST_TOKENS = 10_000


class _Mutation(NamedTuple):
    action: Action
    target: str  # the field of its input that holds the target's id
    required: Mapping[str, type] = {}
    optional: Mapping[str, type] = {}


_MUTATIONS = {
    "createPullRequest": _Mutation(
        "open_pull",
        "repositoryId",
        {"headRefName": str, "baseRefName": str, "title": str},
        {"body": str, "draft": bool, "maintainerCanModify": bool},
    ),
    "updatePullRequest": _Mutation("edit_pull", "pullRequestId", {}, {"title": str, "body": str, "baseRefName": str}),
    "markPullRequestReadyForReview": _Mutation("mark_pull", "pullRequestId"),
    "convertPullRequestToDraft": _Mutation("mark_pull", "pullRequestId"),
    "addComment": _Mutation("comment", "subjectId", {"body": str}),
    "addLabelsToLabelable": _Mutation("add_labels", "labelableId", {"labelIds": list}),
    "removeLabelsFromLabelable": _Mutation("remove_labels", "labelableId", {"labelIds": list}),
    "closeIssue": _Mutation("close", "issueId", {}, {"stateReason": str}),
    "closePullRequest": _Mutation("close", "pullRequestId"),
    "mergePullRequest": _Mutation(
        "merge",
        "pullRequestId",
        {},
        {"mergeMethod": str, "commitHeadline": str, "commitBody": str, "expectedHeadOid": str},
    ),
}

# What a mutation may ask back. None of these objects leads away from what was written.
_OBJECTS = frozenset({"pullRequest", "issue", "commentEdge", "node", "labelable", "subject"})
_SCALARS = frozenset({"__typename", "clientMutationId", "id", "url", "number", "title", "body", "state", "isDraft"})
_DEEPEST = 3

OPENED_ALIAS = "openedByGuard"  # under which the guard asks for the number of a new pull request


def parse_graphql(body: bytes) -> ApiWrite | None:
    """Return the write that a request makes, or None if it only reads. Raises NotAllowedError for any other."""
    request = read_object(body)
    document = _parse_document(request.get("query"))
    operations = [each for each in document.definitions if isinstance(each, OperationDefinitionNode)]
    if operations and all(each.operation is OperationType.QUERY for each in operations):
        return None
    if len(operations) != 1 or len(operations[0].selection_set.selections) != 1:
        raise NotAllowedError("a request that writes must hold exactly one mutation")
    if operations[0].operation is not OperationType.MUTATION:
        raise NotAllowedError("it is neither a query nor a mutation")
    if len(document.definitions) != 1 or operations[0].directives:
        raise NotAllowedError(_NOT_PLAIN)
    field = _require_plain_field(operations[0].selection_set.selections[0])
    if field.name.value not in _MUTATIONS:
        raise NotAllowedError(f"no brief allows {show(field.name.value)}")
    return _build_write(field, _read_input(field, request.get("variables") or {}))


_NOT_PLAIN = "a mutation may not use aliases, fragments or directives"


def _parse_document(text: object) -> DocumentNode:
    if not isinstance(text, str):
        raise NotAllowedError("it has no GraphQL `query`")
    try:
        return parse(text, no_location=True, max_tokens=MOST_TOKENS)
    except (GraphQLError, RecursionError, IndexError):
        raise NotAllowedError("its GraphQL is malformed, too long or too deep") from None


def _require_plain_field(selection: SelectionNode) -> FieldNode:
    if not isinstance(selection, FieldNode) or selection.alias or selection.directives:
        raise NotAllowedError(_NOT_PLAIN)
    return selection


def _read_input(field: FieldNode, variables: object) -> Fields:
    arguments = field.arguments or ()
    if [argument.name.value for argument in arguments] != ["input"] or not isinstance(variables, dict):
        raise NotAllowedError("a mutation takes one `input`")
    try:
        given = value_from_ast_untyped(arguments[0].value, variables)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise NotAllowedError("its `input` is not an object")
    return given


def _build_write(field: FieldNode, given: Fields) -> ApiWrite:
    name = field.name.value
    known = _MUTATIONS[name]
    fields = check_fields(given, {known.target: str, **known.required}, {"clientMutationId": str, **known.optional})
    act = Act(
        known.action,
        node=fields[known.target],
        ref=name_head(fields["headRefName"]) if "headRefName" in fields else "",
        base=fields.get("baseRefName", ""),
        commit=fields.get("expectedHeadOid", ""),
        label_nodes=tuple(fields.get("labelIds", ())),
    )
    answer = _print_answer(field, _DEEPEST)
    if known.action == "open_pull":
        answer += f" {OPENED_ALIAS}: pullRequest {{ number }}"
    input_type = f"{name[0].upper()}{name[1:]}Input"
    return ApiWrite(
        act, "POST", PATH, fields, f"mutation($input: {input_type}!) {{ {name}(input: $input) {{ {answer} }} }}"
    )


def _print_answer(field: FieldNode, depth: int) -> str:
    """Return the fields that are asked of `field`, in GraphQL."""
    if not field.selection_set or not depth:
        raise NotAllowedError("a mutation may ask back only the id, number and address of what it wrote")
    printed = []
    for inner in map(_require_plain_field, field.selection_set.selections):
        name = inner.name.value
        if name in _OBJECTS and not inner.arguments:
            printed.append(f"{name} {{ {_print_answer(inner, depth - 1)} }}")
        elif name in _SCALARS and not inner.arguments and not inner.selection_set:
            printed.append(name)
        else:
            raise NotAllowedError(f"a mutation may not ask back {show(name)}, which takes a query of its own")
    return " ".join(printed)


def drop_project_errors(answer: bytes) -> bytes:
    """Return a query's answer without the errors about classic projects, which the App may not read.

    Many versions of `gh` ask for them in every `pr view` and `pr edit`, and fail on an error though the rest is there.
    """
    if b'"projectCards"' not in answer or b'"errors"' not in answer:
        return answer
    try:
        told = json.loads(answer)
        errors = [error for error in told.pop("errors") if error.get("path", [])[-2:] != ["projectCards", "nodes"]]
    except (ValueError, LookupError, TypeError, AttributeError):
        return answer
    return json.dumps(told | ({"errors": errors} if errors else {})).encode()
