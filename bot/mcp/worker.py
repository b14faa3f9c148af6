"""A worker's tools. Their list and their answers are paid for in its context, so both are short.

Each is the operation of that name with fewer fields, and `id` names the work in every request and answer.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mcp.types import Tool

from bot.client import Answer, refused
from bot.domain.errors import Kind, invalid
from bot.domain.operations import OPERATIONS
from bot.mcp.tools import hints_of, no_such_tool

Call = Callable[[str, dict[str, Any]], Awaitable[Answer]]


@dataclass(frozen=True)
class _Tool:
    description: str
    fields: dict[str, dict[str, Any]]
    required: tuple[str, ...] = ("id",)
    shows: tuple[str, ...] = ()  # what its answer holds beside the state and the next steps


def _describe_field(kind: str, description: str, each: str = "") -> dict[str, Any]:
    return {"type": kind, "description": description} | ({"items": {"type": each}} if each else {})


_ID = {"id": _describe_field("string", "The handoff's id")}
_SUMMARY = {"summary": _describe_field("string", "At most 4,000 characters. Posted on GitHub, which may be public")}
_TOOLS = {
    "inbox": _Tool("List the handoffs that wait for you to accept, continue or verify, with their briefs.", {}, ()),
    "status": _Tool(
        "Show where a handoff stands: its criteria, evidence and pull requests, and what is still missing.",
        {
            "id": _describe_field("string", "The handoff's id, or its item as OWNER/REPO#N"),
            "text": _describe_field("boolean", "Also give the whole brief"),
        },
        shows=("title", "url", "allowed_actions", "acceptance", "questions", "evidence", "pulls", "missing", "text"),
    ),
    "accept": _Tool("Take on a handoff before you start. To decline it, use `fail`.", _ID),
    "heartbeat": _Tool(
        "Renew your lease during long work.",
        _ID | {"summary": _describe_field("string", "Progress, for whoever goes on")},
    ),
    "ask": _Tool(
        "Put a question to the owner, then end your turn: the answer comes as a follow-up.",
        _ID | {"text": _describe_field("string", "The question. Posted on GitHub, which may be public")},
        ("id", "text"),
    ),
    "complete": _Tool(
        "Report the work as done, with source_refs or artifacts as evidence. Someone else verifies it.",
        _ID
        | _SUMMARY
        | {
            "source_refs": _describe_field("array", "Pull requests, commits or links", "string"),
            "artifacts": _describe_field("array", "Files or folders that you made", "string"),
        },
        shows=("missing",),
    ),
    "fail": _Tool("Give up a handoff, or decline one that you have not accepted. Say why.", _ID | _SUMMARY),
    "verify": _Tool(
        "Confirm that another agent's completed work meets its criteria, once you have tested each.",
        _ID
        | _SUMMARY
        | {
            "criteria": _describe_field("array", "The numbers of those that are met", "integer"),
            "accept_all_criteria": _describe_field("boolean", "Every one is met"),
        },
    ),
}
_IN_INBOX = ("action", "acceptance", "evidence", "text", "follow_ups")


def tools() -> list[Tool]:
    """List a worker's tools."""
    return [
        Tool(
            name=name,
            description=tool.description,
            input_schema={"type": "object", "properties": tool.fields, "required": list(tool.required)},
            annotations=hints_of(OPERATIONS[name]),
        )
        for name, tool in _TOOLS.items()
    ]


async def use(name: str, arguments: dict[str, Any], call: Call) -> Answer:
    """Call the operation behind a worker's tool, and shorten its answer.

    `fail` declines a handoff that has not been accepted.
    """
    if not (tool := _TOOLS.get(name)):
        return refused(no_such_tool(name))
    given = {field: value for field, value in arguments.items() if value is not None}
    if not set(tool.required) <= given.keys() <= tool.fields.keys():
        takes = (f"{field} (required)" if field in tool.required else field for field in tool.fields)
        return refused(invalid(f"`{name}` takes {', '.join(takes) or 'no arguments'}."))
    if name == "status":
        given["ref"] = given.pop("id")
    answer = await call(name, given)
    if name == "fail" and answer["error"] and answer["error"]["kind"] == Kind.INVALID_STATE:
        declined = await call("reject", given)
        answer = answer if declined["error"] else declined
    if answer["error"]:
        return answer
    if name == "inbox":
        return {"error": None, "handoffs": [_shorten_answer(entry, _IN_INBOX) for entry in answer["handoffs"]]}
    return {"error": None, **_shorten_answer(answer, tool.shows)}


def _shorten_answer(handoff: Answer, shows: tuple[str, ...]) -> Answer:
    steps = ("fail" if step == "reject" else step for step in handoff.get("allowed_next", ()))
    short = {
        "id": handoff["handoff_id"],
        "item": handoff["task_ref"],
        "state": handoff["state"],
        "reason": handoff.get("reason"),
        "next": [step for step in dict.fromkeys(steps) if step in _TOOLS],
        **{name: handoff.get(name) for name in shows},
    }
    return {name: value for name, value in short.items() if value}
