"""The comments that belong to a brief: what approvers wrote on the item before its label."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from bot.domain.briefs.limits import TEXT_LIMIT, check_length
from bot.domain.items import Comment, Edit
from bot.domain.text.email_replies import without_history
from bot.domain.text.secrets import mask_secrets
from bot.domain.text.visible import visible_markdown
from bot.domain.values import Value


class CommentHistory(Value):
    """A comment's text and its edits. They are read in one query, so that the edits describe that very text."""

    body: str
    edits: tuple[Edit, ...]  # all of them; its creation is not one
    hidden: bool


class QuotedComment(Value):
    """An approver's comment as a brief quotes it."""

    login: str
    text: str


@dataclass(frozen=True)
class Discussion:
    """The comments that a brief quotes, and what was left out of them."""

    quoted: tuple[QuotedComment, ...] = ()
    left_out: int = 0  # commands are not counted: nobody expects them in a brief
    removed: tuple[str, ...] = ()  # from those that are quoted


def discussion_before(
    labeled_at: float,
    comments: Iterable[Comment],
    histories: Mapping[int, CommentHistory],
    *,
    by_approver: Callable[[Comment], bool],
    is_command: Callable[[str], bool],
) -> Discussion:
    """Collect the approvers' own, unchanged comments from before the label, cleaned for a brief.

    `comments` are the item's, without Coordinator's own. One whose history is not known is left out.
    """
    quoted: list[QuotedComment] = []
    removed: list[str] = []
    left_out = length = 0
    for comment in sorted(comments, key=lambda each: (each.at, each.id)):
        if comment.at > labeled_at:
            break
        author, history = comment.author, histories.get(comment.id)
        is_person = author and not author.is_bot and not comment.via_app
        if not (
            author and is_person and history and by_approver(comment) and _is_as_written(comment, history, labeled_at)
        ):
            left_out += 1
            continue
        own_words = without_history(history.body)
        if is_command(own_words):
            continue
        length += len(own_words)
        check_length("The text of the approvers' comments", length, TEXT_LIMIT)
        visible = visible_markdown(own_words)
        masked = mask_secrets(visible.text)
        removed += (f"{what} in a comment" for what in (*visible.removed, *masked.removed))
        if masked.text.strip():
            quoted.append(QuotedComment(login=author.login, text=masked.text.strip("\n").rstrip()))
    return Discussion(tuple(quoted), left_out, tuple(removed))


def _is_as_written(comment: Comment, history: CommentHistory, labeled_at: float) -> bool:
    """Tell whether it shows, and only its author has changed it, and not since the label."""
    author_id = comment.author.id if comment.author else None
    return not history.hidden and all(
        edit.actor and edit.actor.id == author_id and edit.at <= labeled_at for edit in history.edits
    )
