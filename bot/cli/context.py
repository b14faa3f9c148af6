"""`coordinator context`, which also serves as an agent's start-up hook."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bot.cli.remote import Remote
from bot.client import Answer, answer_or_refuse
from bot.connected import OPTION_HELP, hook_client, hook_input
from bot.domain.errors import Refusal
from bot.environment import client_settings

HOOK_SECONDS = 3


class Context(Remote):
    """The `context` command, which prints what an agent needs to pick up its work."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the operation's arguments, and those for use as a hook."""
        super().add_arguments(parser)
        parser.add_argument("--hook", action="store_true", help="For an agent's start-up: exit with 0 whatever happens")
        parser.add_argument("--connected", type=Path, metavar="FILE", help=f"With --hook. {OPTION_HELP}")

    def run(self, args: Namespace) -> Answer:
        """Ask the service for the context. As a hook it waits only briefly, and a refusal gives an empty text."""
        if not args.hook:
            return super().run(args)
        try:
            client = hook_client(client_settings(for_agent=True), args.connected, args.as_agent, hook_input())
            return answer_or_refuse(client.call(self.operation, self.given(args), seconds=HOOK_SECONDS))
        except Refusal as refusal:
            # The agent reads standard output as context. Standard error goes to its log.
            print(f"Coordinator has no context to give ({refusal.kind}).", file=sys.stderr)
            return {"text": ""}
