"""`coordinator packet`. Only `export` needs the service."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bot.cli.command import BadUsage, Command
from bot.cli.remote import status_of
from bot.cli.text import blocks, table
from bot.client import Answer, refused
from bot.domain.errors import Kind, Refusal
from bot.domain.operations.base import EXAMPLE_ID
from bot.domain.packets import chain
from bot.domain.packets.fields import in_words
from bot.domain.packets.packet import Packet, parse_packet
from bot.flows.documents import packet_files
from bot.flows.documents.packet_files import FOLDER


class Validate(Command):
    """The `packet validate` command."""

    example = str(FOLDER)

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the files and folders to validate."""
        help_ = f"Files or folders (default: {FOLDER})"
        parser.add_argument("paths", metavar="PATH", nargs="*", type=Path, default=[FOLDER], help=help_)

    def run(self, args: Namespace) -> Answer:
        """Validate the packets. The answer lists those that could be read, even if there are faults."""
        report = packet_files.validate_paths(args.paths)
        try:
            return report.refuse_faults().as_json()
        except Refusal as refusal:
            return refused(refusal) | report.as_json()

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show a table of the packets, and why any of them would wait."""
        packets = answer["packets"]
        return blocks(
            table(("id", "status", "file"), ((row["artifact_id"], row["status"], row["file"]) for row in packets)),
            *(f"Would wait: {row['hold']}" for row in packets if row["hold"]),
            "The packet is valid." if len(packets) == 1 else f"All {len(packets)} packets are valid.",
        )


class Export(Command):
    """The `packet export` command."""

    example = EXAMPLE_ID
    sentence = "Saved {file}."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the handoff, and the folder to save its packet in."""
        parser.add_argument("id", metavar="ID", help="The handoff's id, or its item")
        _add_folder(parser)

    def run(self, args: Namespace) -> Answer:
        """Fetch a handoff's packet from the service, and save it as a file."""
        record = status_of(args.id, args.as_agent)
        if not record.get("packet"):
            message = f"Handoff {record['handoff_id']} carries no packet."
            raise Refusal(Kind.NOT_FOUND, message, "Name one that was drafted or offered with --packet.")
        return _save_packet(parse_packet(record["packet"], "The handoff's packet"), args.folder)


class Chain(Command):
    """The `packet chain` command."""

    example = "--mermaid"

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the packet or folder to show, and the form to show it in."""
        help_ = "A folder; or a packet's file or id, for that packet and what it builds on"
        parser.add_argument("packet", metavar="PACKET", nargs="?", help=help_)
        form = parser.add_mutually_exclusive_group().add_argument
        form("--mermaid", action="store_true", help="Print a Mermaid flowchart")
        form("--replay", action="store_true", help="Show what each role up to PACKET received and decided")
        _add_folder(parser)

    def run(self, args: Namespace) -> Answer:
        """Give the packets of a folder or of one chain, or with `--replay` the steps of that chain."""
        is_folder = args.packet is None or Path(args.packet).is_dir()
        if args.replay:
            if is_folder:
                raise BadUsage("--replay needs the file or id of the chain's last packet.", "packet chain")
            lineage, _ = _read_lineage(args)
            return {"steps": chain.replay(lineage[-1].artifact_id, chain.index(lineage))}
        if is_folder:
            packets = packet_files.validate_paths([Path(args.packet or args.folder)]).refuse_faults().packets
        else:
            packets = chain.index(_read_lineage(args)[0])
        listed = [packet.model_dump(mode="json") for packet in packets.values()]
        return {"packets": listed, "tree": chain.tree(packets), "mermaid": chain.mermaid(packets)}

    def show(self, answer: Answer, args: Namespace) -> str:
        """Show the chain as a tree, a Mermaid flowchart or a replay."""
        return chain.replay_text(answer["steps"]) if args.replay else str(answer["mermaid" if args.mermaid else "tree"])


class Fork(Command):
    """The `packet fork` command."""

    example = "export-design export-design-parquet --by designer"
    sentence = "Saved {file}. Edit it, then offer it with --packet."

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Add the packet to start from, and the new packet's id and author."""
        parser.add_argument("packet", metavar="PACKET", help="The file or id of the packet to start from")
        parser.add_argument("new_id", metavar="NEW_ID", help="The new packet's artifact_id")
        parser.add_argument("--by", help="Its produced_by (default: --agent, or else as it was)")
        _add_folder(parser)

    def run(self, args: Namespace) -> Answer:
        """Save a fork of a packet, under a new id, in that packet's folder."""
        packets, folder = _read_lineage(args)
        by = args.by or args.as_agent or in_words(packets[-1].produced_by)
        return _save_packet(chain.fork(packets[-1], args.new_id, by, time.time()), folder)


def _add_folder(parser: ArgumentParser) -> None:
    parser.add_argument("--folder", type=Path, default=FOLDER, help=f"Where the packets lie (default: {FOLDER})")


def _read_lineage(args: Namespace) -> tuple[list[Packet], Path]:
    """Give the chain that ends with the named packet, and the folder of that packet."""
    path = Path(args.packet)
    if not (path.suffix.lower() in (".yaml", ".yml") or "/" in args.packet or path.is_file()):
        report = packet_files.validate_paths([args.folder])
        if args.packet not in report.files:  # a fault in another chain matters only if it may hide this packet
            report.refuse_faults()
            message = f"No packet in {args.folder} has the id {args.packet[:128]!r}."
            raise Refusal(Kind.NOT_FOUND, message, "See `coordinator packet chain` for the ids.")
        path = report.files[args.packet]
    return packet_files.with_upstream(path), path.parent


def _save_packet(packet: Packet, folder: Path) -> Answer:
    return {"artifact_id": packet.artifact_id, "file": str(packet_files.write(packet, folder))}
