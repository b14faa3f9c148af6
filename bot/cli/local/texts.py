"""`coordinator print`: a file that ships with the package."""

from argparse import ArgumentParser, Namespace

from bot import resources
from bot.cli.command import Command
from bot.cli.text import table
from bot.client import Answer

TEXTS: dict[str, tuple[resources.Name, str]] = {
    "worker-skill": ("skills/worker.md", "The skill file for an agent that takes handoffs"),
    "coordinator-skill": ("skills/coordinator.md", "The skill file for an agent that hands work to others"),
    "handover-writer": ("handover-writer.md", "The prompt for an agent that writes a handover note"),
    "handover-receiver": ("handover-receiver.md", "The prompt for an agent that receives one"),
    "packet-schema": ("packet.schema.json", "The JSON Schema of a packet"),
}


class Print(Command):
    """The `print` command."""

    example = "worker-skill"
    sentence = "{text}"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the name of the text, and list the choices in the help."""
        listed = table(None, [(name, what) for name, (_, what) in TEXTS.items()], indent=2)
        parser.description = f"{parser.description}\n\n{listed}"
        parser.add_argument("name", metavar="NAME", type=str.lower, choices=TEXTS, help="One of those above")

    def run(self, args: Namespace) -> Answer:
        """Read the named text from the package."""
        return {"text": resources.read(TEXTS[args.name][0])}
