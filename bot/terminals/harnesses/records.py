"""Reading what agents write down: JSON files, JSON Lines and SQLite databases, on any host."""

import json
import re
import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar

from bot.terminals.protocol import Host, Process

T = TypeVar("T")

_QUERY = """
import json, sqlite3, sys, urllib.parse
path, sql, values = json.load(sys.stdin)
database = sqlite3.connect("file:%s?mode=ro" % urllib.parse.quote(path), uri=True, timeout=3)
json.dump(database.execute(sql, values).fetchall(), sys.stdout)
"""
_ANY_PYTHON = 'if [ -x "$1" ]; then exec "$1" -ISc "$2"; else exec python3 -ISc "$2"; fi'


def query(host: Host, database: str, sql: str, *values: str | float | None) -> list[list[Any]] | None:
    """Run a query on a SQLite database on the host, and return its rows.

    Return None if it cannot be read: it is missing or has other tables, or the host has no Python.
    """
    request = json.dumps([database, sql, values]).encode()
    ran = host.run(["sh", "-c", _ANY_PYTHON, "sh", sys.executable, _QUERY], stdin=request)
    rows = None if ran.code else parse(ran.out)
    return rows if isinstance(rows, list) else None


def parse(data: bytes | str | None) -> Any:
    """Parse JSON, and return None if it is missing or damaged."""
    try:
        return json.loads(data or "")
    except (ValueError, RecursionError):
        return None


def field(value: Any, *keys: str) -> Any:
    """Return the value under these nested keys, or None, as these formats change between versions."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def count_in(value: Any, *keys: str) -> int:
    """Return the count under these nested keys, or 0 if there is no plausible one."""
    count = field(value, *keys)
    return count if type(count) is int and 0 <= count < 10**12 else 0


def text_of(content: Any) -> str:
    """Return a message's text, which is given as a string or as a list of blocks."""
    blocks = [field(block, "text") for block in content] if isinstance(content, list) else [content]
    return "\n".join(text for text in blocks if isinstance(text, str))


def is_program(process: Process, *names: str) -> bool:
    """Say whether the process is one of these programs, or a script of that name under a JavaScript runtime."""
    first, *rest = process.argv or ("",)
    if PurePosixPath(first).name in ("node", "nodejs", "bun"):
        first = next((argument for argument in rest if not argument.startswith("-")), "")
    return any(f"/{first}".removesuffix(".exe").removesuffix(".js").endswith(f"/{name}") for name in names)


def names(label: str, name: object) -> bool:
    """Say whether the `label` on a screen is that name of a conversation, perhaps cut short with an ellipsis."""
    if not isinstance(name, str):
        return False
    whole, shown = "".join(name.split()), "".join(label.split())
    start = re.sub(r"(?:\.\.\.|…)$", "", shown)
    return bool(start) and (whole == shown or (start != shown and whole.startswith(start)))


class Recent(Generic[T]):
    """The last value for each of the most recently used keys."""

    def __init__(self, size: int = 1024) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        """Return the key's value, or None."""
        with self._lock:
            return self._values.get(key)

    def put(self, key: Hashable, value: T) -> T:
        """Keep the value and return it. Past the size, the key that was set longest ago goes."""
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > self._size:
                self._values.popitem(last=False)
        return value

    def forget(self, key: Hashable) -> None:
        """Drop the key's value, if there is one."""
        with self._lock:
            self._values.pop(key, None)


def life_of(host: Host, process: Process) -> Hashable:
    """Return a key for this process that no later process with the same pid shares."""
    return host.name, process.pid, process.start_token
