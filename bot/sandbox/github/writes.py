"""The writes that REST and GraphQL both offer: who may make each, what is refused, and the act itself."""

from collections.abc import Iterable

from bot.sandbox.github.messages import ApiError, Json, invalid
from bot.sandbox.github.model import Comment, Item, Pull, Repo, Review
from bot.sandbox.github.routing import Call

_BODY_BYTES = 262_144
_TITLE_CHARACTERS = 256
_REVIEW_STATES = {"APPROVE": "approved", "REQUEST_CHANGES": "changes_requested", "COMMENT": "commented"}


def create_issue(call: Call, repo: Repo, fields: Json, labels: Iterable[str]) -> Item:
    """Open an issue from `title` and `body`."""
    call.authorize_write(repo, "issues", "read")
    title, body = _read_title(fields), _read_body(fields, "Issue")
    return call.world.item(call.world.open_issue(repo.full_name, title, body, by=call.login, labels=labels))


def update_item(call: Call, item: Item, fields: Json) -> None:
    """Change those of `title`, `body` and `state` that are given."""
    world, edits_text = call.world, "title" in fields or "body" in fields
    role = "read" if item.by == call.login else "write" if edits_text else "triage"
    call.authorize_write(item.repo, item.permission, role)
    title = _read_title(fields) if "title" in fields else None
    world.edit(item.ref, title=title, body=_read_body(fields, "Issue") if "body" in fields else None, by=call.login)
    state = str(fields.get("state")).lower()
    if state == "closed":
        world.close(item.ref, by=call.login, reason=str(fields.get("state_reason") or "completed").lower())
    elif state == "open":
        if isinstance(item, Pull) and item.merge:
            raise invalid("PullRequest", "state", "custom", "state cannot be changed. The pull request was merged.")
        world.reopen(item.ref, by=call.login)


