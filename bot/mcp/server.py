"""The MCP server. Each tool call is one request to the service, which alone decides what a token may do."""

import json
from functools import partial
from importlib.metadata import version
from typing import Any, cast

import anyio
from anyio import to_thread
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent

from bot.client import Answer, Client, refused
from bot.connected import Connected
from bot.domain.errors import Refusal
from bot.domain.operations import OPERATIONS
from bot.domain.roles import Role
from bot.mcp import worker
from bot.mcp.tools import no_such_tool, tools_for

WHOAMI_SECONDS = 5

# These are given before the token's role is known, so they name only tools that every role has.
INSTRUCTIONS = (
    "Coordinator hands approved work to agents, and work is done only when someone else has verified its evidence. "
    "The tools that you see are those of your role. `status` says where a handoff stands and what you may do on it. "
    "Every answer has an error field: null, or the reason for a refusal with its next step."
)


def serve(client: Client | Connected) -> None:
    """Serve MCP on standard input and output, until the input ends."""

    async def run() -> None:
        server = server_for(client)
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)


def server_for(client: Client | Connected) -> Server[Any]:
    """Make the MCP server that lists the tools of the client's role, and passes each call to the service."""

    def ask(name: str, arguments: dict[str, Any], seconds: float | None, meta: object) -> Answer:
        sender = client.for_tool_call(meta) if isinstance(client, Connected) else client
        return sender.call(OPERATIONS[name], arguments, seconds=seconds)

    async def call(name: str, arguments: dict[str, Any], seconds: float | None = None, meta: object = None) -> Answer:
        if name not in OPERATIONS:
            return refused(no_such_tool(name))
        request = partial(ask, name, arguments, seconds, meta)
        try:
            return await to_thread.run_sync(request, abandon_on_cancel=True)
        except Refusal as refusal:
            return refused(refusal)

    listed: Role | None = None  # calls follow the tools that were listed, whatever is learnt later

    async def role() -> Role:
        # Agent programs list the tools once, and may start before the service. Each call then says what is wrong.
        caller = await call("whoami", {}, WHOAMI_SECONDS)
        return "agent" if caller["error"] else cast(Role, caller["role"])

    async def list_tools(_context: object, _params: object) -> ListToolsResult:
        nonlocal listed
        listed = await role()
        return ListToolsResult(tools=worker.tools() if listed == "agent" else tools_for(listed))

    async def call_tool(_context: object, params: CallToolRequestParams) -> CallToolResult:
        request = partial(call, meta=params.meta)
        arguments = params.arguments or {}
        is_worker = (listed or await role()) == "agent"
        answer = await (worker.use(params.name, arguments, request) if is_worker else request(params.name, arguments))
        content = TextContent(text=json.dumps(answer, ensure_ascii=False))
        return CallToolResult(content=[content], structured_content=answer, is_error=bool(answer["error"]))

    return Server(
        "coordinator",
        version=version("handoff-coordinator"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
