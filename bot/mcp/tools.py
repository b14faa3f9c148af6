"""The operations, described as MCP tools."""

from dataclasses import fields
from typing import Any

from mcp.types import Tool, ToolAnnotations
from pydantic import TypeAdapter

from bot.domain.operations import OPERATIONS
from bot.domain.operations.base import Operation, route
from bot.domain.roles import Role

# These end a handoff, take a label away, or type into a pane. The other changes only add to the record.
_DESTRUCTIVE = frozenset({"reject", "fail", "cancel", "label", "confirm", "send", "resend", "reply", "revise", "retry"})


def tools_for(role: Role) -> list[Tool]:
    return [_tool(operation) for operation in OPERATIONS.values() if role in operation.roles]


def _tool(operation: type[Operation]) -> Tool:
    hints = ToolAnnotations(
        read_only_hint=operation.read_only,
        idempotent_hint=operation.idempotent,
        destructive_hint=operation.command in _DESTRUCTIVE,
    )
    return Tool(
        name=route(operation), description=operation.__doc__, input_schema=_schema(operation), annotations=hints
    )


def _schema(operation: type[Operation]) -> dict[str, Any]:
    schema = TypeAdapter(operation).json_schema()
    for field in fields(operation):
        described = schema["properties"][field.name]
        del described["title"]
        described["description"] = field.metadata["help"]
    return {key: value for key, value in schema.items() if key not in ("title", "description")}
