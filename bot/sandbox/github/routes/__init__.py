"""The handlers. Importing a module enters its routes in the table."""

from bot.sandbox.github.routes import actions, app, attachments, checks, graph, issues, manifest, people, pulls
from bot.sandbox.github.routing import ROUTES

__all__ = ["ROUTES", "actions", "app", "attachments", "checks", "graph", "issues", "manifest", "people", "pulls"]