def change_labels(call: Call, item: Item, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    """Put labels on an item, and take others off."""
    call.authorize_write(item.repo, item.permission, "triage")
    for name in add:
        call.world.label(item.ref, name, by=call.login)
    for name in remove:
        call.world.unlabel(item.ref, name, by=call.login)


def replace_labels(call: Call, item: Item, names: list[str]) -> None:
    """Leave an item with these labels and no others."""
    kept = [item.repo.label(name) for name in names]
    change_labels(call, item, add=names, remove=[label.name for label in item.labels if label not in kept])


def add_comment(call: Call, item: Item, fields: Json) -> Comment:
    """Comment on an item with `body`."""
    _authorize_comment(call, item, "read")
    return call.world.comment(item.ref, _read_comment_body(fields), by=call.login)


def update_comment(call: Call, comment: Comment, fields: Json) -> None:
    """Replace a comment's text with `body`. Whoever can push can edit anybody's comment."""
    _authorize_comment(call, comment.item, "read" if comment.by == call.login else "write")
    call.world.edit_comment(comment, _read_comment_body(fields), by=call.login)


def delete_comment(call: Call, comment: Comment) -> None:
    """Delete a comment. Whoever can push can delete anybody's."""
    _authorize_comment(call, comment.item, "read" if comment.by == call.login else "write")
    call.world.delete_comment(comment, by=call.login)


def create_pull(call: Call, repo: Repo, fields: Json) -> Pull:
    """Open a pull request from `title`, `body`, `head`, `base` and `draft`. Both branches must be real."""
    call.authorize_write(repo, "pull_requests", "read")
    title, body = _read_title(fields), _read_body(fields, "PullRequest")
    head, base = str(fields.get("head")).removeprefix(f"{repo.owner.login}:"), str(fields.get("base"))
    _check_branches(repo, head, base)
    draft = bool(fields.get("draft"))
    ref = call.world.open_pull(repo.full_name, title, body, by=call.login, branch=head, base=base, draft=draft)
    return call.world.pull(ref)


def update_pull(call: Call, pull: Pull, fields: Json) -> None:
    """Change what `update_item` does, and `base`."""
    new_base = str(fields.get("base") or pull.base)
    if new_base != pull.base:
        call.authorize_write(pull.repo, "pull_requests", "read" if pull.by == call.login else "write")
        if pull.closed_at is not None:
            raise invalid("PullRequest", "base", "invalid", "Cannot change the base branch of a closed pull request.")
        _check_branches(pull.repo, pull.branch, new_base)
    update_item(call, pull, fields)
    call.world.change_base(pull.ref, new_base, by=call.login)


def set_draft(call: Call, pull: Pull, draft: bool) -> None:
    """Mark a pull request as a draft, or as ready for review."""
    call.authorize_write(pull.repo, "pull_requests", "read" if pull.by == call.login else "write")
    call.world.set_draft(pull.ref, draft, by=call.login)


def merge_pull(call: Call, pull: Pull, method: str, expected_head: str | None) -> None:
    """Merge a pull request, if its head is the expected one."""
    call.authorize_write(pull.repo, "contents", "write")
    if method not in ("merge", "squash", "rebase"):
        raise invalid("PullRequest", "merge_method", "invalid")
    if expected_head not in (None, pull.head.sha):
        raise ApiError(409, "Head branch was modified. Review and try the merge again.")
    if pull.draft:
        raise ApiError(405, "Pull Request is still a draft")
    if pull.closed_at is not None or pull.conflicts:
        raise ApiError(405, "Pull Request is not mergeable")
    call.world.merge(pull.ref, by=call.login, method=method)


def add_review(call: Call, pull: Pull, fields: Json) -> Review:
    """Submit a review from `event` and `body`."""
    call.authorize_write(pull.repo, "pull_requests", "read")
    if not (state := _REVIEW_STATES.get(str(fields.get("event")))):
        raise invalid("PullRequestReview", "event", "invalid")
    try:
        return call.world.review(pull.ref, state, _read_body(fields, "PullRequestReview"), by=call.login)
    except ValueError as error:
        raise invalid("PullRequestReview", "event", "custom", str(error)) from None


def _check_branches(repo: Repo, head: str, base: str) -> None:
    heads = repo.git.list_branches() if repo.git else {}
    for side, branch in (("head", head), ("base", base)):
        if branch not in heads:
            raise invalid("PullRequest", side, "invalid", f"{side.title()} ref must be a branch")
    shared = repo.bare.find_merge_base(heads[base], heads[head])
    if not shared:
        raise invalid("PullRequest", "base", "custom", f"The {head} branch has no history in common with {base}")
    if shared == heads[head]:
        raise invalid("PullRequest", "base", "custom", f"No commits between {base} and {head}")
    if any((pull.branch, pull.base) == (head, base) for pull in repo.open_pulls):
        raise invalid("PullRequest", "head", "custom", f"A pull request already exists for {repo.owner.login}:{head}.")


def _authorize_comment(call: Call, item: Item, role: str) -> None:
    """An App is no collaborator, so a lock stops its comments whatever its permissions."""
    call.authorize_write(item.repo, item.permission, role)
    if item.locked and not (call.user and item.repo.has_role(call.user, "write")):
        raise ApiError(403, "Unable to create comment because issue is locked.")


def _read_title(fields: Json) -> str:
    if not isinstance(title := fields.get("title"), str) or not title.strip():
        raise invalid("Issue", "title", "missing_field")
    if len(title) > _TITLE_CHARACTERS:
        raise invalid("Issue", "title", "invalid", "title is too long (maximum is 256 characters)")
    return title.strip()


def _read_body(fields: Json, resource: str) -> str:
    if not isinstance(body := fields.get("body") or "", str):
        raise invalid(resource, "body", "invalid")
    if len(body.encode(errors="replace")) > _BODY_BYTES:  # the message is GitHub's, and understates its limit
        raise invalid(resource, "body", "unprocessable", "Body is too long (maximum is 65536 characters)")
    return body


def _read_comment_body(fields: Json) -> str:
    if not (body := _read_body(fields, "IssueComment")).strip():
        raise invalid("IssueComment", "body", "unprocessable", "Body cannot be blank")
    return body
