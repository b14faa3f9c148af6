"""`coordinator serve`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from bot.cli.command import Command
from bot.client import Answer
from bot.environment import leave_own_virtual_environment
from bot.settings import load_settings


class Serve(Command):
    """The `serve` command."""

    example = "--dry-run"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the option for a dry run."""
        parser.add_argument("--dry-run", action="store_true", help="Judge and record, but type and post nothing")

    def run(self, args: Namespace) -> Answer:
        """Run the service until it is stopped."""
        leave_own_virtual_environment()
        settings = load_settings()
        from bot.web.server import serve

        with suppress(KeyboardInterrupt):  # the usual way to stop it
            serve(settings, dry_run=args.dry_run)
        return {}
