"""The agent programs that are built in. Each has one package here, and one entry in `PROGRAMS`.

An agent's own commands import this, so it loads a program's harness and wiring only when they are used.
"""

import posixpath
from collections.abc import Sequence

from bot.terminals.programs.claude import Claude
from bot.terminals.programs.codex import Codex
from bot.terminals.programs.opencode import Opencode
from bot.terminals.programs.program import Program

PROGRAMS: dict[str, Program] = {program.name: program for program in (Claude(), Codex(), Opencode())}


def program_in(command: Sequence[str]) -> Program | None:
    """Return the built-in program that a command line runs, also behind a launcher such as `env`."""
    return next((PROGRAMS[name] for name in map(posixpath.basename, command) if name in PROGRAMS), None)
