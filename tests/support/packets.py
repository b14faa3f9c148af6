"""Valid packets, and the worked examples."""

from pathlib import Path

from bot.domain.packets.packet import Packet

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def packet(artifact_id, upstream=(), constraints=(), **changes):
    fields = {
        "schema_version": "1.0.0",
        "artifact_id": artifact_id,
        "artifact_type": "design",
        "produced_by": "designer",
        "produced_at": "2026-03-02T13:40:00Z",
        "upstream_chain": list(upstream),
        "content": "docs/design.md",
        "status": "ready",
        "constraints_carried_forward": list(constraints),
        "next_role": "implementer",
        "next_step": "Build it.",
    }
    return Packet.model_validate(fields | changes)
