"""From the words on the command line to one command and its arguments."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import NoReturn

from bot.cli import commands
from bot.cli.command import BadUsage, Command
from bot.cli.text import blocks, facts, section, table
from bot.client import Answer

_OVERVIEW = """\
usage: coordinator {group}COMMAND [--json] [--agent NAME] ...

{commands}

--json prints one object with schema_version and error. --agent NAME acts as that agent. --version names the release.
Exit status: 0 done, 1 refused or failed, 2 bad usage.

For a command's arguments and an example:
  coordinator {example} --help"""


class _FixedAnswer(Command):
    """A command whose answer is known already, such as the help or the version."""

    def __init__(self, field: str, text: str, lead: str = "") -> None:
        self.answer, self.sentence = {field: text}, f"{lead}{{{field}}}"

    def run(self, args: Namespace) -> Answer:
        """Give the answer."""
        return self.answer


class _Parser(ArgumentParser):
    """A parser that raises where argparse would print and exit, so that `--json` can still answer."""

    def __init__(self, name: str) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(f"coordinator {name}", formatter_class=layout, add_help=False, allow_abbrev=False)
        self.name = name

    def add_shared(self) -> None:
        """Add the flags that every command takes."""
        shared = self.add_argument_group("for every command")
        shared.add_argument("--json", action="store_true", help="Print one JSON object")
        shared.add_argument("--agent", dest="as_agent", metavar="NAME", help="The agent to act as, or for")
        shared.add_argument("-h", "--help", action="store_true", help="Show this help")

    def error(self, message: str) -> NoReturn:
        """Raise argparse's complaint as `BadUsage`."""
        raise BadUsage(f"{message[0].upper()}{message[1:]}.", self.name)


def has_flag(argv: Sequence[str], *flags: str) -> bool:
    """Tell whether one of the flags is given before any `--`. This works even where the rest cannot be parsed."""
    return any(word in flags for word in (argv[: argv.index("--")] if "--" in argv else argv))


def parse(argv: Sequence[str]) -> tuple[Command, Namespace]:
    """Find the command that the words name, and parse its arguments.

    A request for help or the version gives a command that prints it.
    """
    name = ""
    args = Namespace(words=list(argv))
    while commands.under(name):
        words = _read_shared(name, args)
        if args.version:
            from importlib.metadata import version

            return _FixedAnswer("version", version("handoff-coordinator"), "coordinator "), args
        if words and commands.SUMMARIES.keys() & {longer := f"{name} {words[0]}".strip(), *commands.under(longer)}:
            name, args.words = longer, words[1:]
        elif name in commands.SUMMARIES:
            break
        elif words == ["help"] or (not words and (args.help or not argv)):
            return _FixedAnswer("help", _format_overview(name)), args
        else:
            raise _unknown_command_error(name, words)
    command = commands.load(name)
    parser = _Parser(name)
    parser.description = commands.SUMMARIES[name]
    parser.epilog = f"example:\n  coordinator {name} {command.example}".rstrip()
    command.add_arguments(parser)
    parser.add_shared()
    if has_flag(argv, "-h", "--help"):
        return _FixedAnswer("help", parser.format_help()), args
    shared = Namespace(json=args.json, as_agent=args.as_agent)
    read = parser.parse_args if "--" in args.words else parser.parse_intermixed_args
    return command, read(args.words, shared)


def _read_shared(name: str, args: Namespace) -> list[str]:
    """Take the shared flags off the front, and give what follows them."""
    parser = _Parser(name)
    parser.add_shared()
    parser.add_argument("--version", action="store_true")
    parser.add_argument("words", nargs=argparse.REMAINDER)
    words: list[str] = parser.parse_args(args.words, args).words
    return words


def _format_overview(group: str) -> str:
    found = commands.under(group)
    explained = found if group else {name: found[name] for name in commands.FIRST}
    rows = table(None, [(name, summary.partition(". ")[0].rstrip(".")) for name, summary in explained.items()])
    listed = (
        section("Commands", rows)
        if group
        else blocks(section("To begin with", rows), section("More", _format_other_commands()))
    )
    return _OVERVIEW.format(group=f"{group} ".lstrip(), commands=listed, example=next(iter(explained)))


def _format_other_commands() -> str:
    left = dict.fromkeys(word for name in commands.SUMMARIES if (word := name.split()[0]) not in commands.FIRST)
    grouped = {topic: [word for word in words.split() if word in left] for topic, words in commands.GROUPS.items()}
    return facts(grouped | {"Other": [word for word in left if not any(word in words for words in grouped.values())]})


def _unknown_command_error(group: str, words: Sequence[str]) -> BadUsage:
    from difflib import get_close_matches

    known = list(dict.fromkeys(name.removeprefix(group).split()[0] for name in commands.under(group)))
    if not words:
        return BadUsage(f"`{group}` needs one of: {', '.join(known)}." if group else "Name a command.", group)
    hint = "".join(f" Did you mean {name}?" for name in get_close_matches(words[0].lower(), known, 1))
    return BadUsage(f"There is no command {f'{group} {words[0][:80]}'.strip()!r}.{hint}", group)
