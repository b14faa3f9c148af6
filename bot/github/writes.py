"""The five writes. Each is sent once; `GitHubError.maybe_written` says when its result is unknown."""

from collections.abc import Sequence
from functools import lru_cache

from bot.domain import refs
from bot.domain.items import Comment, Label
from bot.github.answers import CommentRow, Issue, parse
from bot.github.connection import Connection
from bot.github.errors import GitHubError, before_write, forbidden, malformed
from bot.github.reads import Reads
from bot.github.transport.endpoint import issue_path, repo_path, segment


class Writes:
    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._reads = Reads(conn)
        self._is_ours = lru_cache(maxsize=4096)(self._written_by_app)  # a comment's author never changes

    def add_label(self, ref: str, name: str) -> None:
        """Add a label to an item."""
        reply = self._conn.write(refs.repo_of(ref), "POST", f"{issue_path(ref)}/labels", {"labels": [name]})
        if name.casefold() not in [label.name.casefold() for label in parse(list[Label], reply, write=True)]:
            raise malformed(f"it lacks the label {name}", write=True)

    def remove_label(self, ref: str, name: str) -> None:
        """A label that is already absent is fine; an item that is absent is not."""
        repo = refs.repo_of(ref)
        try:
            self._conn.write(repo, "DELETE", f"{issue_path(ref)}/labels/{segment(name)}")
        except GitHubError as error:
            with before_write():
                absent = error.status == 404 and not self._conn.get(repo, issue_path(ref), Issue).carries(name)
            if not absent:
                raise

    def create_comment(self, ref: str, body: str) -> Comment:
        """Post a comment on an item."""
        reply = self._conn.write(refs.repo_of(ref), "POST", f"{issue_path(ref)}/comments", {"body": body})
        return parse(CommentRow, reply, write=True).comment()

    def edit_comment(self, repo: str, id: int, body: str) -> Comment:
        """Only the App's own: GitHub would let it rewrite an owner's words."""
        with before_write():
            if not self._is_ours(repo, id):
                raise forbidden(f"Comment {id} in {repo} is not Coordinator's own, so it may not edit it.")
        reply = self._conn.write(repo, "PATCH", f"{repo_path(repo)}/issues/comments/{id:d}", {"body": body})
        return parse(CommentRow, reply, write=True).comment()

    def create_issue(self, repo: str, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        """Open an issue."""
        fields = {"title": title, "body": body, "labels": list(labels)}
        reply = self._conn.write(repo, "POST", f"{repo_path(repo)}/issues", fields)
        return parse(Issue, reply, write=True)

    def _written_by_app(self, repo: str, id: int) -> bool:
        author = self._reads.comment(repo, id).author
        return author is not None and author.login.lower() == self._reads.app().login.lower()
