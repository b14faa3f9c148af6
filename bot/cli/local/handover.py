"""`coordinator handover`: start a note, and check one as its receiver."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bot.cli.command import Command
from bot.cli.files import read_input, write_new
from bot.cli.remote import status_of
from bot.cli.text import blocks, bullets, facts, section, table, title
from bot.client import Answer
from bot.domain.errors import invalid
from bot.domain.handovers.outline import FIELDS
from bot.domain.handovers.steps import Step
from bot.flows.documents.handover_notes import check_note, new_note


class New(Command):
    """The `handover new` command."""

    example = '--task "Export invoices as CSV" --target "build server" --output HANDOVER.md'

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the arguments that say what the note is about, and where to save it."""
        parser.add_argument("id", metavar="ID", nargs="?", help="A handoff or item to start from; needs the service")
        parser.add_argument("--task", help="What the work is")
        parser.add_argument("--target", help="Where it will go on")
        _add_project_and_output(parser, "Save it as this new file")

    def run(self, args: Namespace) -> Answer:
        """Start a note from the checkout and, if one is named, from a handoff's record."""
        record = status_of(args.id, args.as_agent) if args.id else None
        note = new_note(_resolve_checkout(args), now=time.time(), task=args.task, record=record, target=args.target)
        return {"note": note, "saved_at": _save_note(args, note)}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Give the note, or say what to do next if it was saved."""
        if answer["saved_at"]:
            return f"Saved {args.output}. Fill it in, then run `coordinator handover check {args.output}`."
        return str(answer["note"])


class Check(Command):
    """The `handover check` command."""

    example = "HANDOVER.md --project ."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the note's file, and the options that say what to test it against."""
        parser.add_argument("file", metavar="FILE", help="The note; - reads standard input")
        parser.add_argument("--network", action="store_true", help="Also connect to the hosts and ports that it names")
        _add_project_and_output(parser, "Save the note, with this check at its end, as this new file")

    def run(self, args: Namespace) -> Answer:
        """Test the note's claims against the checkout, and save the updated note if asked to."""
        file = Path(args.file).resolve()
        checked = check_note(read_input(args.file), args.file, _resolve_checkout(args), network=args.network, file=file)
        note = checked.as_note()
        return checked.as_json() | {"updated_note": note, "saved_at": _save_note(args, note)}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the note's context, what was found of each claim, the plan, the risks and the questions."""
        findings = [
            (finding["result"], finding["kind"], finding["value"], finding["detail"])
            for finding in answer["verified_state"]
        ]
        texts = ("completed_work", "plan_remarks", "notes")
        return blocks(
            facts({label: answer["context"][name] for name, label in FIELDS.items()}),
            section("Verified state", table(None, findings)),
            section("Plan, in order", "\n".join(Step(**step).as_markdown() for step in answer["plan"])),
            *(section(title(name), answer["context"][name]) for name in texts),
            section("Risks", bullets(answer["risks"])),
            section("Questions for the sender", bullets(answer["questions"])) or "The note has no gaps.",
            answer["saved_at"] and f"Saved the updated note as {answer['saved_at']}.",
        )


def _add_project_and_output(parser: ArgumentParser, output_help: str) -> None:
    parser.add_argument("--project", metavar="PATH", type=Path, default=Path(), help="The checkout (default: here)")
    parser.add_argument("--output", metavar="FILE", type=Path, help=output_help)


def _resolve_checkout(args: Namespace) -> Path:
    folder: Path = args.project
    if not folder.is_dir():
        raise invalid(f"{folder} is not a folder.", "Give --project the path of the checkout.")
    return folder.resolve()


def _save_note(args: Namespace, note: str) -> str | None:
    if args.output is None:
        return None
    write_new(args.output, note)
    return str(args.output)
