"""Packets in relation to each other: the rules of a chain, and the ways to show one."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypedDict

from bot.domain.errors import Refusal, invalid
from bot.domain.ordering import needs_first
from bot.domain.packets import fields
from bot.domain.packets.fields import in_words, with_remarks, wording
from bot.domain.packets.packet import Packet
from bot.domain.values import iso

Packets = Mapping[str, Packet]

_MOST_NAMED = 20
_WIDEST_INDENT = 120


class Received(TypedDict):
    """What a role was given: the packets before its own, and their constraints."""

    packets: list[dict[str, str]]  # the artifact_id, content and next_step of each
    constraints: list[str]


class Decided(TypedDict):
    """What a role made and decided, as its packet says."""

    content: str
    status: str
    next_role: str
    next_step: str
    constraints_added: list[str]
    open_decisions: list[str]
    review: str


class ReplayStep(TypedDict):
    """One packet of a chain, as what its role received and decided."""

    artifact_id: str
    artifact_type: str
    produced_at: str
    role: str
    received: Received
    decided: Decided


def index(packets: Iterable[Packet]) -> dict[str, Packet]:
    """Index packets by id, and refuse two different ones with the same id. The same packet twice is one packet."""
    found: dict[str, Packet] = {}
    for packet in packets:
        if found.setdefault(packet.artifact_id, packet) != packet:
            raise invalid(f"Two different packets have the id {packet.artifact_id}.", "Give one of them a new id.")
    return found


def validate(packet: Packet, packets: Packets) -> None:
    """Refuse a fault in the packet's chain. It stands in for any packet of the same id in `packets`."""
    found = [fault for _, fault in islice(faults(_overlay_packet(packet, packets), [packet.artifact_id]), _MOST_NAMED)]
    if found:
        raise invalid(" ".join(fault.reason.message for fault in found), found[0].reason.next_step)


def faults(packets: Packets, starts: Iterable[str]) -> Iterator[tuple[str, Refusal]]:
    """Yield each fault in or upstream of `starts`, with the id of the packet at fault.

    A packet is compared only with those that it names: if each keeps their constraints, all are kept.
    """
    order, cycles = _walk_upstream(packets, starts)
    constraints = {id_: _index_constraints(packets[id_]) for id_ in order}
    for id_ in order:
        upstream = packets[id_].upstream_chain
        if missing := [name for name in upstream if name not in packets]:
            message = f"Packet {id_} names upstream packets that do not exist: {_join_names(missing)}."
            yield id_, invalid(message, "Put those packets beside it, or correct upstream_chain.")
        if id_ in cycles:
            yield id_, invalid(f"Packets form a cycle: {cycles[id_]}.", "List only earlier packets in upstream_chain.")
        dropped: dict[str, str] = {}
        for name in upstream:
            lost = (key for key in constraints.get(name, ()) if key not in constraints[id_])
            for key in islice(lost, _MOST_NAMED + 1):
                dropped.setdefault(key, f'"{wording(constraints[name][key])[:500]}" (from {name})')
        if dropped:
            message = f"Packet {id_} drops upstream constraints: {_join_names(list(dropped.values()))}."
            yield id_, invalid(message, "Copy each into constraints_carried_forward, word for word.")


def lineage(artifact_id: str, packets: Packets) -> list[Packet]:
    """List all that a packet builds on, upstream first, and then the packet."""
    if artifact_id not in packets:
        raise invalid(f"No packet has the id {artifact_id[:128]!r}.", "Check the id and the folder.")
    return [packets[id_] for id_ in _walk_upstream(packets, [artifact_id])[0]]


