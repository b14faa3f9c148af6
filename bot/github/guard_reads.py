"""What the service asks GitHub on behalf of a guard: a token that only reads, and what an agent's write is about."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bot.domain import refs
from bot.domain.values import Value
from bot.github import queries
from bot.github.answers import source
from bot.github.connection import Connection
from bot.github.errors import unless_missing
from bot.github.transport.endpoint import repo_path

# The App's permissions on a repository. Its permission to read an organization's members is left out.
_READABLE = ("actions", "checks", "contents", "issues", "metadata", "pull_requests", "statuses")
_SPARE_SECONDS = 300  # for which a token that is handed out stays good at least


class Outline(Value):
    node_id: str
    default_branch: str = ""


class ReadAccess(NamedTuple):
    token: str
    renew_at: float
    repository: Outline


class Node(Value):
    """A repository, an issue, a pull request or a label. Any other node has only its type."""

    type: str = source("__typename")
    own_name: str = source("nameWithOwner", default="")
    home: str = source("repository", "nameWithOwner", default="")
    number: int | None = None
    name: str = ""

    @property
    def repo(self) -> str:
        """The repository that it is, or lies in."""
        return (self.own_name or self.home).lower()


class PullHead(Value):
    state: str
    branch: str = source("head", "ref")
    head_repo: str = source("head", "repo", "full_name", default="")  # empty once a fork is deleted
    base_repo: str = source("base", "repo", "full_name")

    @property
    def is_from_fork(self) -> bool:
        """Whether its branch is in another repository than its base."""
        return self.head_repo != self.base_repo


class GuardReads:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._access: dict[str, ReadAccess] = {}
        self._minting: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def get_access(self, repo: str, *, refused: str = "") -> ReadAccess:
        """Return a token that reads this one repository and what is public. One that GitHub `refused` is replaced."""
        with self._minting[repo]:
            access = self._access.get(repo)
            if not access or self._connection.clock.now() >= access.renew_at or access.token == refused:
                outline = self._connection.start(repo, lambda: self._connection.get(repo, repo_path(repo), Outline))
                token, seconds = self._connection.mint_read_token(repo, _READABLE)
                access = ReadAccess(token, self._connection.clock.now() + seconds - _SPARE_SECONDS, outline.result())
                self._access[repo] = access
            return access

    def read_nodes(self, repo: str, ids: Sequence[str]) -> list[Node] | None:
        """Return what these GraphQL ids stand for, or None if the App cannot see one of them."""
        if list(ids) == [self.get_access(repo).repository.node_id]:
            return [Node.model_validate({"__typename": "Repository", "nameWithOwner": repo})]
        with unless_missing():
            found = self._connection.query_field(repo, queries.NODES, "nodes", list[Node | None], ids=list(ids))
            nodes = [node for node in found if node]
            return nodes if len(nodes) == len(ids) else None
        return None

    def read_pull_head(self, ref: str) -> PullHead | None:
        """Return where a pull request comes from, or None if the item is no pull request."""
        repo = refs.repo_of(ref)
        with unless_missing():
            return self._connection.get(repo, f"{repo_path(repo)}/pulls/{refs.number_of(ref)}", PullHead)
        return None
