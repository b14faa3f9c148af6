"""`backup`, `restore` and `move`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bot.cli.command import Command
from bot.cli.local.audit import existing_store
from bot.cli.text import blocks, bullets, section
from bot.client import Answer
from bot.flows import backup
from bot.settings import load_settings


class Backup(Command):
    """The `backup` command."""

    example = "coordinator-backup.zip"
    sentence = "Saved {file}, with {records:,} audit records. It holds the signing key: guard it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the file to write, and the option to replace it."""
        parser.add_argument("file", metavar="FILE", type=Path, help="The file to write")
        parser.add_argument("--force", action="store_true", help="Replace the file if it exists")

    def run(self, args: Namespace) -> Answer:
        """Save the store and its signing key in one file."""
        with existing_store() as store:
            return backup.backup(store, args.file, overwrite=args.force)


class Restore(Command):
    """The `restore` command."""

    example = "coordinator-backup.zip"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the backup's file, and the option to replace a store."""
        parser.add_argument("file", metavar="FILE", type=Path, help="A file that `backup` wrote")
        parser.add_argument("--force", action="store_true", help="Replace a store that is there, after saving it")

    def run(self, args: Namespace) -> Answer:
        """Restore the store from a backup."""
        return backup.restore(load_settings(), args.file, overwrite=args.force)

    def show(self, answer: Answer, args: Namespace) -> str:
        """Say what was restored, which handoffs are in doubt, and what became of the tokens."""
        return blocks(
            f"Restored the backup of {answer['backup_at']}. Labels and commands from before now start nothing.",
            answer["previous"] and f"The store that was here is saved as {answer['previous']}.",
            section("These may have been typed since the backup", bullets(answer["uncertain"])),
            "What that store had revoked stays revoked. Tokens made since the backup are gone."
            if answer["previous"]
            else "Tokens and the signing key are as they were then: revoke or rotate again any that you have since.",
        )


class Move(Command):
    """The `move` command."""

    example = "postgresql://coordinator@db.example.com/coordinator"
    sentence = "Moved the store to {database}. Set COORDINATOR_DATABASE_URL to it, and start the service."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the URL of the new database."""
        parser.add_argument("url", metavar="URL", help="An empty database")

    def run(self, args: Namespace) -> Answer:
        """Move the store, which must exist, to another database."""
        existing_store().close()
        return backup.move(load_settings(), args.url)