def fork(packet: Packet, new_id: str, by: str, now: float) -> Packet:
    """Copy a packet under a new id, as the start of a new branch.

    It keeps the constraints and any hold, and has not been reviewed.
    """
    try:
        new_id = fields.artifact_id(new_id)
    except ValueError as error:
        raise invalid(f"The fork's id {error}.") from None
    if new_id == packet.artifact_id or new_id in packet.upstream_chain:
        raise invalid(f"The id {new_id} is already in this chain.", "Give the fork a new id.")
    if not in_words(by):
        raise invalid("A fork must say who made it.")
    changes = {
        "artifact_id": new_id,
        "produced_by": by,
        "produced_at": iso(now),
        "upstream_chain": [*packet.upstream_chain, packet.artifact_id],
        "review_state": None,
    }
    return Packet.model_validate(packet.model_dump() | changes)


def brief_text(packet: Packet, packets: Packets) -> str:
    """Write what the receiving agent reads. Each value is one line behind a label, so none can pose as a field."""
    chain = lineage(packet.artifact_id, _overlay_packet(packet, packets))
    origins: dict[str, str] = {}
    for link in chain:
        for key, entry in _index_constraints(link).items():
            origins.setdefault(key, f"{with_remarks(entry)} [since {link.artifact_id}]")
    lines = [f"Next step: {in_words(packet.next_step) or 'none'}", f"Packet: {_summarise_packet(packet)}"]
    if packet.status == "provisional":
        lines.append("This packet is PROVISIONAL: its content may still change. Say what you build on it.")
    lines += [
        f"Content: {in_words(packet.content)}",
        *_format_section("Upstream", [f"{_summarise_packet(link)}: {in_words(link.content)}" for link in chain[:-1]]),
        *_format_section("Constraints to keep and carry forward", list(origins.values())),
        f"Test coverage: {in_words(packet.test_coverage) or 'not stated'}",
        f"Review state: {packet.review_state}",
        *_format_section("Open decisions", [with_remarks(entry) for entry in packet.open_decisions]),
    ]
    if packet.model_extra:
        lines.append(f"Further fields: {in_words(packet.model_extra)}")
    return "\n".join(lines)


def replay(artifact_id: str, packets: Packets) -> list[ReplayStep]:
    """List what each role received and decided, in order."""
    chain = lineage(artifact_id, packets)
    parents = _find_parents(index(chain))
    constraints = {packet.artifact_id: _index_constraints(packet) for packet in chain}
    steps = []
    for packet in chain:
        given = [packets[id_] for id_ in parents[packet.artifact_id]]
        inherited = {key: entry for link in given for key, entry in constraints[link.artifact_id].items()}
        added = [entry for key, entry in constraints[packet.artifact_id].items() if key not in inherited]
        step = ReplayStep(
            artifact_id=packet.artifact_id,
            artifact_type=packet.artifact_type,
            produced_at=packet.produced_at,
            role=in_words(packet.produced_by),
            received=Received(
                packets=[link.model_dump(include={"artifact_id", "content", "next_step"}) for link in given],
                constraints=list(map(with_remarks, inherited.values())),
            ),
            decided=Decided(
                content=packet.content,
                status=packet.status,
                next_role=packet.next_role,
                next_step=packet.next_step,
                constraints_added=list(map(with_remarks, added)),
                open_decisions=list(map(with_remarks, packet.open_decisions)),
                review=str(packet.review_state),
            ),
        )
        steps.append(step)
    return steps


def replay_text(steps: Sequence[ReplayStep]) -> str:
    """Write the steps of a replay as numbered paragraphs."""
    blocks = []
    for number, step in enumerate(steps, 1):
        received, decided = step["received"], step["decided"]
        lines = [
            *(f"Received {link['artifact_id']}: {link['next_step']}" for link in received["packets"]),
            *(f"Bound by: {constraint}" for constraint in received["constraints"]),
            f"Produced: {decided['content']} ({decided['status']}; {decided['review']})",
            *(f"Added constraint: {constraint}" for constraint in decided["constraints_added"]),
            *(f"Left open: {decision}" for decision in decided["open_decisions"]),
            f"Handed to {decided['next_role']}: {decided['next_step']}" if decided["next_role"] else "Ended the chain",
        ]
        title = f"{number}. {step['artifact_id']}, by {step['role']} at {step['produced_at']}"
        blocks.append("\n   ".join(map(in_words, [title, *lines])))
    return "\n\n".join(blocks)


