"""`coordinator mcp`."""

from argparse import Namespace
from contextlib import suppress

from bot.cli.command import BadUsage, Command
from bot.client import Answer, Client
from bot.environment import client_settings


class Mcp(Command):
    example = "--agent builder"

    def run(self, args: Namespace) -> Answer:
        if args.json:
            raise BadUsage("`mcp` takes no --json: its output is the protocol.", "mcp")
        client = Client(client_settings(), args.as_agent)
        from bot.mcp.server import serve

        with suppress(KeyboardInterrupt):
            serve(client)
        return {}
