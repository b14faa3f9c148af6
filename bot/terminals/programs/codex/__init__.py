"""OpenAI's Codex."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bot.terminals.programs.program import Program, folder_in

if TYPE_CHECKING:
    from bot.terminals.programs.wiring import Wirer
    from bot.terminals.protocol import Harness


class Codex(Program):
    """Codex as a built-in program."""

    name = "codex"
    title = "Codex"
    folder_variable = "CODEX_HOME"
    mark = "CODEX_THREAD_ID"
    shares_daemon = True

    def settings_folder(self, env: Mapping[str, str]) -> Path:
        """Return `~/.codex`, or the folder that takes its place."""
        return folder_in(env, self.folder_variable, ".codex")

    def reviews_request_itself(self, told: Mapping[str, object]) -> bool:
        """Say whether the turn has an automatic reviewer, as with `--approve-for-me`. Only its transcript tells."""
        reviewer = "user"
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            if told.get("turn_id"):
                with Path(str(told["transcript_path"])).open("rb") as transcript:
                    for record in (json.loads(line) for line in transcript if b'"type":"turn_context"' in line[:200]):
                        reviewer = record["payload"].get("approvals_reviewer") or "user"
        return reviewer != "user"

    @cached_property
    def harness(self) -> "Harness":
        """The reader of its screen and its records."""
        from bot.terminals.programs.codex.harness import CodexHarness

        return CodexHarness(self)

    @cached_property
    def wirer(self) -> "Wirer":
        """The maker of its settings and flags."""
        from bot.terminals.programs.codex.wirer import CodexWirer

        return CodexWirer(self)
