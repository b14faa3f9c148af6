"""`coordinator mcp`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from bot.cli.command import BadUsage, Command
from bot.client import Answer, Client
from bot.connected import OPTION_HELP, Connected
from bot.environment import client_settings


class Mcp(Command):
    """The `mcp` command."""

    example = "--agent builder"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the option that names the file of connected agents."""
        parser.add_argument("--connected", type=Path, metavar="FILE", help=OPTION_HELP)

    def run(self, args: Namespace) -> Answer:
        """Serve MCP on standard input and output, until the input ends."""
        if args.json:
            raise BadUsage("`mcp` takes no --json: its output is the protocol.", "mcp")
        settings = client_settings(for_agent=True)
        client = Connected.listed_in(args.connected, settings) if args.connected else Client(settings, args.as_agent)
        from bot.mcp.server import serve

        with suppress(KeyboardInterrupt):
            serve(client)
        return {}