def tree(packets: Packets) -> str:
    """Draw the packets as a text tree: each once, under the latest of the packets that it builds on."""
    parents = _find_parents(packets)
    children: dict[str | None, list[str]] = {}
    for id_, nearest in parents.items():
        children.setdefault(nearest[-1] if nearest else None, []).append(id_)
    lines = []
    pending = [(id_, "", "") for id_ in reversed(children.get(None, []))]
    while pending:
        id_, lead, indent = pending.pop()
        also = f", also from {', '.join(parents[id_][:-1])}" if parents[id_][1:] else ""
        lines.append(lead + _summarise_packet(packets[id_]) + also)
        indent = indent[:_WIDEST_INDENT]
        for place, child in enumerate(reversed(children.get(id_, []))):
            pending.append((child, indent + ("├── " if place else "└── "), indent + ("│   " if place else "    ")))
    return "\n".join(lines)


def mermaid(packets: Packets) -> str:
    """Draw the packets as a Mermaid flowchart."""
    parents = _find_parents(packets)
    nodes = {id_: f"p{number}" for number, id_ in enumerate(parents)}
    lines = ["flowchart TD"]
    for id_, nearest in parents.items():
        label = re.sub(r"[^\w ,.()-]", lambda match: f"#{ord(match[0])};", _summarise_packet(packets[id_]))
        lines.append(f'    {nodes[id_]}["{label}"]')
        lines += [f"    {nodes[parent]} --> {nodes[id_]}" for parent in nearest]
    return "\n".join(lines)


def _overlay_packet(packet: Packet, packets: Packets) -> Packets:
    return ChainMap({packet.artifact_id: packet}, packets)  # type: ignore[arg-type]  # only read


def _walk_upstream(packets: Packets, starts: Iterable[str]) -> tuple[list[str], dict[str, str]]:
    return needs_first(starts, lambda id_: (name for name in packets[id_].upstream_chain if name in packets))


def _find_parents(packets: Packets) -> dict[str, list[str]]:
    """Return the nearest upstream packets of each, in order: `upstream_chain` may list the whole ancestry."""
    order, _ = _walk_upstream(packets, sorted(packets, key=lambda id_: (packets[id_].produced_at, id_)))
    position = {id_: number for number, id_ in enumerate(order)}
    parents: dict[str, list[str]] = {}
    for id_ in order:
        earlier = [name for name in packets[id_].upstream_chain if name in parents]
        nearest: list[str] = []
        covered: set[str] = set()
        for name in sorted(earlier, key=position.__getitem__, reverse=True):
            if name not in covered:
                nearest.append(name)
                covered.update(packets[name].upstream_chain)
        parents[id_] = nearest[::-1]
    return parents


def _index_constraints(packet: Packet) -> dict[str, Any]:
    """Return a packet's constraints, by a key that ignores case, spacing and final stops."""
    entries = packet.constraints_carried_forward
    return {"".join(wording(entry).casefold().split()).rstrip(".;!。"): entry for entry in entries}


def _summarise_packet(packet: Packet) -> str:
    waits = ", open decisions" if packet.open_decisions else ""
    to = f" for {packet.next_role}" if packet.next_role else ""
    return in_words(
        f"{packet.artifact_id} ({packet.artifact_type}, {packet.status}{waits}) by {in_words(packet.produced_by)}{to}"
    )


def _format_section(title: str, entries: Sequence[str]) -> list[str]:
    return [f"{title}:", *(f"- {entry}" for entry in entries)] if entries else [f"{title}: none"]


def _join_names(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (" and more" if len(names) > _MOST_NAMED else "")
