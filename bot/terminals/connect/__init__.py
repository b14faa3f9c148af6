"""Joining an agent program to Coordinator through its own settings, and undoing exactly that."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bot.domain.errors import Kind, Refusal, invalid
from bot.terminals.connect.files import Files
from bot.terminals.connect.plans import PROGRAMS, Link, Plan, Program
from bot.terminals.connect.settings import Added

_LEDGER = "coordinator/added.json"  # in the agent's settings folder
_Ledger = TypeAdapter(tuple[list[Added], list[Path]])


def connect(harness: str, *, command: Sequence[str], agent: str, env: Mapping[str, str], pre_allow: bool) -> list[str]:
    """Say what changed, a sentence a file. An earlier connection is replaced, and the same one changes nothing.

    `command` runs Coordinator. `env` is the agent's environment, which says where its settings are.
    """
    program = _program(harness)
    folder, files = program.folder(env), Files()
    plan = program.plan(folder, env, Link(tuple(command), agent, pre_allow))
    _undo(folder, files)
    added = [done for addition in plan.additions if (done := addition.apply(files))]
    files.put(folder / _LEDGER, _Ledger.dump_json((added, [own.path for own in plan.files]), indent=2).decode())
    for own in plan.files:
        files.put(own.path, own.text)
    changed = files.save(first=folder / _LEDGER)
    lines = [f"{path}: added {', '.join(whats)}." for path in changed if (whats := _described(plan, path))]
    lines += [f"{path}: removed what an earlier connection added." for path in changed if not _described(plan, path)]
    return [*lines, program.afterwards] if lines else []


def disconnect(harness: str, *, env: Mapping[str, str]) -> list[str]:
    """Take out what `connect` added. What the user has added or changed since then stays."""
    folder, files = _program(harness).folder(env), Files()
    if not _undo(folder, files):
        return []
    changed = files.save()
    shutil.rmtree((folder / _LEDGER).parent, ignore_errors=True)
    return [f"{path}: removed {'what Coordinator added' if path.exists() else 'the file'}." for path in changed]


def _program(harness: str) -> Program:
    if program := PROGRAMS.get(harness.lower()):
        return program
    next_step = f"Use one of {', '.join(PROGRAMS)}. Any other agent can run `coordinator mcp --agent NAME` itself."
    raise Refusal(Kind.NOT_FOUND, f"Coordinator does not know the settings of {harness[:100]!r}.", next_step)


def _undo(folder: Path, files: Files) -> bool:
    if not (ledger := files.text(folder / _LEDGER)):
        return False
    try:
        added, own = _Ledger.validate_json(ledger)
    except ValidationError:
        next_step = "Delete it, and take Coordinator's entries out of the agent's settings yourself."
        raise invalid(f"{folder / _LEDGER}, the list of what was added, is damaged.", next_step) from None
    for done in reversed(added):
        done.undo(files)
    for path in own:
        files.put(path, None)
    return True


def _described(plan: Plan, path: Path) -> list[str]:
    additions = [addition.what for addition in plan.additions if addition.path == path]
    return [*dict.fromkeys(additions), *(own.what for own in plan.files if own.path == path)]
