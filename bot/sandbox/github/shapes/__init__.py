"""The JSON of REST replies and webhook payloads."""

from bot.sandbox.github.shapes.accounts import association, stamp
from bot.sandbox.github.shapes.pulls import Shapes

__all__ = ["Shapes", "association", "stamp"]
