"""Anthropic's Claude Code."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bot.terminals.programs.program import Program, folder_in

if TYPE_CHECKING:
    from bot.terminals.programs.wiring import Wirer
    from bot.terminals.protocol import Harness


class Claude(Program):
    """Claude Code as a built-in program."""

    name = "claude"
    title = "Claude Code"
    folder_variable = "CLAUDE_CONFIG_DIR"
    mark = "CLAUDECODE"
    question_tool = "AskUserQuestion"
    tools_allowed_with_input = ("ExitPlanMode",)

    def settings_folder(self, env: Mapping[str, str]) -> Path:
        """Return `~/.claude`, or the folder that takes its place."""
        return folder_in(env, self.folder_variable, ".claude")

    @cached_property
    def harness(self) -> "Harness":
        """The reader of its screen and its records."""
        from bot.terminals.programs.claude.harness import ClaudeHarness

        return ClaudeHarness(self)

    @cached_property
    def wirer(self) -> "Wirer":
        """The maker of its settings and flags."""
        from bot.terminals.programs.claude.wirer import ClaudeWirer

        return ClaudeWirer(self)
