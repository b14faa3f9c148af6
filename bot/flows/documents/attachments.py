"""What a brief can carry besides its fields: a packet with its chain, and a handover note."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bot.domain.agents import Sighting
from bot.domain.briefs.brief import Attachment
from bot.domain.errors import EndKind, Reason, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNSENT
from bot.domain.handovers.check import Checked, parse_note
from bot.domain.handovers.claims import Finding
from bot.domain.operations import sending
from bot.domain.packets import chain
from bot.domain.packets.packet import Packet, parse_packet
from bot.domain.roles import Caller
from bot.domain.values import sha256
from bot.flows.agents import machines, projects
from bot.flows.documents.handover_notes import check_note
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction


@dataclass(frozen=True)
class OfferedPacket:
    """A packet that comes with a brief, with its chain and the agents that can take it."""

    packets: Sequence[Packet]  # the offered one last
    agents: Sequence[str]  # those that take its next role
    attachment: Attachment

    @property
    def defaults(self) -> dict[str, str]:
        """The fields of a brief whose sender gave only the packet."""
        packet = self.packets[-1]
        return {
            "scope": f"Act as {packet.next_role} on the {packet.artifact_type} `{packet.artifact_id}`.",
            "expected_evidence": "What you made, and a packet for it that builds on this one.",
            "acceptance": "The next step is done, and every constraint is kept.",
        }


def stored_packets(tx: Transaction, repo: str) -> dict[str, Packet]:
    """Give the packets that have been offered in a repository, by their ids."""
    return {name: parse_packet(text, name) for name, text in tx.packets.of_repo(repo).items()}


def read_packet(service: Service, caller: Caller, given: sending.Draft, repo: str) -> OfferedPacket | None:
    """Parse a draft's packet, and validate it against its chain. Gives None if the draft has no packet."""
    if given.packet is None:
        return None
    packet = _parse_given_packet(given.packet, "packet")
    upstream = chain.index(
        _parse_given_packet(each, f"upstream {number}") for number, each in enumerate(given.upstream, 1)
    )
    with service.store.read() as tx:
        stored = stored_packets(tx, repo)
        may_read = projects.works_in(service, tx, caller, repo)
    # What was offered stays as it was, or a copy without a constraint could stand in for it. A held one may be settled.
    for other in (*upstream.values(), packet):
        earlier = stored.get(other.artifact_id)
        if earlier and earlier != other and not earlier.hold and earlier.status != "provisional":
            raise invalid(
                f"Another packet with the id {other.artifact_id} was offered in {repo}.",
                "Give the changed packet a new artifact_id; `packet fork` does that.",
            )
    known = (stored if may_read else {}) | upstream
    chain.validate(packet, known)
    if not packet.next_role:
        raise invalid(f"Packet {packet.artifact_id} has no next_role, so it ends its chain.", "Name the next role.")
    text = chain.brief_text(packet, known)
    attachment = Attachment(
        name=packet.artifact_id, text=text, digest=sha256(packet.to_yaml()), lead=packet.next_step, hold=packet.hold
    )
    lineage = chain.lineage(packet.artifact_id, known | {packet.artifact_id: packet})
    return OfferedPacket(lineage, _agents_with_role(service, packet.next_role), attachment)


def _parse_given_packet(given: dict[str, Any] | str, source: str) -> Packet:
    return parse_packet(given if isinstance(given, str) else json.dumps(given, indent=1, ensure_ascii=False), source)


def _agents_with_role(service: Service, role: str) -> list[str]:
    agents = service.policy.agents.items()
    return [name for name, agent in agents if role.casefold() in map(str.casefold, (name, *agent.roles))]


def publish_packets(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Store a handoff's packets, and supersede each unsent handoff whose held packet they replace.

    Packets count only once their handoff is more than a bare draft.
    """
    tx.packets.keep(handoff)
    for other in tx.handoffs.of_task(handoff.task) if handoff.source.packets else ():
        packet = other.brief.packet
        is_replaced = packet and packet.hold and packet.name in handoff.source.packets
        if is_replaced and other.id != handoff.id and other.state in UNSENT:
            reason = Reason(EndKind.REPLACED, f"Handoff {handoff.id} replaces its packet.", "Look at that one.")
            transitions.take(service, tx, other, "supersede", handoff.sender, reason)


def read_note(service: Service, text: str | None, receiver: Sighting) -> Attachment | None:
    """Turn a handover note into an attachment. Its claims are tested where the receiver works."""
    if text is None:
        return None
    machine = receiver.session.machine
    if receiver.cwd and not machines.served_elsewhere(service, machine):
        checked = check_note(text, "handover", receiver.cwd, service.machines.workspace(machine).run)
    else:
        note = parse_note(text, "handover")
        why = "the receiver's folder is not known here"
        checked = Checked(note, tuple(Finding(claim, "unchecked", why) for claim in note.claims))
    digest = sha256(checked.note.as_markdown())
    return Attachment(name="handover", text=checked.brief_text(), digest=digest, questions=checked.questions)
