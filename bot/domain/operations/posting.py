"""The three writes to GitHub."""

from dataclasses import MISSING
from typing import Literal

from bot.domain.operations.base import ITEM_HELP, LEADS, Change, argument, option


class Post(Change):
    roles = LEADS

    reason: str | None = option("--reason", "Why, for the audit log")
    handoff: str | None = option("--handoff", "Or the handoff that it serves")


class Label(Post):
    """Add or remove a hold label; or, under delegation, add an authorizing label."""

    command, example = "label", 'add octo-owner/app#12 blocked --reason "Waits for the vendor"'
    idempotent = True

    action: Literal["add", "remove"] = argument("add or remove")
    item: str = argument(ITEM_HELP)
    name: str = argument("The label")


class Comment(Post):
    """Post a signed comment."""

    command, example = "comment", 'octo-owner/app#12 --body "The build is green." --reason "Progress"'

    item: str = argument(ITEM_HELP)
    body: str = option("--body", "At most 4,000 characters", MISSING)


class Issue(Post):
    """Open a signed issue."""

    command, example = "issue", 'octo-owner/app --title "Flaky export" --body "Seen twice." --reason "Follow-up"'

    repo: str = argument("OWNER/REPO")
    title: str = option("--title", "One line of at most 256 characters", MISSING)
    body: str = option("--body", "At most 8,000 characters", MISSING)
    labels: tuple[str, ...] = option("--label", "A hold label, or enhancement", ())
