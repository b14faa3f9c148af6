import json
import re
from dataclasses import fields
from typing import get_args

import anyio
import pytest

from bot import resources
from bot.domain.operations import OPERATIONS
from bot.domain.roles import IssuedRole
from bot.mcp import worker
from bot.mcp.server import INSTRUCTIONS
from bot.mcp.tools import tools_for


@pytest.mark.parametrize("role", get_args(IssuedRole))
def test_a_role_is_told_only_of_tools_that_it_has(role):
    tools = worker.tools() if role == "agent" else tools_for(role)
    told = " ".join([INSTRUCTIONS, *(f"{tool.description} {tool.input_schema}" for tool in tools)])
    named = set(re.findall(r"`(\w+)`", told)) & OPERATIONS.keys()
    assert named and named <= {tool.name for tool in tools}


def test_a_workers_tool_list_is_short():
    listed = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in worker.tools()]
    assert len(listed) <= 8
    assert len(json.dumps(listed)) <= 5000


@pytest.mark.parametrize("tool", worker.tools(), ids=lambda tool: tool.name)
def test_a_workers_tool_is_an_operation_of_its_role_that_calls_the_work_id(tool):
    operation, taken = OPERATIONS[tool.name], set(tool.input_schema["properties"])
    assert "agent" in operation.roles
    assert taken - {"id"} <= {field.name for field in fields(operation)}
    assert not taken or "id" in tool.input_schema["required"]
    assert f"`{tool.name}`" in resources.read("skills/worker.md")


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("status", {"ref": "acme/app#7"}, "`status` takes id (required), text."),
        ("ask", {"id": "a"}, "`ask` takes id (required), text (required)."),
        ("inbox", {"id": "a"}, "`inbox` takes no arguments."),
        ("offer", {}, "There is no tool 'offer'."),
    ],
)
def test_a_wrong_call_is_told_what_the_tool_takes_and_reaches_no_service(name, arguments, words):
    assert anyio.run(worker.use, name, arguments, None)["error"]["message"] == words
