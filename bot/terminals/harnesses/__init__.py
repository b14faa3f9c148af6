"""What Coordinator knows of each agent program."""

from bot.terminals.protocol import Harness

BUILT_IN: dict[str, Harness] = {}
