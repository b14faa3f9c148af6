"""The copy that is kept of a file which `--overwrite` replaces."""

from itertools import count
from pathlib import Path

from bot.store.keys import write_private


def keep_copy(path: Path) -> Path:
    """Copy a file to the first free name beside it, and give that."""
    copy = next(name for number in count(1) if not (name := path.with_name(f"{path.name}.{number}.bak")).exists())
    write_private(copy, path.read_bytes(), replace=False)
    return copy
