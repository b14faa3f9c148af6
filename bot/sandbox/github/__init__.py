"""A stateful local GitHub on loopback, for the demo and the tests."""

from bot.sandbox.github.messages import Request, Response
from bot.sandbox.github.sandbox import Sandbox

__all__ = ["Request", "Response", "Sandbox"]
