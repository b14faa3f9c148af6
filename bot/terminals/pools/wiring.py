"""How a pool's agent gets its tools and its hook: by flags and variables, so the user's settings stay as they are."""

from collections.abc import Sequence

from bot.terminals.programs import program_in
from bot.terminals.programs.wiring import Wiring


def wiring(start: Sequence[str], folder: str, command: str, resume: str | None) -> Wiring:
    """Return what to add to the pool's `start`.

    `command` runs Coordinator as this agent. A program that is not built in has only that, on its PATH.
    """
    program = program_in(start)
    return program.wirer.wire_launch(folder, command, resume) if program else Wiring()
