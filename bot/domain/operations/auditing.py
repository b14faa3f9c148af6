"""Operations that answer who approved what, and whether a comment is Coordinator's."""

from dataclasses import MISSING
from typing import Literal

from bot.domain.operations.base import ITEM_HELP, OVERSEERS, OWNER, Change, Operation, argument, option

MOST_ROWS = 5000  # of one list in one answer
Verdict = Literal["authorized", "refused", "lapsed", "withdrawn", "held", "released"]


class AuditQuery(Operation):
    roles = OVERSEERS

    since: str | None = option("--since", "From this month, week, day or time (UTC), or this long ago: 2026-03, 7d")
    until: str | None = option("--until", "Up to the end of this month, week or day, or up to this time")
    repo: str | None = option("--repo", "Only this repository, or OWNER/*")
    approver: str | None = option("--approver", "Only this login's labels, and the handoffs that it approved")
    limit: int | None = option("--limit", "At most this many rows of a list, newest first")
    before: int | None = option("--before", "Go on from the `next` of an earlier answer")


class Report(AuditQuery):
    """Show what needs the owner, then exceptions, totals and who approved what. By default, of the last 30 days."""

    command, example = "report", "--since 2026-03 --until 2026-03 --csv"

    only: Literal["exceptions", "sent"] | None = option("--only", "Give this list alone")
    by_item: bool = option("--by-item", "One row for each item, with what needs you first", False)
    by_repo: bool = option("--by-repo", "One row for each repository, with its outcomes and times", False)


class AuditLabels(AuditQuery):
    """List every event on an authorizing or hold label, with its verdict and the handoff that followed."""

    command, example = "audit labels", "--since 7d --verdict refused"

    item: str | None = option("--item", "Only this issue or pull request")
    verdict: Verdict | None = option("--verdict", "Only events with this verdict")


class PolicyCheck(Operation):
    """Show who may make which agent do what. Given a file, also show what it would change. It changes nothing."""

    command, roles, example = "policy check", ("owner", "auditor"), "candidate.toml"

    file: str | None = argument("A candidate policy: its text, or on the command line its file", None)


class AuditErase(Change):
    """Remove an item's texts from the store and the hook logs, for good. Who approved, and when, stays."""

    command, roles, example = "audit erase", OWNER, 'octo-owner/app#12 --reason "It quoted a customer"'
    item: str = argument(ITEM_HELP)
    reason: str = option("--reason", "Why. It stays in the log, so do not repeat the text in it", MISSING)


class AuditComment(Operation):
    """Tell a comment of Coordinator's from an edited, moved or imitated one."""

    command, roles = "audit comment", OVERSEERS
    example = "https://github.com/octo-owner/app/issues/12#issuecomment-345"

    url: str = argument("The comment's link, or that of an issue that Coordinator opened")
