import re
from typing import get_args

import pytest

from bot.domain.operations import OPERATIONS
from bot.domain.roles import Role
from bot.mcp.server import INSTRUCTIONS
from bot.mcp.tools import tools_for


@pytest.mark.parametrize("role", get_args(Role))
def test_a_role_is_told_only_of_tools_that_it_has(role):
    tools = tools_for(role)
    told = " ".join([INSTRUCTIONS, *(f"{tool.description} {tool.input_schema}" for tool in tools)])
    named = set(re.findall(r"`(\w+)`", told)) & OPERATIONS.keys()
    assert named and named <= {tool.name for tool in tools}
