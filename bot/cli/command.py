"""What a command is. To add one, subclass `Command` and give it a line in `bot.cli.commands`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from bot.client import Answer
from bot.domain.errors import Kind, Refusal


class Command:
    """One command of the command line: its arguments, its work, and how its answer is shown."""

    example = ""  # what follows the command's name
    sentence = ""  # the answer for a person, with its fields in braces, where `show` needs nothing more

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the command's own arguments.

        `--json` and `--agent` are added for every command, as `args.json` and `args.as_agent`.
        """

    def run(self, args: Namespace) -> Mapping[str, Any]:
        """Do the work, and give the fields of the JSON answer.

        A "no" is a raised `Refusal`, or an `error` among the fields.
        """
        raise NotImplementedError

    def show(self, answer: Answer, args: Namespace) -> str:
        """Give the answer as text for a person. Control characters are taken out afterwards."""
        return self.sentence.format_map(answer)

    def show_refused(self, answer: Answer) -> str:
        """Give, as text for a person, what a refusal holds besides its error."""
        return ""


class BadUsage(Refusal):
    """A refusal of the words on the command line, which points to the command's help."""

    def __init__(self, message: str, command: str = "") -> None:
        words = " ".join(["coordinator", *command.split(), "--help"])
        super().__init__(Kind.BAD_USAGE, message, f"See `{words}`.")
