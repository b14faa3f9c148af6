"""opencode."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bot.terminals.programs.program import Program, folder_in

if TYPE_CHECKING:
    from bot.terminals.programs.wiring import Wirer
    from bot.terminals.protocol import Harness


class Opencode(Program):
    """opencode as a built-in program."""

    name = "opencode"
    title = "opencode"
    folder_variable = "XDG_CONFIG_HOME"
    mark = "OPENCODE"
    question_tool = "question"

    def settings_folder(self, env: Mapping[str, str]) -> Path:
        """Return `~/.config/opencode`, or the folder that takes its place."""
        return folder_in(env, self.folder_variable, ".config") / "opencode"

    @cached_property
    def harness(self) -> "Harness":
        """The reader of its screen and its records."""
        from bot.terminals.programs.opencode.harness import OpencodeHarness

        return OpencodeHarness(self)

    @cached_property
    def wirer(self) -> "Wirer":
        """The maker of its settings and flags."""
        from bot.terminals.programs.opencode.wirer import OpencodeWirer

        return OpencodeWirer(self)
