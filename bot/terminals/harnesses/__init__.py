"""What Coordinator knows of each agent program."""

from bot.terminals.harnesses.claude import Claude
from bot.terminals.harnesses.codex import Codex
from bot.terminals.harnesses.opencode import Opencode
from bot.terminals.protocol import Harness

BUILT_IN: dict[str, Harness] = {"claude": Claude(), "codex": Codex(), "opencode": Opencode()}
