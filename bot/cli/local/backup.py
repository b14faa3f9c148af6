"""`backup`, `restore` and `move`."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile

from bot.cli.command import BadUsage, Command
from bot.cli.local.audit import existing_store
from bot.cli.text import blocks, bullets, section
from bot.client import Answer
from bot.domain.errors import Kind, Refusal
from bot.flows import backup
from bot.settings import load_settings

_STREAM = "-"


class Backup(Command):
    """The `backup` command."""

    example = "coordinator-backup.zip"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the file to write, and the option to replace it."""
        parser.add_argument("file", metavar="FILE", help="The file to write; - is standard output")
        parser.add_argument("--force", action="store_true", help="Replace the file if it exists")

    def run(self, args: Namespace) -> Answer:
        """Save the store and its signing key in one file."""
        if args.file == _STREAM:
            return _back_up_to_output(as_json=args.json)
        with existing_store() as store:
            try:
                return backup.backup(store, Path(args.file), overwrite=args.force)
            except OSError as error:
                next_step = "Name another place. From a container, use `coordinator backup - > FILE` on its host."
                raise Refusal(
                    Kind.COMMAND_FAILED, f"{args.file} cannot be written: {error.strerror}.", next_step
                ) from None

    def show(self, answer: Answer, args: Namespace) -> str:
        """Say what was saved, unless standard output holds the backup itself."""
        return _describe(answer["file"], answer["records"]) if answer["file"] else ""


def _describe(file: str, records: int) -> str:
    return f"Saved {file}, with {records:,} audit records. It holds the signing key: guard it."


def _back_up_to_output(*, as_json: bool) -> Answer:
    """Write nothing until the backup is whole, so that a slow reader holds up no transaction."""
    if as_json or sys.stdout.isatty():
        raise BadUsage("`backup -` writes a ZIP file: send it to a file or a pipe, and leave out --json.", "backup")
    with existing_store() as store, TemporaryFile() as whole:
        records = backup.write_backup(store, whole)
        whole.seek(0)
        try:
            with open(sys.stdout.fileno(), "wb", closefd=False) as output:
                shutil.copyfileobj(whole, output)
        except OSError as error:  # a reader that has gone is a failure too, unlike for other commands
            message = f"The backup was cut short on standard output: {error.strerror}."
            raise Refusal(Kind.COMMAND_FAILED, message, "Delete what arrived, and try again.") from None
    print(_describe("the backup", records), file=sys.stderr)
    return {"file": None, "records": records}


class Restore(Command):
    """The `restore` command."""

    example = "coordinator-backup.zip"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the backup's file, and the option to replace a store."""
        parser.add_argument("file", metavar="FILE", help="A file that `backup` wrote; - is standard input")
        parser.add_argument("--force", action="store_true", help="Replace a store that is there, after saving it")

    def run(self, args: Namespace) -> Answer:
        """Restore the store from a backup."""
        if args.file != _STREAM:
            return backup.restore(load_settings(), Path(args.file), overwrite=args.force)
        if sys.stdin.isatty():
            raise BadUsage("`restore -` reads a ZIP file: give it one with `< FILE`.", "restore")
        with NamedTemporaryFile() as whole:  # a ZIP file is read from its end
            shutil.copyfileobj(sys.stdin.buffer, whole)
            whole.flush()
            return backup.restore(load_settings(), Path(whole.name), overwrite=args.force)

    def show(self, answer: Answer, args: Namespace) -> str:
        """Say what was restored, which handoffs are in doubt, and what became of the tokens."""
        return blocks(
            f"Restored the backup of {answer['backup_at']}. Labels and commands from before now start nothing.",
            answer["previous"] and f"The store that was here is saved as {answer['previous']}.",
            section("These may have been typed since the backup", bullets(answer["uncertain"])),
            "What that store had revoked stays revoked. Tokens and passkeys made since the backup are gone."
            if answer["previous"]
            else "Tokens, passkeys and the signing key are as they were then: end again any that you have ended since.",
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
