"""The steps in the life of a handoff."""

from dataclasses import MISSING
from typing import Literal

from bot.domain.operations.base import (
    ACTORS,
    EXAMPLE_ID,
    OWNER,
    WORKERS,
    Change,
    OnHandoff,
    Operation,
    argument,
    option,
)


class Step(OnHandoff):
    summary: str = option("--summary", "What happened, in at most 4,000 characters", "")


class Accept(Step):
    """Take on a handoff that was sent to you. This starts its lease."""

    command, roles, example = "accept", WORKERS, f"{EXAMPLE_ID} --agent builder"

    override: bool = option("--override", "For an owner: accept although its artifacts have changed", False)


class Reject(Step):
    """Decline a handoff that was sent to you."""

    command, roles, example = "reject", WORKERS, f'{EXAMPLE_ID} --agent builder --summary "I have no access"'


class Heartbeat(Step):
    """Renew your lease on a handoff."""

    command, roles, example = "heartbeat", WORKERS, f"{EXAMPLE_ID} --agent builder"
    idempotent = True


class Complete(Step):
    """Report the work as done, with evidence. Someone else verifies it."""

    command, roles = "complete", WORKERS
    example = f'{EXAMPLE_ID} --agent builder --summary "Fixed" --source-ref octo-owner/app#13'

    artifacts: tuple[str, ...] = option("--artifact", "A file or folder that you made", ())
    source_refs: tuple[str, ...] = option("--source-ref", "A pull request, commit or link", ())


class Fail(Step):
    """Give up a handoff that you accepted."""

    command, roles, example = "fail", WORKERS, f'{EXAMPLE_ID} --agent builder --summary "The API is gone"'


class Cancel(Step):
    """End a handoff. An owner's cancel also settles an unknown delivery."""

    command, roles = "cancel", ACTORS


class Verify(Step):
    """Confirm that completed work meets its criteria. The evidence is checked again."""

    command, roles, example = "verify", ACTORS, f"{EXAMPLE_ID} --criterion 1 --criterion 2"

    criteria: tuple[int, ...] = option("--criterion", "The number of a criterion that is met", ())
    accept_all_criteria: bool = option("--accept-all-criteria", "Every criterion is met", False)
    override: bool = option("--override", "For an owner: verify although checks have failed or not finished", False)


class Ask(OnHandoff):
    """Put a question to the owner, on the item. Then end your turn: the answer comes as a follow-up."""

    command, roles, example = "ask", WORKERS, f'{EXAMPLE_ID} "Keep the old flag?" --agent builder'

    text: str = argument("The question")


class Reply(Change):
    """Answer an agent's question, or tell it something else, such as to continue."""

    command, roles, example = "reply", OWNER, f'{EXAMPLE_ID} "Yes, keep it."'

    id: str = argument("The question's id; or else the handoff's id or its item")
    text: str = argument("The answer")


class Revise(OnHandoff):
    """Send completed work back, with approvers' review comments and the names of failed checks."""

    command, roles, example = "revise", OWNER, f'{EXAMPLE_ID} "Add a test for the empty file."'

    text: str = argument("What to change, besides the review comments", "")


class Retry(OnHandoff):
    """Make a new, linked handoff from one that has ended."""

    command, roles = "retry", OWNER


class Waive(OnHandoff):
    """Let a handoff go ahead of its unverified dependencies."""

    command, roles = "waive", OWNER


class Capture(Change):
    """Note progress, a decision, a blocker or a correction, for whoever works on this next."""

    command, roles = "capture", ACTORS
    example = f'{EXAMPLE_ID} --kind decision --summary "Dates stay in UTC" --agent builder'

    id: str | None = argument("The handoff that it is about", None)
    kind: Literal["progress", "decision", "blocker", "correction"] = option("--kind", "What it is", "progress")
    summary: str = option("--summary", "The note", MISSING)
    project: str | None = option("--project", "Without a handoff: a repository, or the path of its checkout")


class Pause(Change):
    """Start nothing new, and let nothing expire. Work that is under way goes on."""

    command, roles, example = "pause", OWNER, "--off"
    idempotent = True
    off: bool = option("--off", "Go on, and let a pool that could not start an agent try again", False)


class Allow(Change):
    """Let an agent do the one thing that it asks permission for."""

    command, roles, example = "allow", OWNER, EXAMPLE_ID
    id: str = argument("The request's id")


class Deny(Change):
    """Refuse an agent's permission request."""

    command, roles, example = "deny", OWNER, f'{EXAMPLE_ID} "Use the staging database."'
    id: str = argument("The request's id")
    reason: str = argument("What to tell the agent", "")


class Permission(Operation):
    """For an agent program's hook: ask the owner for permission, and wait a while for the answer."""

    command, roles, example = "permission", ("agent", "guard"), '--key 1 --tool Bash --text "make deploy"'
    read_only = False
    key: str = option("--key", "The same for every poll of one request", MISSING)
    tool: str = option("--tool", "The tool's name", MISSING)
    text: str = option("--text", "The exact request", MISSING)
    wait: float = option("--wait", "Seconds to wait for the answer, at most 30", 0)
