"""The operations, described as MCP tools for the roles that oversee work."""

from dataclasses import fields
from typing import Any

from mcp.types import Tool, ToolAnnotations
from pydantic import TypeAdapter

from bot.domain.errors import Kind, Refusal
from bot.domain.operations import OPERATIONS
from bot.domain.operations.base import Operation, route
from bot.domain.roles import Role

# These end a handoff, take a label away, or type into a pane. The other changes only add to the record.
_DESTRUCTIVE = frozenset({"reject", "fail", "cancel", "label", "confirm", "send", "resend", "reply", "revise", "retry"})


def tools_for(role: Role) -> list[Tool]:
    """Describe, as tools, the operations that a role may use."""
    return [_make_tool(operation) for operation in OPERATIONS.values() if role in operation.roles]


def hints_of(operation: type[Operation]) -> ToolAnnotations:
    """Give the hints that say whether an operation only reads, can be repeated, or is destructive."""
    return ToolAnnotations(
        read_only_hint=operation.read_only,
        idempotent_hint=operation.idempotent,
        destructive_hint=operation.command in _DESTRUCTIVE,
    )


def no_such_tool(name: str) -> Refusal:
    """Make the refusal for a call of an unknown tool."""
    next_step = "Use one of the listed tools, or the `coordinator` command."
    return Refusal(Kind.NOT_FOUND, f"There is no tool {name[:80]!r}.", next_step)


def _make_tool(operation: type[Operation]) -> Tool:
    schema = _make_input_schema(operation)
    hints = hints_of(operation)
    return Tool(name=route(operation), description=operation.__doc__, input_schema=schema, annotations=hints)


def _make_input_schema(operation: type[Operation]) -> dict[str, Any]:
    schema = TypeAdapter(operation).json_schema()
    for field in fields(operation):
        described = schema["properties"][field.name]
        del described["title"]
        described["description"] = field.metadata["help"]
    return {key: value for key, value in schema.items() if key not in ("title", "description")}
