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
    name = "opencode"
    title = "opencode"
    mark = "OPENCODE"

    def settings_folder(self, env: Mapping[str, str]) -> Path:
        return folder_in(env, "XDG_CONFIG_HOME", ".config") / "opencode"

    @cached_property
    def harness(self) -> "Harness":
        from bot.terminals.programs.opencode.harness import OpencodeHarness

        return OpencodeHarness(self)

    @cached_property
    def wirer(self) -> "Wirer":
        from bot.terminals.programs.opencode.wirer import OpencodeWirer

        return OpencodeWirer(self)
