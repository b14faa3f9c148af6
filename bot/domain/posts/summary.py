"""The daily summary: when it is due, and its table."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.domain.durations import duration
from bot.domain.errors import Kind, WaitKind
from bot.domain.operations import results
from bot.domain.policy.model import Summary
from bot.domain.posts import comments
from bot.domain.text.quoting import inline
from bot.domain.values import short_count

KEY_PREFIX = "summary:"
MOST_ROWS = 100
_NEEDS: dict[str, str] = {
    WaitKind.NEEDS_MERGE: "your review",
    WaitKind.QUESTION: "your answer",
    WaitKind.PERMISSION_REQUEST: "your permission",
    Kind.NOT_CONFIRMED: "your confirmation",
    Kind.UNVERIFIED: "your verification",
}


def last_due(summary: Summary, now: float) -> float:
    """Return the latest moment, up to now, at which the clocks of its time zone showed its time."""
    today = datetime.fromtimestamp(now, summary.timezone).date()
    moments = (datetime.combine(today - timedelta(back), summary.at, summary.timezone).timestamp() for back in (0, 1))
    return next(moment for moment in moments if moment <= now)


def table(rows: Sequence[results.ItemRow], hidden: int) -> str:
    """Return the summary's text. It quotes no reason, as that may name a machine.

    `hidden` counts the items that its readers may not see.
    """
    waiting, more = sum(bool(row["needs"]) for row in rows), len(rows) - MOST_ROWS
    lines: list[tuple[str, ...]] = [
        ("Item", "Needs", "State", "Pull request", "Agent", "Queued", "Worked", "In turns", "Tokens")
    ]
    lines.append(("---",) * len(lines[0]))
    lines += [_cells(row) for row in rows[:MOST_ROWS]]
    return comments.paragraphs(
        f"**Summary:** {waiting or 'None'} of {len(rows)} item(s) {'needs' if waiting == 1 else 'need'} you.",
        "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else "",
        *(f"Merge in this order: {', '.join(order)}." for order in merge_orders(rows[:MOST_ROWS])),
        f"`coordinator report --by-item` has {more} more." if more > 0 else "",
        f"{hidden} item(s) in private repositories are not shown here." if hidden else "",
    )


def merge_orders(rows: Sequence[results.ItemRow]) -> list[list[str]]:
    """List each stack's pull requests from the bottom up."""
    orders = [[*row["merge_after"], row["pull"]] for row in rows if row["merge_after"] and row["pull"]]
    beneath = {pull for order in orders for pull in order[:-1]}
    return [order for order in orders if order[-1] not in beneath]


def _cells(row: results.ItemRow) -> tuple[str, ...]:
    needs = row["needs"] and _NEEDS.get(row["needs"], f"a look: {row['needs'].replace('_', ' ')}")
    title, agent = inline(row["title"].replace("|", "¦"), 60), row["agent"] or ""
    return (
        f"{row['item']} {title}",
        f"**{needs}**" if needs else "",
        row["state"],
        f"{row['pull']}, checks: {row['checks']}" if row["pull"] else "",
        inline(agent) if agent and "/" not in agent else "",
        duration(row["queued_seconds"]),
        duration(row["worked_seconds"]),
        duration(row["agent_seconds"]),
        short_count(row["tokens"]),
    )
