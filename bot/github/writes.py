"""The five writes. Each is sent once; `GitHubError.maybe_written` says when its result is unknown."""

from collections.abc import Sequence
from functools import lru_cache

from bot.domain import refs
from bot.domain.items import Comment
from bot.github import shapes
from bot.github.connection import Connection
from bot.github.endpoint import issue_path, repo_path, segment
from bot.github.errors import GitHubError, before_write, expecting, forbidden
from bot.github.reads import Reads
from bot.github.shapes import Issue


class Writes:
    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._reads = Reads(conn)
        self._is_ours = lru_cache(maxsize=4096)(self._written_by_app)  # a comment's author never changes

    def add_label(self, ref: str, name: str) -> None:
        reply = self._conn.write(refs.repo_of(ref), "POST", f"{issue_path(ref)}/labels", {"labels": [name]})
        with expecting(f"a list of labels with {name}", write=True):
            if name.casefold() not in [row["name"].casefold() for row in reply.json()]:
                raise ValueError

    def remove_label(self, ref: str, name: str) -> None:
        """A label that is already absent is fine; an item that is absent is not."""
        try:
            self._conn.write(refs.repo_of(ref), "DELETE", f"{issue_path(ref)}/labels/{segment(name)}")
        except GitHubError as error:
            if error.status != 404 or self._carries(ref, name):
                raise

    def create_comment(self, ref: str, body: str) -> Comment:
        reply = self._conn.write(refs.repo_of(ref), "POST", f"{issue_path(ref)}/comments", {"body": body})
        with expecting("a comment", write=True):
            return shapes.comment(reply.json())

    def edit_comment(self, repo: str, id: int, body: str) -> Comment:
        """Only the App's own: GitHub would let it rewrite an owner's words."""
        with before_write():
            if not self._is_ours(repo, id):
                raise forbidden(f"Comment {id} in {repo} is not Coordinator's own, so it may not edit it.")
        reply = self._conn.write(repo, "PATCH", f"{repo_path(repo)}/issues/comments/{id:d}", {"body": body})
        with expecting("a comment", write=True):
            return shapes.comment(reply.json())

    def create_issue(self, repo: str, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        fields = {"title": title, "body": body, "labels": list(labels)}
        reply = self._conn.write(repo, "POST", f"{repo_path(repo)}/issues", fields)
        with expecting("an issue", write=True):
            return shapes.issue(reply.json())

    def _carries(self, ref: str, name: str) -> bool:
        with before_write(), expecting("an issue"):
            return shapes.carries(self._conn.get(refs.repo_of(ref), issue_path(ref)), name)

    def _written_by_app(self, repo: str, id: int) -> bool:
        author = self._reads.comment(repo, id).author
        return author is not None and author.login.lower() == self._reads.app().login.lower()
