"""Erasing turns from the hook logs on this host."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from bot.terminals.harnesses.turns import HOOK_LOGS
from bot.terminals.programs import PROGRAMS

_ENDS_A_TURN = re.compile(rb'"hook_event_name": *"(?:Stop|StopFailure|Interrupt)"')


def erase_turns(folders: Iterable[str], handoff_ids: Collection[str]) -> None:
    """Blank out the turns of these handoffs, in the settings folders that are given and in the usual ones.

    Spaces take their place, which keeps each later record where it was.
    """
    ids = [each.encode() for each in handoff_ids]
    if not ids:
        return
    usual = (program.settings_folder(os.environ) for program in PROGRAMS.values())
    for folder in {*map(Path, folders), *usual}:
        for log in filter(_is_hook_log, (folder / HOOK_LOGS).glob("*.jsonl")):
            with suppress(FileNotFoundError), log.open("r+b") as file:
                for start, line in list(_lines_about(file, ids)):
                    file.seek(start)
                    file.write(b" " * len(line.rstrip(b"\n")))
                file.flush()
                os.fsync(file.fileno())


def _is_hook_log(path: Path) -> bool:
    """Say whether the file is what its place says. A confined agent could put a link to any other file there."""
    return path.is_file() and path.resolve().match(f"{HOOK_LOGS}/*.jsonl")


def _lines_about(file: Iterable[bytes], ids: Collection[bytes]) -> Iterator[tuple[int, bytes]]:
    """Newest first, so that a turn's first line, by which it is found, is the last to go."""
    found, start, in_turn = [], 0, False
    for line in file:
        if in_turn := in_turn or any(each in line for each in ids):
            found.append((start, line))
        start, in_turn = start + len(line), in_turn and not _ENDS_A_TURN.search(line)
    return reversed(found)
