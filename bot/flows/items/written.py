"""Whether what an approver wrote on GitHub still reads as it did."""

from collections.abc import Iterable

from bot.domain.errors import Kind
from bot.domain.evidence import reviews
from bot.domain.items import Comment, Item, PullRequest, Review
from bot.domain.refs import repo_of
from bot.domain.roles import Written
from bot.domain.values import canonical, sha256
from bot.flows.service import Service
from bot.github.errors import GitHubError


def of_comment(comment: Comment) -> Written:
    """Note a comment as it reads now."""
    return Written(comment.item, comment.id, sha256(comment.body))


def of_review(pull: PullRequest, review: Review) -> Written:
    """Note a review as it reads now. The lines that its comments are on may move with a push, and are left out."""
    words = [review.body, *(comment.body for comment in review.comments)]
    return Written(pull.ref, review.id, sha256(canonical(words)), is_review=True)


def stands(service: Service, sources: Iterable[Written], item: Item | None = None) -> bool:
    """Tell whether none of them has been edited or deleted. An `item` that has just been read saves a request."""
    at_hand = {(each.id, sha256(each.body)) for each in item.comments} if item else set()
    unseen = [each for each in sources if each.is_review or (each.id, each.digest) not in at_hand]
    try:
        pulls = [service.reads.pull(ref) for ref in {each.item for each in unseen if each.is_review}]
        present = [of_review(pull, review) for pull in pulls for review in reviews.standing(pull)]
        present += [of_comment(service.reads.comment(repo_of(it.item), it.id)) for it in unseen if not it.is_review]
    except GitHubError as error:
        if error.kind is Kind.NOT_FOUND:
            return False
        raise
    return {(each.id, each.digest) for each in unseen} <= {(each.id, each.digest) for each in present}
