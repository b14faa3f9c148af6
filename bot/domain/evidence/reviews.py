"""What a pull request's reviews and checks ask for, in words that are safe to type."""

from collections.abc import Iterator, Sequence

from bot.domain.errors import Refusal
from bot.domain.items import LineComment, PullRequest, Review
from bot.domain.text.secrets import mask_secrets, masked_start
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
    names = (" ".join(visible_plain(name).text.split()) for name in checks[:50])
    return "\n".join(f"- {masked_start(name, 100)}" for name in names)


def is_settled(review: Review) -> bool:
    """Tell whether all that a review says is in threads that have been resolved."""
    return bool(review.comments) and not review.unread_comments and not any(_write_parts(review))


def quoted(
    reviews: Sequence[Review], pulls: Sequence[PullRequest], limit: int = LIMIT, comments: Sequence[str] = ()
) -> str:
    """Write what the reviews and some cleaned `comments` say, and then the failed checks of the pull requests.

    What does not fit into `limit` bytes is left out whole, as half of a suggestion would be a wrong one.
    """
    said = list(filter(None, [*(part for review in reviews for part in _write_parts(review)), *comments]))
    kept, room = [], limit
    for part in said:
        if (size := len(part.encode()) + 2) <= room:
            kept.append(part)
            room -= size
    if left_out := len(said) - len(kept) + sum(review.unread_comments for review in reviews):
        kept.append(f"({left_out} more comment(s) did not fit here, and are on the pull request.)")
    failed = listed([name for pull in pulls for name in pull.checks_that("failed")])
    return "\n\n".join([*kept, *([f"Failed checks:\n{failed}"] if failed else [])])


def _write_parts(review: Review) -> Iterator[str]:
    """Each text is cleaned on its own, as GitHub renders each on its own, and only then gets its heading."""
    yield _clean(review.body)
    for comment in review.comments:
        if not comment.is_resolved and (text := _clean(comment.body)):
            yield f"On {_name_place(comment, review)}:\n{text}"


def _clean(markdown: str) -> str:
    try:
        return mask_secrets(visible_markdown(markdown).text).text.rstrip().lstrip("\n")
    except Refusal as refusal:
        return f"(This comment is left out. {refusal.reason.message})"


def _name_place(comment: LineComment, review: Review) -> str:
    path = " ".join(visible_plain(comment.path).text.split())
    if not comment.lines:
        return path
    first, last = comment.lines
    lines = f"line {last}" if first == last else f"lines {first} to {last}"
    if comment.is_on_removed_lines:
        return f"{path}, {lines} as in the base branch"
    return f"{path}, {lines} as at commit {review.commit[:12]}" if comment.is_outdated else f"{path}, {lines}"
