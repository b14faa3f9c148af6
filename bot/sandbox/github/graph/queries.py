"""The fields of Query, and the look-up of a node by its id."""

from collections.abc import Iterator

from graphql import GraphQLError

from bot.sandbox.github.graph.items import Graph
from bot.sandbox.github.graph.nodes import Node, actor, connection, refusal
from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import Comment, Item, Label, Pull, Repo
from bot.sandbox.github.routing import Call

Stored = Repo | Item | Comment | Label


def find_stored(call: Call, node_id: str) -> tuple[Repo, Stored]:
    """Return what a node id stands for, with its repository, if the caller can see it."""
    for repo in filter(call.can_see, dict.fromkeys(call.world.repos.values())):
        for known_id, stored in _list_nodes(repo):
            if known_id == node_id:
                return repo, stored
    raise refusal("NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'")


def _list_nodes(repo: Repo) -> Iterator[tuple[str, Stored]]:
    yield f"R_{repo.id}", repo
    yield from ((f"LA_{label.id}", label) for label in repo.labels)
    for item in repo.items.values():
        yield f"{'PR' if isinstance(item, Pull) else 'I'}_{item.id}", item
        yield from ((f"IC_{comment.id}", comment) for comment in item.comments)


class Queries:
    """Each public method resolves the field of its name."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._graph = Graph(call)

    def repository(self, _: object, owner: str, name: str) -> Json:
        """Find a repository by its name."""
        repo = self._call.world.repos.get(f"{owner}/{name}".lower())
        if not repo or not self._call.can_see(repo):
            raise refusal("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return self._graph.show_repo(repo)

    def node(self, _: object, id: str) -> Node:
        """Find anything by its id."""
        repo, stored = find_stored(self._call, id)
        if isinstance(stored, Item):
            return self._graph.show_item(stored)
        if isinstance(stored, Comment):
            return self._graph.show_comment(stored)
        return self._graph.show_label(repo, stored) if isinstance(stored, Label) else self._graph.show_repo(repo)

    def nodes(self, info: object, ids: list[str]) -> list[Node]:
        """Find several things by their ids. Each one that is not found is null, with an error of its own."""
        if len(ids) > 100:
            raise refusal("ARGUMENT_LIMIT", "You may not provide more than 100 node ids.")
        found: list[Node] = []
        for node_id in ids:
            try:
                found.append(self.node(info, node_id))
            except GraphQLError as error:
                found.append(error)
        return found

    def viewer(self, _: object) -> Json:
        """Say who asks, with every repository that the token reaches. An installation is its App's bot."""
        person = actor(self._call.world.user(self._call.login)) or {}
        repositories = connection(self._call.token.repos, self._graph.show_repo)
        return person | {"login": self._call.login, "repositories": repositories}
