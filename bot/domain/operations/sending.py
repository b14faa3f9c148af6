"""Operations that make a brief and send it."""

from dataclasses import MISSING
from typing import Any, Literal

from bot.domain.operations.base import (
    ACTORS,
    EXAMPLE_ID,
    ITEM_HELP,
    LEADS,
    OWNER,
    Change,
    OnHandoff,
    argument,
    option,
)


class Draft(Change):
    """Make a brief and show its exact text. It sends and posts nothing."""

    command, roles = "draft", ACTORS
    example = (
        '--to builder --task-ref octo-owner/app#12 --scope "Fix the export" --expected-evidence "A pull '
        'request" --acceptance "Tests pass" --allowed-action comment'
    )
    idempotent = True

    agent: str | None = option("--to", "The target: a name from the policy, or HOST/AGENT_ID")
    machine: str | None = option("--machine", "The target's machine, as `agents` gives it")
    agent_id: str | None = option("--agent-id", "The target's pane, as `agents` gives it")
    session_id: str | None = option("--session-id", "The target's session, as `agents` gives it")
    task_ref: str = option("--task-ref", ITEM_HELP, "")
    scope: str = option("--scope", "What to do", "")
    expected_evidence: str = option("--expected-evidence", "What will show that it is done", "")
    acceptance: tuple[str, ...] | str = option("--acceptance", "A criterion", ())
    owner_input: str | None = option("--owner-input", "The owner's own words")
    allowed_actions: tuple[str, ...] = option(
        "--allowed-action", "merge, close, label, comment, deploy:none or deploy:HOST", ("comment", "deploy:none")
    )
    priority: Literal["urgent", "high", "normal", "low"] = option("--priority", "Its place in a queue", "normal")
    depends_on: tuple[str, ...] = option("--depends-on", "An item or handoff that must be verified first", ())
    parent: str | None = option("--parent", "The handoff that this is a part of")
    verifier: str | None = option("--verifier", "The agent that verifies it; by default, you")
    artifacts: tuple[str, ...] = option("--artifact", "A file or folder that it builds on", ())
    source_refs: tuple[str, ...] = option("--source-ref", "A link or commit that it builds on", ())
    handover: str | None = option("--handover", "A handover note: its text, or on the command line its file")
    packet: dict[str, Any] | str | None = option("--packet", "A packet: itself, or on the command line its file")
    upstream: tuple[dict[str, Any] | str, ...] = option("--upstream", "A packet that the packet builds on", ())
    loop: dict[str, Any] | None = option("--loop", 'Repeat it: {"until": "CHECK", "limit": 20}')


class Offer(Draft):
    """Make a brief, show it on its item, and queue it once an owner's act covers it."""

    command, roles = "offer", ACTORS


class Confirm(Change):
    """Confirm a draft and queue it; or confirm a write that the coordinator role asked for."""

    command, roles, example = "confirm", OWNER, f"{EXAMPLE_ID} laptop/%3"

    id: str = argument("The id of the handoff or of the held write")
    target: str = argument("HOST/AGENT_ID; for a write, its item")
    issue: str | None = option("--issue", "The item with the label, if that is not the task")
    label: str | None = option("--label", "The authorizing label, if the item has several")


class Send(Change):
    """Take a draft through the gate now. It answers with the outcome or the refusal, and never queues."""

    command, roles = "send", LEADS
    example = f"{EXAMPLE_ID} --issue octo-owner/app#12 --label approved --confirm laptop/%3"

    id: str = argument("The draft's id")
    issue: str = option("--issue", "The item that has the authorizing label", MISSING)
    label: str = option("--label", "That label", MISSING)
    confirm: str | None = option("--confirm", "An owner's confirmation: exactly HOST/AGENT_ID")


class Resend(OnHandoff):
    """Type a message again whose delivery is unknown."""

    command, roles = "resend", OWNER
