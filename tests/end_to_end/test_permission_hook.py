"""The hook through which a pool's agent asks for permission, as a process."""

import json
import socket
import subprocess

from tests.support.world import COORDINATOR


def test_a_request_made_while_the_service_restarts_reaches_the_owner(world, builder):
    world.start()
    ref, _ = world.sent()
    env = world.env("builder")
    world.stop()
    builder.show_dialog()
    with socket.create_server(("127.0.0.1", world.settings.port)) as dying:
        hook = subprocess.Popen(
            [*COORDINATOR, "permission", "--hook"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        with hook.stdin:
            json.dump({"tool_name": "Bash", "tool_input": {"command": "make deploy"}}, hook.stdin)
        dying.accept()[0].close()
    try:
        world.start()
        [request] = world.wait_for(ref, reason="permission_request")["permission_requests"]
        world.ok("allow", id=request["id"])
        assert json.load(hook.stdout)["hookSpecificOutput"]["decision"] == {"behavior": "allow"}
    finally:
        with hook:
            hook.kill()
