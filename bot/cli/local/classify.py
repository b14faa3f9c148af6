"""`coordinator classify`: what Coordinator would make of a saved screen."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bot.cli.command import Command
from bot.client import Answer
from bot.files import read_text
from bot.flows.policy.loading import read_policy
from bot.settings import load_settings
from bot.terminals.harnesses import harness_named
from bot.terminals.programs import PROGRAMS
from bot.terminals.protocol import Screen

MOST_BYTES = 4 << 20


class Classify(Command):
    """Reads a saved screen as a harness would."""

    example = 'claude screen.ansi --title "Claude Code"'

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Take the harness, the file and the pane's title."""
        parser.add_argument("harness", metavar="HARNESS", help=f"{', '.join(PROGRAMS)}, or one from the policy")
        parser.add_argument("file", metavar="FILE", type=Path, help="Saved from `tmux capture-pane -e -p`")
        parser.add_argument("--title", default="", help="The pane's title")

    def run(self, args: Namespace) -> Answer:
        """Classify the screen in the file."""
        path = load_settings().policy
        policy = read_policy(path) if args.harness.lower() not in PROGRAMS and path.exists() else None
        harness = harness_named(args.harness, policy)
        text = read_text(args.file, limit=MOST_BYTES, errors="replace")
        reading = harness.classify(Screen(text, args.title))
        found = {"state": reading.state.value, "detail": reading.detail, "limited_until": reading.limited_until}
        return {"harness": harness.name} | found

    def show(self, answer: Answer, args: Namespace) -> str:
        """Print the state, why it holds, and until when."""
        until = answer["limited_until"] and f"until {answer['limited_until']}"
        return ": ".join(filter(None, [answer["state"], ", ".join(filter(None, [answer["detail"], until]))]))
