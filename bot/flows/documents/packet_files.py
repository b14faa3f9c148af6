"""Packets as files in a folder. None of this needs a service."""

import os
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bot.domain.errors import AnyKind, Refusal, invalid
from bot.domain.packets import chain
from bot.domain.packets.packet import Packet, parse_packet
from bot.domain.text.safe_yaml import MAX_BYTES
from bot.files import read_text

FOLDER = Path(".constellation/handoffs")


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong with a packet's file, and what to do about it."""

    file: str
    kind: AnyKind
    message: str
    next_step: str


@dataclass
class Report:
    """The packets that could be read, the file of each, and every fault."""

    packets: dict[str, Packet] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        """Give the report as the fields of an answer."""
        return {
            "valid": not self.faults,
            "packets": [
                {"artifact_id": id_, "file": str(self.files[id_]), "status": packet.status, "hold": packet.hold}
                for id_, packet in self.packets.items()
            ],
            "faults": [vars(fault) for fault in self.faults],
        }

    def refuse_faults(self) -> Self:
        """Raise one refusal that names the first twenty faults, and has all of them in its details."""
        if self.faults:
            first = self.faults[0]
            more = len(self.faults) - 20
            lines = [fault.message for fault in self.faults[:20]] + [f"And {more} more."] * (more > 0)
            raise Refusal(first.kind, "\n".join(lines), first.next_step, faults=list(map(vars, self.faults)))
        return self

    def add_fault(self, path: Path, refusal: Refusal) -> None:
        """Add a refusal as a fault of a file, with a message that names the file."""
        reason = refusal.reason
        message = reason.message if str(path) in reason.message else f"{path}: {reason.message}"
        self.faults.append(Fault(str(path), reason.kind, message, reason.next_step))

    def add(self, path: Path, packet: Packet) -> None:
        """Add a packet. If another file has its id already, add a fault instead."""
        id_ = packet.artifact_id
        first = self.files.setdefault(id_, path)
        self.packets.setdefault(id_, packet)
        if first != path and first.resolve() != path.resolve():
            message = f"{path}: artifact_id {id_} is already used by {first}."
            self.add_fault(path, invalid(message, "Ids are unique: remove one file, or give it a new id."))


def read(path: Path) -> Packet:
    """Read and parse the packet in a file."""
    return parse_packet(read_text(path, limit=MAX_BYTES), str(path))


def load(paths: Sequence[Path]) -> dict[str, Packet]:
    """Read the packets in files and folders, with the upstream packets that lie beside the files."""
    return _gather_packets(paths).refuse_faults().packets


def validate_paths(paths: Sequence[Path]) -> Report:
    """Read the packets in files and folders, and report every fault of theirs and of their chains."""
    report = _gather_packets(paths)
    for id_, refusal in chain.faults(report.packets, report.packets):
        report.add_fault(report.files[id_], refusal)
    return report


def with_upstream(path: Path) -> list[Packet]:
    """Give the valid chain that ends with the packet in this file."""
    return chain.lineage(read(path).artifact_id, validate_paths([path]).refuse_faults().packets)


def write(packet: Packet, folder: Path) -> Path:
    """Save a packet, whole or not at all. Saving the same one again changes nothing."""
    path = folder / packet.file_name
    draft = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if existing := _find_saved_file(packet, folder):
            return existing
        try:
            draft.write_text(packet.to_yaml(), encoding="utf-8")
            os.link(draft, path)  # unlike a rename, never replaces a file
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise invalid(f"{path} cannot be written: {error.strerror}.", "Check the folder.") from None
    return path


def _find_saved_file(packet: Packet, folder: Path) -> Path | None:
    """Find the file in which the folder has this packet already.

    Another packet of its id is refused, whatever its file's name.
    """
    for path in _files_in(folder):
        try:
            other = read(path) if packet.artifact_id in read_text(path, limit=MAX_BYTES) else None
        except Refusal:
            continue
        if other == packet:
            return path
        if other and other.artifact_id == packet.artifact_id:
            message = f"{path} already holds a different packet with the id {packet.artifact_id}."
            raise invalid(message, "Give the new packet another id, or remove that file.")
    return None


def _files_in(folder: Path) -> list[Path]:
    try:
        named = (path for path in folder.iterdir() if path.suffix.lower() in (".yaml", ".yml"))
        return sorted(path for path in named if not path.name.startswith(".") and path.is_file())
    except OSError as error:
        raise invalid(f"{folder} cannot be read: {error.strerror}.", "Check the path.") from None


def _gather_packets(paths: Sequence[Path]) -> Report:
    report = Report()
    beside: dict[Path, None] = {}
    for path in dict.fromkeys(paths):
        try:
            if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
                files = _files_in(path / FOLDER if os.path.isdir(path / FOLDER) else path)  # noqa: PTH112
            else:
                files, beside[path.parent] = [path], None
            if not files:
                raise invalid(f"{path} holds no .yaml file.", f"Packets are usually in {FOLDER}.")
        except Refusal as refusal:
            report.add_fault(path, refusal)
            continue
        for file in files:
            try:
                report.add(file, read(file))
            except Refusal as refusal:
                report.add_fault(file, refusal)
    _add_upstream(report, beside)
    return report


def _add_upstream(report: Report, folders: Iterable[Path]) -> None:
    """Bring in the neighbours that are needed. A broken one counts only if its name suggests that it is."""
    wanted = [id_ for packet in report.packets.values() for id_ in packet.upstream_chain]
    if all(id_ in report.packets for id_ in wanted):
        return
    neighbours: dict[str, list[tuple[Path, Packet]]] = {}
    broken: dict[Path, Refusal] = {}
    for path in (path for folder in folders if folder.is_dir() for path in _files_in(folder)):
        try:
            packet = read(path)
            neighbours.setdefault(packet.artifact_id, []).append((path, packet))
        except Refusal as refusal:
            broken[path] = refusal
    while wanted:
        for path, packet in neighbours.pop(wanted.pop(), []):
            report.add(path, packet)
            wanted += packet.upstream_chain
    missing = {id_ for packet in report.packets.values() for id_ in packet.upstream_chain} - report.packets.keys()
    for path, fault in broken.items():
        parts = path.stem.split("-")
        if any("-".join(parts[start:]) in missing for start in range(len(parts))):
            report.add_fault(path, fault)
