"""The SDK's own client against `coordinator mcp`."""

import json
from contextlib import asynccontextmanager

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.support.world import BRIEF, COORDINATOR


@asynccontextmanager
async def session_of(world, who):
    server = StdioServerParameters(
        command=COORDINATOR[0], args=[*COORDINATOR[1:], "mcp"], env=world.env(who), cwd=world.folder
    )
    with world.log_path.open("a") as log:
        async with stdio_client(server, log) as streams, ClientSession(*streams) as session:
            await session.initialize()
            yield session


def test_two_agents_go_from_offer_to_verify(world):
    for name in ("planner", "builder"):
        world.agent(name, via="inbox", in_rule=False)
    world.start()
    ref = world.labelled()

    async def story():
        async with session_of(world, "planner") as planner, session_of(world, "builder") as builder:

            async def call(session, tool, **fields):
                result = await session.call_tool(tool, fields)
                assert result.is_error == bool(result.structured_content["error"])
                return result.structured_content

            tools = {tool.name: tool.annotations for tool in (await builder.list_tools()).tools}
            assert not {"send", "confirm", "comment"} & tools.keys()
            assert tools["status"].read_only_hint and tools["heartbeat"].idempotent_hint
            assert not tools["accept"].read_only_hint

            it = {"id": world.ok("offer", by="planner", task_ref=ref, agent="builder", **BRIEF)["handoff_id"]}
            assert (await call(builder, "inbox"))["handoffs"] == []
            world.ok("confirm", target="inbox/builder", **it)
            world.wait_for(ref, "queued", "awaiting_fetch")
            [entry] = (await call(builder, "inbox"))["handoffs"]
            assert BRIEF["scope"] in entry["text"]
            accepted = await call(builder, "accept", **it)
            assert accepted.items() >= (it | {"item": ref, "state": "accepted"}).items()
            assert set(accepted["next"]) == {"heartbeat", "ask", "complete", "fail"}
            status = await call(builder, "status", id=ref)
            assert status["id"] == it["id"] and status["acceptance"] and len(json.dumps(status)) < 1000
            await call(builder, "complete", source_refs=["https://example.com/log"], **it)
            assert (await call(builder, "verify", accept_all_criteria=True, **it))["error"]["kind"] == "forbidden"
            assert (await call(planner, "inbox"))["handoffs"][0]["action"] == "verify"
            assert (await call(planner, "verify", criteria=[1], **it))["state"] == "verified"

            other = BRIEF | {"scope": "Something else."}
            it = {"id": world.ok("offer", by="planner", task_ref=ref, agent="builder", **other)["handoff_id"]}
            world.ok("confirm", target="inbox/builder", **it)
            world.wait_for(it["id"], "queued", "awaiting_fetch")
            await call(builder, "inbox")
            assert (await call(builder, "fail", summary="Not mine.", **it))["state"] == "rejected"

        async with session_of(world, "owner") as owner:
            assert {"offer", "send"} <= {tool.name for tool in (await owner.list_tools()).tools}
            assert (await call(owner, "status", ref=it["id"]))["history"]

    anyio.run(story)
