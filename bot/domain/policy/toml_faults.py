"""What is wrong in a TOML file, in its writer's terms: the key, its line, and what was probably meant."""

import difflib
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import get_args, get_origin

from pydantic import BaseModel, ValidationError

Model = type[BaseModel]
_MOST = 20
_COMMAND_KEYS = ("start", "prepare", "run")
_PLAIN_WORDS = {
    "missing": "is missing",
    "tuple_type": 'should be a list, such as ["one", "two"]',
    "too_short": "should not be empty",
    "dict_type": "should be a [table]",
    "model_type": "should be a [table]",
}


def describe(error: ValidationError, text: str, top: Model, tables: Sequence[Model]) -> list[str]:
    """Word each fault of a validation with its key, its line and the fix."""
    faults = []
    for fault in error.errors()[:_MOST]:
        keys, table = _place(fault["loc"], top, tables)
        kind = fault["type"]
        message = _PLAIN_WORDS.get(kind) or fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if kind == "extra_forbidden":
            message = f"unknown key{_hint(keys[-1], table, top, tables)}"
        elif kind == "tuple_type" and keys[-1] in _COMMAND_KEYS and (words := _split_command(fault["input"])):
            message = f"should be a list of words: {keys[-1]} = {json.dumps(words, ensure_ascii=False)}"
        line = _line_of(text, keys) if keys and kind != "missing" else None
        faults.append(f"{'.'.join(keys)}{f' (line {line})' if line else ''}: {message}" if keys else message)
    return faults + ([f"and {error.error_count() - _MOST} more"] if error.error_count() > _MOST else [])


def _split_command(given: object) -> list[str]:
    """Split a command that was written as one string, or give nothing if it is not one."""
    with suppress(ValueError):
        return shlex.split(given) if isinstance(given, str) else []
    return []


def _place(path: Sequence[str | int], table: Model, tables: Sequence[Model]) -> tuple[list[str], Model]:
    """The keys in a fault's path, without pydantic's own additions, and the table that they lead to."""
    keys: list[str] = []
    parts = (str(part) for part in path if part != "[key]")
    for key in parts:
        keys.append(key)
        field = table.model_fields.get(key)
        kinds = get_args(field.annotation) if field else ()
        if not field or not (inner := next((kind for kind in kinds if kind in tables), None)):
            break
        keys += islice(parts, 1 if get_origin(field.annotation) is dict else 0)  # the NAME of [labels.NAME]
        table = inner
    return keys, table


def _hint(key: str, table: Model, top: Model, tables: Sequence[Model]) -> str:
    if guess := difflib.get_close_matches(key.lower(), table.model_fields, 1, 0.7):
        return f" (did you mean {guess[0]}?)"
    if key in top.model_fields:
        return " (it belongs at the top, before the first [table])"
    return " (it belongs in another table)" if any(key in other.model_fields for other in tables) else ""


def _line_of(text: str, keys: list[str]) -> int | None:
    """The line of a key, found by meeting each part of its path in turn."""
    position = 0
    for key in keys:
        pattern = re.compile(rf"^[^#\n]*?(?<![\w-])({re.escape(key)})[\"']?\s*[=.\]]", re.MULTILINE | re.IGNORECASE)
        if not (match := pattern.search(text, text.rfind("\n", 0, position) + 1)):
            return None
        position = match.start(1)
    return text.count("\n", 0, position) + 1
