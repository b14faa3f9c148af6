"""Who can do what, and what a candidate policy would change."""

from bot.cli.text import blocks, bullets, section, table
from bot.domain.operations import results

_LOSS = "What has not been sent would not be. An agent at work is not stopped by this: use `cancel`."


def check(answer: results.PolicyCheck) -> str:
    """Format who may do what under a policy, with its warnings."""
    rows = [
        (row["repo"], row["label"], row["approvers"], row["agents"], row["allowed_actions"], row["options"])
        for row in answer["grants"]
    ]
    heads = ("repository", "label", "approvers", "agents", "actions", "also")
    granted = blocks(table(heads, rows) if rows else "No label authorizes anything.", bullets(answer["notes"]))
    if "changes" not in answer:
        return granted
    changes = table(None, [(row["repo"], row["label"], row["change"]) for row in answer["changes"]])
    lost = [(row["handoff_id"], row["task_ref"], row["state"], row["why"]) for row in answer["would_lose_authority"]]
    return blocks(
        section("With this file", granted),
        section("What would change", blocks(changes, bullets(answer["other_changes"]))) or "Nothing would change.",
        section("These would lose their authority", table(None, lost)) or "No handoff would lose its authority.",
        _LOSS if lost else "",
    )
