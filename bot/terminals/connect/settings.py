"""One addition to a user's settings, and the record from which it is undone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bot.domain.errors import invalid
from bot.terminals.connect.files import Files


@dataclass(frozen=True)
class Addition:
    """One value to put in a settings file."""

    what: str
    path: Path
    keys: tuple[str, ...]
    value: Any
    listed: bool = True  # the value is one item of the list at `keys`

    def apply(self, files: Files) -> "Added | None":
        """Make the addition, and return its record. Return None if the user has it already, as it is then theirs."""
        new_file, settings = files.text(self.path) is None, files.settings(self.path)
        tables = _tables(settings, self.keys)
        table, name = tables[-1], self.keys[len(tables) - 1]
        if not isinstance(table, dict) or (self.listed and not isinstance(table.get(name, []), list)):
            message = f"{self.path} has no usable place for `{'.'.join(self.keys)}`. Nothing was changed."
            raise invalid(message, "Correct that setting and try again.")
        old = table.get(name)
        old = old.unwrap() if old is not None and hasattr(old, "unwrap") else old
        if self.value in (old or []) if self.listed else self.value == old:
            return None
        if self.listed and name in table:
            table[name].append(self.value)
        else:
            value = [self.value] if self.listed else self.value
            for key in reversed(self.keys[len(tables) :]):
                value = {key: value}
            table[name] = value
        files.put_settings(self.path, settings)
        return Added(self, new_file, len(tables) - (old is None), None if self.listed else old)


@dataclass(frozen=True)
class Added:
    """An addition that was made, with what is needed to take it out again."""

    addition: Addition
    new_file: bool
    keys_found: int  # how many of the keys were there before
    replaced: Any

    def undo(self, files: Files) -> None:
        """Take the addition out, unless the user has changed it since."""
        path, keys, value = self.addition.path, self.addition.keys, self.addition.value
        settings = files.settings(path)
        tables = _tables(settings, keys)
        if len(tables) < len(keys) or not isinstance(tables[-1], dict):
            return
        now = tables[-1].get(keys[-1])
        if self.addition.listed and isinstance(now, list) and value in now:
            del now[now.index(value)]
        elif self.addition.listed or now != value:
            return
        elif self.replaced is None:
            del tables[-1][keys[-1]]
        else:
            tables[-1][keys[-1]] = self.replaced
        for table, key in reversed(list(zip(tables, keys, strict=True))[self.keys_found :]):
            if key in table and not table[key]:
                del table[key]
        if self.new_file and not settings:
            files.put(path, None)
        else:
            files.put_settings(path, settings)


def _tables(settings: Any, keys: tuple[str, ...]) -> list[Any]:
    """What holds each key, as far as those exist."""
    tables = [settings]
    for key in keys[:-1]:
        if not isinstance(tables[-1], dict) or key not in tables[-1]:
            break
        tables.append(tables[-1][key])
    return tables
