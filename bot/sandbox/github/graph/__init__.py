"""The nodes of GraphQL answers. Each is a dict, whose costly fields are functions; what is refused is an error."""

from bot.sandbox.github.graph.mutations import Mutations
from bot.sandbox.github.graph.nodes import forbidden, refusal
from bot.sandbox.github.graph.queries import Queries

__all__ = ["Mutations", "Queries", "forbidden", "refusal"]
