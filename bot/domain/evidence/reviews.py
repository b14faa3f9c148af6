"""What a pull request's reviews and checks ask for, in words that are safe to type."""

from collections.abc import Sequence

from bot.domain.items import PullRequest, Review
from bot.domain.text.secrets import mask_secrets
from bot.domain.text.visible import visible_markdown, visible_plain

LIMIT = 60_000  # bytes of review comments in one message


def standing(pull: PullRequest) -> list[Review]:
    """List the reviews that ask for something, are in their authors' own words, and that no later approval overrules.

    A plain review counts too, as GitHub lets nobody request changes on a pull request under their own login.
    """
    approved = {review.author: review.id for review in pull.reviews if review.state == "approved"}
    return [
        review
        for review in pull.reviews
        if review.state in ("changes_requested", "commented")
        and not review.tampered
        and review.id > approved.get(review.author, 0)
    ]


def listed(checks: Sequence[str]) -> str:
    """Write the names of up to 50 checks as a list, cleaned and with secrets masked."""
    names = (" ".join(visible_plain(name).text.split())[:100] for name in checks[:50])
    return "\n".join(f"- {mask_secrets(name).text}" for name in names)


def quoted(reviews: Sequence[Review], pulls: Sequence[PullRequest], limit: int = LIMIT) -> str:
    """Write what the reviews say, cleaned and cut to `limit` bytes, and then the failed checks of the pull requests."""
    said = [
        mask_secrets(visible_markdown(text).text).text.strip()
        for review in reviews
        for text in (review.body, *review.comments)
    ]
    encoded = "\n\n".join(filter(None, said)).encode()
    cut = "\n\n(The review is longer; the rest is on the pull request.)" if len(encoded) > limit else ""
    failed = listed([name for pull in pulls for name in pull.checks_that("failed")])
    parts = [encoded[:limit].decode(errors="ignore") + cut, failed and f"Failed checks:\n{failed}"]
    return "\n\n".join(filter(None, parts))
