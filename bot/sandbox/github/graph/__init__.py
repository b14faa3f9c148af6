"""The nodes of GraphQL answers. Each is a dict, whose costly fields are functions; what is refused is an error."""

from bot.sandbox.github.graph.items import Graph
from bot.sandbox.github.graph.nodes import forbidden, refusal

__all__ = ["Graph", "forbidden", "refusal"]
